#include "memstats/hooks/oom_snapshot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cinttypes>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "memstats/model/report_json.hpp"

namespace prof::memstats {
namespace {

using Json = nlohmann::ordered_json;

// A program that probes for the largest batch fails again and again, and must not fill the disk.
constexpr unsigned kMaxSnapshots = 16;
constexpr std::size_t kFlushBytes = 32 << 10;
constexpr std::string_view kSuffix = ".json";

// A closed pipe or a limit on file sizes would otherwise kill the program.
class WithoutWriteSignals {
 public:
  WithoutWriteSignals() {
    sigemptyset(&ours_);
    sigset_t pending;
    sigpending(&pending);
    for (const int signal : {SIGPIPE, SIGXFSZ}) {
      if (sigismember(&pending, signal) == 0) sigaddset(&ours_, signal);
    }
    pthread_sigmask(SIG_BLOCK, &ours_, &before_);
  }
  ~WithoutWriteSignals() {
    constexpr timespec kNow{};
    while (sigtimedwait(&ours_, nullptr, &kNow) > 0) {
    }
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }
  WithoutWriteSignals(const WithoutWriteSignals&) = delete;
  WithoutWriteSignals& operator=(const WithoutWriteSignals&) = delete;

 private:
  sigset_t ours_{};
  sigset_t before_{};
};

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

// Removed again unless it is finished.
class SnapshotFile {
 public:
  explicit SnapshotFile(char* path_template)
      : path_(path_template), descriptor_(mkostemps(path_template, kSuffix.size(), O_CLOEXEC)) {
    if (descriptor_ < 0) throw_errno();
  }
  ~SnapshotFile() {
    close(descriptor_);
    if (!is_finished_) unlink(path_);
  }
  SnapshotFile(const SnapshotFile&) = delete;
  SnapshotFile& operator=(const SnapshotFile&) = delete;

  void add(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= kFlushBytes) flush();
  }
  void finish() {
    flush();
    is_finished_ = true;
  }

 private:
  void flush() {
    for (std::string_view rest = buffer_; !rest.empty();) {
      const ssize_t written = write(descriptor_, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) throw_errno();
      rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
    }
    buffer_.clear();
  }

  const char* path_;
  int descriptor_;
  std::string buffer_;
  bool is_finished_ = false;
};

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json header_of(prof_allocator& allocator, const BlockMap& map, std::uint64_t bytes,
               const prof_pool& pool) {
  const Tracker& tracker = allocator.tracker;
  const prof_memory_stats stats = tracker.stats();
  Json actions = Json::array();
  for (const prof_action_record& record : allocator.owner.history())
    actions.push_back(to_json(record));
  return {
      {kSnapshotKey, kSnapshotVersion},
      {"program", program_invocation_short_name},
      {"pid", getpid()},
      {"allocator", tracker.name().c_str()},
      {"place", tracker.place().name.c_str()},
      {"capacity_bytes", tracker.capacity_bytes()},
      {"request", {{"bytes", bytes}, {"pool", Label(pool.name).c_str()}, {"stream", pool.stream}}},
      {"cause", map.free_bytes() >= bytes ? "fragmentation" : "exhaustion"},
      {"allocated_bytes", stats.allocated_bytes},
      {"peak_allocated_bytes", stats.peak_allocated_bytes},
      {"reserved_bytes", stats.reserved_bytes},
      {"peak_reserved_bytes", stats.peak_reserved_bytes},
      {"offloaded_bytes", stats.offloaded_bytes},
      {"warming_up", tracker.is_warming_up()},
      {"pools", to_json(map.report())},
      {"actions", actions},
      {"columns", {"address", "bytes", "stream", "pool or tag", "requested_bytes", "mobility"}}};
}

void write_rows(SnapshotFile& file, const char* key, std::span<const Inventory::Item> items) {
  file.add(std::string(",\n\"") + key + "\":[");
  for (const Inventory::Item& item : items) {
    const Entry& entry = item.entry;
    file.add(&item == items.data() ? "\n" : ",\n");
    file.add(text_of({entry.address, entry.bytes, entry.stream, item.text(),
                      entry.bytes - entry.padding, entry.mobility}));
  }
  file.add("]");
}

// Returns what the message says of the cause.
const char* save(prof_allocator& allocator, std::uint64_t bytes, const prof_pool& pool,
                 char* path_template) {
  Inventory inventory;
  if (!allocator.tracker.copy_to(inventory)) throw std::bad_alloc();
  const Json header = header_of(allocator, inventory.map(), bytes, pool);
  std::string text = text_of(header);
  text.pop_back();
  SnapshotFile file(path_template);
  file.add(text);
  write_rows(file, "segments", inventory.segments());
  write_rows(file, "blocks", inventory.blocks());
  file.add("}\n");
  file.finish();
  return header["cause"] == "fragmentation" ? ", which is fragmented" : "";
}

const char* snapshot_folder() {
  for (const char* variable : {"PROF_OOM_DIR", "TMPDIR"}) {
    const char* folder = secure_getenv(variable);
    if (folder != nullptr && folder[0] != '\0') return folder;
  }
  return P_tmpdir;
}

// One line, with no allocation, and with nothing in it that a terminal would act on.
void tell(const Tracker& tracker, std::uint64_t bytes, const char* state, const char* what,
          const char* where, const char* why) {
  const prof_memory_stats stats = tracker.stats();
  std::array<char, PATH_MAX + 512> line{};
  std::snprintf(line.data(), line.size() - 1,
                "prof: %s (%s) ran out of memory%s: it could not allocate %" PRIu64
                " bytes, with %" PRIu64 " free. %s%s%s%s",
                tracker.name().c_str(), tracker.place().name.c_str(), state, bytes,
                stats.reserved_bytes - stats.allocated_bytes, what, where,
                why != nullptr ? ": " : "", why != nullptr ? why : "");
  const std::size_t size = std::strlen(line.data());
  std::replace_if(
      line.data(), line.data() + size,
      [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  line[size] = '\n';
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), size + 1);
}

}  // namespace

void save_oom_snapshot(prof_allocator& allocator, std::uint64_t bytes,
                       const prof_pool& pool) noexcept {
  // If the allocator is malloc, the snapshot's own requests can fail too.
  static thread_local bool is_saving __attribute__((tls_model("initial-exec"))) = false;
  static std::atomic<std::uint64_t> count = 0;
  if (is_saving) return;
  const std::uint64_t earlier = count++;
  if (earlier > kMaxSnapshots) return;

  const recorder::Guest guest;
  const WithoutWriteSignals quiet;
  const Tracker& tracker = allocator.tracker;
  if (earlier == kMaxSnapshots)
    return tell(tracker, bytes, "", "No more snapshots are saved for this process", "", nullptr);
  const char* folder = snapshot_folder();
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s/prof-oom-%d-XXXXXX%s", folder, getpid(),
                kSuffix.data());
  is_saving = true;
  try {
    const char* state = save(allocator, bytes, pool, path.data());
    tell(tracker, bytes, state, "See why with: prof mem oom ", path.data(), nullptr);
  } catch (const std::exception& error) {
    tell(tracker, bytes, "", "No snapshot could be saved in ", folder, error.what());
  }
  is_saving = false;
}

}  // namespace prof::memstats
