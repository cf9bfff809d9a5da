#include "memstats/hooks/oom_snapshot.hpp"

#include <unistd.h>

#include <cinttypes>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "memstats/hooks/snapshot_file.hpp"
#include "memstats/model/report_json.hpp"

namespace prof::memstats {
namespace {

using Json = nlohmann::ordered_json;

// A program that probes for the largest batch fails again and again, and must not fill the disk.
constexpr unsigned kMaxSnapshots = 16;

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

// What the blocks add up to. It is left out where the host has no memory to work it out in.
std::string report_of(prof_allocator& allocator) {
  try {
    Inventory inventory;
    if (!allocator.tracker.copy_to(inventory)) return {};
    Json actions = Json::array();
    for (const prof_action_record& record : allocator.owner.history())
      actions.push_back(to_json(record));
    const std::string text =
        Json{{"pools", to_json(inventory.map().report())}, {"actions", actions}}.dump(
            -1, ' ', false, Json::error_handler_t::replace);
    return text.substr(1, text.size() - 2) + ",\n";
  } catch (const std::bad_alloc&) {
    return {};
  }
}

void write_rows(SnapshotFile& file, std::string_view key, std::span<Shard> shards) {
  file << ",\n\"" << key << "\":[";
  std::string_view separator = "\n[";
  for (Shard& shard : shards) {
    shard.entries.for_each([&](const Entry& entry) {
      file << std::exchange(separator, ",\n[") << entry.address << "," << entry.bytes << ","
           << entry.stream << "," << shard.label_of(entry) << "," << entry.bytes - entry.padding
           << "," << entry.mobility << "]";
    });
  }
  file << "]";
}

bool is_fragmented(const prof_memory_stats& stats, std::uint64_t bytes) {
  return stats.reserved_bytes - stats.allocated_bytes >= bytes;
}

// Returns 0 or an errno.
int save(prof_allocator& allocator, std::uint64_t bytes, const prof_pool& pool,
         char* path_template) {
  Tracker& tracker = allocator.tracker;
  const prof_memory_stats stats = tracker.stats();
  SnapshotFile file(path_template);
  const auto key = [&](std::string_view name) -> SnapshotFile& {
    return file << ",\"" << name << "\":";
  };
  file << "{\"" << kSnapshotKey << "\":" << kSnapshotVersion;
  key("program") << Label(program_invocation_short_name);
  key("pid") << static_cast<std::uint64_t>(getpid());
  key("allocator") << tracker.name();
  key("place") << tracker.place().name;
  key("capacity_bytes") << tracker.capacity_bytes();
  key("request") << R"({"bytes":)" << bytes;
  key("pool") << Label(pool.name);
  key("stream") << pool.stream << "}";
  key("cause") << Label(is_fragmented(stats, bytes) ? "fragmentation" : "exhaustion");
  key("allocations") << stats.allocations;
  key("allocated_bytes") << stats.allocated_bytes;
  key("peak_allocated_bytes") << stats.peak_allocated_bytes;
  key("reserved_bytes") << stats.reserved_bytes;
  key("peak_reserved_bytes") << stats.peak_reserved_bytes;
  key("offloaded_bytes") << stats.offloaded_bytes;
  key("warming_up") << (tracker.is_warming_up() ? "true" : "false") << ",\n"
                    << report_of(allocator);
  file << R"("columns":["address","bytes","stream","pool or tag","requested_bytes","mobility"])";
  tracker.with_all_shards([&](std::span<Shard> shards) {
    write_rows(file, "segments", shards.first(1));
    write_rows(file, "blocks", shards.subspan(1));
    return true;
  });
  return (file << "}\n").finish();
}

const char* snapshot_folder() {
  for (const char* variable : {"PROF_OOM_DIR", "TMPDIR"}) {
    const char* folder = secure_getenv(variable);
    if (folder != nullptr && folder[0] != '\0') return folder;
  }
  return P_tmpdir;
}

// One line, with no allocation, and with nothing in it that a terminal would act on.
void tell(const Tracker& tracker, std::uint64_t bytes, const char* what, const char* where,
          const char* why) {
  const prof_memory_stats stats = tracker.stats();
  std::array<char, PATH_MAX + 512> line{};
  std::snprintf(line.data(), line.size() - 1,
                "prof: %s (%s) ran out of memory%s: it could not allocate %" PRIu64
                " bytes, with %" PRIu64 " free. %s%s%s%s",
                tracker.name().c_str(), tracker.place().name.c_str(),
                is_fragmented(stats, bytes) ? ", which is fragmented" : "", bytes,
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

// NOLINTNEXTLINE(bugprone-exception-escape): JSON throws there only for a type that it lacks.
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
    return tell(tracker, bytes, "No more snapshots are saved for this process", "", nullptr);
  const char* folder = snapshot_folder();
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s/prof-oom-%d-XXXXXX%s", folder, getpid(),
                SnapshotFile::kSuffix.data());
  is_saving = true;
  if (const int error = save(allocator, bytes, pool, path.data())) {
    tell(tracker, bytes, "No snapshot could be saved in ", folder, strerrordesc_np(error));
  } else {
    tell(tracker, bytes, "See why with: prof mem oom ", path.data(), nullptr);
  }
  is_saving = false;
}

}  // namespace prof::memstats
