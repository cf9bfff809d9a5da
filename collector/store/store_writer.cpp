#include "collector/store/store_writer.hpp"

#include <unistd.h>

#include <utility>

#include "collector/base/text.hpp"
#include "collector/store/format.hpp"
#include "collector/store/ordered_vfs.hpp"

namespace prof::store {
namespace {

// A reader's transactions are short, and one that is not must not hold up the recording.
constexpr int kWaitForReadersMs = 50;
constexpr int kWaitAtCloseMs = 2000;

}  // namespace

StoreWriter::StoreWriter(const std::filesystem::path& path, const std::filesystem::path& shown_path,
                         WriteMode mode)
    : mode_(mode),
      database_(sqlite::uri_of(path, mode == WriteMode::LiveOutOfHost ? "outlive_kill=1" : ""),
                SQLITE_OPEN_READWRITE, "cannot write " + shown_path.string(), ordered_vfs()) {
  sqlite3_busy_timeout(database_.handle(), kWaitAtCloseMs);
  // Waiting for the disk could hold up the program for seconds. What is committed still outlives
  // every process; only a crash of the machine can lose it.
  database_.script(
      "PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = -4096;"
      "PRAGMA journal_mode = OFF");
  if (mode != WriteMode::Batch) {
    database_.script("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0");
  }
  database_.run("BEGIN IMMEDIATE");
  sqlite3_busy_timeout(database_.handle(), kWaitForReadersMs);
}

void StoreWriter::put(const Process& process) {
  database_.run("REPLACE INTO process VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                process.id, process.parent, process.pid, to_utf8(process.name),
                to_utf8(process.command), to_utf8(process.host), process.rank, process.start_ns,
                process.end_ns, process.running, process.exit_code, process.signal, process.cpu_ns,
                process.peak_resident_bytes, process.read_bytes, process.written_bytes);
}

void StoreWriter::put(const Device& device) {
  database_.run("REPLACE INTO device VALUES(?, ?, ?, ?, ?, ?)", device.id, device.process,
                to_utf8(device.type), device.ordinal, to_utf8(device.name), device.properties);
}

void StoreWriter::put(const Track& track) {
  const std::string name = to_utf8(track.name);
  database_.run("INSERT OR IGNORE INTO track VALUES(?, ?, ?, ?, ?, ?)", track.id, track.process,
                track.kind, name, track.tid, track.device);
  if (sqlite3_changes(database_.handle()) != 0) {
    ++tracks_;
  } else {
    database_.run("UPDATE track SET name = ? WHERE id = ?", name, track.id);
  }
}

void StoreWriter::put_property(std::string_view key, std::string_view value) {
  database_.run("REPLACE INTO property VALUES(?, ?)", to_utf8(key), to_utf8(value));
}

void StoreWriter::add(const Loss& loss) {
  database_.run("INSERT INTO loss VALUES(?, ?, ?, ?)", loss.process, loss.cause, loss.count,
                loss.time_ns);
}

void StoreWriter::add_warning(std::string_view text) {
  database_.run("INSERT INTO warning VALUES(?)", to_utf8(text));
}

void StoreWriter::keep_last(std::uint64_t bytes) {
  const SizeLimit& limit = size_limit_.emplace(database_, lanes_, bytes);
  names_.limit_to(limit.share());
  lanes_.limit_buffers(bytes / 4);
  database_.script("PRAGMA journal_size_limit = " + std::to_string(2 * limit.step()));
}

bool StoreWriter::has_room_for_artifact(std::size_t bytes) {
  if (!size_limit_ || static_cast<std::int64_t>(bytes) <= size_limit_->share()) return true;
  if (!std::exchange(has_refused_artifact_, true))
    add_warning(
        "a kernel artifact was left out, since it would take over an eighth of --keep-last");
  return false;
}

void StoreWriter::save_copy(const OutputFile& file, std::string_view note,
                            const std::function<void()>& pause) const {
  constexpr int kPagesAtOnce = 1024;
  const sqlite::Database copy(sqlite::uri_of(file.temporary_path()), SQLITE_OPEN_READWRITE,
                              "cannot write " + file.path().string());
  copy.script("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF");
  sqlite3_backup* backup = sqlite3_backup_init(copy.handle(), "main", database_.handle(), "main");
  if (backup == nullptr) copy.check(sqlite3_errcode(copy.handle()));
  int status = SQLITE_OK;
  while ((status = sqlite3_backup_step(backup, kPagesAtOnce)) == SQLITE_OK) pause();
  copy.check(sqlite3_backup_finish(backup));
  if (status != SQLITE_DONE) copy.check(status);
  // It has taken over WAL mode with the header, and sees that only once it reads.
  copy.script("UPDATE state SET complete = 1");
  copy.run("DELETE FROM property WHERE key = ?", kControlProperty);
  copy.run("INSERT INTO warning VALUES(?)", to_utf8(note));
  copy.script("PRAGMA journal_mode = OFF");
}

void StoreWriter::write_state(bool complete, TimeRange extent, const PathTotals* paths) {
  lanes_.flush_open_spans();
  names_.flush();
  sites_.flush();
  samples_.flush();
  const Tally& tally = lanes_.tally();
  std::optional<sqlite::Blob> encoded_paths;
  if (size_limit_) extent.start_ns = std::min(size_limit_->horizon(), extent.end_ns);
  if (size_limit_ && extent.start_ns > 0) paths = nullptr;
  if (paths != nullptr) encoded_paths = sqlite::Blob{paths->encode(blobs_)};
  database_.run(
      "REPLACE INTO state(rowid, complete, start_ns, end_ns, last_chunk, names, tracks,"
      " spans, unfinished_spans, instants, counter_samples, stalls, stall_ns, device_spans,"
      " launch_lag_ns, keeps_last, paths)"
      " VALUES(1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      complete, extent.start_ns, extent.end_ns, lanes_.chunks().last_chunk(), names_.count(),
      tracks_, tally.spans, tally.unfinished_spans, tally.instants, tally.counter_samples,
      tally.stalls, tally.stall_ns, tally.device_spans, launch_lag_ns_,
      size_limit_ ? size_limit_->bytes() : 0, encoded_paths);
  database_.run("COMMIT");
}

// People copy the main file alone, so every commit goes into it. Where a reader is in the way,
// SQLite would copy what it can and leave that file torn, so then it is interrupted.
bool StoreWriter::checkpoint(int patience_ms) {
  if (mode_ == WriteMode::Batch) return true;
  struct Wait {
    sqlite3* database;
    int patience_ms;
  } wait{.database = database_.handle(), .patience_ms = patience_ms};
  const auto on_busy = [](void* context, int waited_ms) {
    const Wait& limits = *static_cast<Wait*>(context);
    if (waited_ms < limits.patience_ms) return sqlite3_sleep(1) + 1;
    sqlite3_interrupt(limits.database);
    return 0;
  };
  sqlite3_busy_handler(wait.database, on_busy, &wait);
  const int status =
      sqlite3_wal_checkpoint_v2(wait.database, "main", SQLITE_CHECKPOINT_FULL, nullptr, nullptr);
  sqlite3_busy_timeout(wait.database, kWaitForReadersMs);
  if ((status & 0xff) == SQLITE_BUSY || status == SQLITE_INTERRUPT) return false;
  database_.check(status);
  return true;
}

void StoreWriter::commit(TimeRange extent, const PathTotals* paths) {
  write_state(false, extent, paths);
  checkpoint(kWaitForReadersMs);
  database_.run("BEGIN");
}

void StoreWriter::close(TimeRange extent, const PathTotals* paths) {
  database_.run("DELETE FROM property WHERE key = ?", kControlProperty);
  lanes_.close_all();
  lanes_.flush();
  write_state(true, extent, paths);
  if (!checkpoint(kWaitAtCloseMs)) {
    add_warning(
        "another program was reading the trace when it was closed, so its end is in the -wal file "
        "beside it; keep the two together, or use prof export to make one .profdb");
    return;
  }
  if (sqlite3_exec(database_.handle(), "PRAGMA journal_mode = OFF", nullptr, nullptr, nullptr) ==
      SQLITE_OK)
    return;
  // A reader has it open, and would leave the side files behind. The main file is whole and never
  // changes again, so that reader can keep its descriptors, and later ones need neither file.
  const std::string path = sqlite3_db_filename(database_.handle(), "main");
  for (const char* suffix : {"-wal", "-shm"}) unlink((path + suffix).c_str());
}

void StoreWriter::abandon(std::string_view reason) noexcept {
  sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  try {
    add_warning(reason);
    checkpoint(kWaitForReadersMs);
  } catch (const std::exception&) {
    return;  // There is no room even for that. The trace still says that it was cut short.
  }
}

}  // namespace prof::store
