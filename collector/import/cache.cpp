#include "collector/import/cache.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>
#include <prof/error.hpp>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "collector/base/units.hpp"
#include "tracer/wire/clock.hpp"
#include "tracer/wire/hash.hpp"

namespace prof::import {
namespace {

namespace fs = std::filesystem;

// A smaller file, even gzipped, is imported in a few hundredths of a second.
constexpr off_t kSmallestCachedBytes = 256 << 10;
constexpr std::uint64_t kDefaultLimitBytes = std::uint64_t{4} << 30;

std::optional<fs::path> private_folder() {
  const char* given = secure_getenv("XDG_CACHE_HOME");
  const char* home = secure_getenv("HOME");
  fs::path base;
  if (given != nullptr && given[0] == '/') {
    base = given;
  } else if (home != nullptr && home[0] == '/') {
    base = fs::path(home) / ".cache";
  } else {
    return std::nullopt;
  }
  std::error_code ignored;
  fs::create_directories(base, ignored);
  const fs::path folder = base / "prof" / "imports";
  for (const fs::path& level : {folder.parent_path(), folder}) {
    mkdir(level.c_str(), 0700);
    struct stat status{};
    if (stat(level.c_str(), &status) != 0 || status.st_uid != geteuid() ||
        (status.st_mode & 022) != 0)
      return std::nullopt;
  }
  return access(folder.c_str(), W_OK | X_OK) == 0 ? std::optional(folder) : std::nullopt;
}

// No program can set the change time, so it also shows a write that put the modification time back.
std::string identity_of(const struct stat& file) {
  return fmt::format("{} {} {} {}.{} {}.{};", file.st_dev, file.st_ino, file.st_size,
                     file.st_mtim.tv_sec, file.st_mtim.tv_nsec, file.st_ctim.tv_sec,
                     file.st_ctim.tv_nsec);
}

// Another build may import differently.
std::string identity_of_prof() {
  Dl_info info{};
  link_map* module = nullptr;
  dladdr1(&kSmallestCachedBytes, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  const bool is_library = module != nullptr && module->l_name[0] != '\0';
  fs::path code = is_library ? module->l_name : "/proc/self/exe";
  // The viewer and the library are installed with the command, and share its imports.
  std::error_code unknown;
  if (const fs::path program = fs::read_symlink(code, unknown); program.filename() == "prof-view")
    code = program.parent_path() / "prof";
  if (const fs::path command = code.parent_path() / "../bin/prof";
      is_library && fs::exists(command, unknown))
    code = command;
  struct stat status{};
  stat(code.c_str(), &status);
  return PROF_VERSION + identity_of(status);
}

std::string entry_name(const struct stat& source) {
  const std::string key = identity_of(source) + identity_of_prof();
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return fmt::format("{:016x}{:016x}.profdb", hash.high64, hash.low64);
}

// File times advance in ticks, and a second write within the same tick would not show.
void wait_for_next_tick(const struct stat& file) {
  const std::int64_t tick_ns = file.st_ctim.tv_nsec == 0 ? 2'000'000'000 : 20'000'000;
  const std::int64_t age_ns =
      wire::read_ns(CLOCK_REALTIME) - file.st_ctim.tv_sec * 1'000'000'000 - file.st_ctim.tv_nsec;
  if (age_ns >= 0 && age_ns < tick_ns)
    std::this_thread::sleep_for(std::chrono::nanoseconds(tick_ns - age_ns));
}

void trim(const fs::path& folder, std::uint64_t limit_bytes) {
  struct Kept {
    fs::file_time_type used;
    fs::path path;
    std::uintmax_t bytes;
  };
  std::vector<Kept> entries;
  std::error_code error;
  // A temporary file that is no longer written is from an import that was killed.
  const fs::file_time_type abandoned = fs::file_time_type::clock::now() - std::chrono::hours(6);
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
    const Kept entry{file.last_write_time(error), file.path(), file.file_size(error)};
    if (error) continue;
    if (entry.path.extension() == ".profdb") entries.push_back(entry);
    if (entry.path.filename().string().starts_with(".prof-") && entry.used < abandoned)
      fs::remove(entry.path, error);
  }
  std::ranges::sort(entries, std::greater(), &Kept::used);
  std::uint64_t bytes = 0;
  for (const Kept& entry : entries) {
    bytes += entry.bytes;
    if (bytes > limit_bytes) fs::remove(entry.path, error);
  }
}

}  // namespace

std::optional<CacheEntry> CacheEntry::of(const fs::path& source) {
  struct stat status{};
  if (stat(source.c_str(), &status) != 0 || status.st_size < kSmallestCachedBytes)
    return std::nullopt;
  CacheEntry entry;
  const char* limit = secure_getenv("PROF_CACHE_SIZE");
  try {
    entry.limit_bytes_ =
        limit != nullptr && limit[0] != '\0' ? parse_size(limit) : kDefaultLimitBytes;
  } catch (const Error& error) {
    throw Error(fmt::format("PROF_CACHE_SIZE: {}", error.what()));
  }
  const std::optional<fs::path> folder = entry.limit_bytes_ != 0 ? private_folder() : std::nullopt;
  if (!folder) return std::nullopt;
  wait_for_next_tick(status);
  entry.source_ = source;
  entry.path_ = *folder / entry_name(status);
  return entry;
}

bool CacheEntry::exists() const { return utimensat(AT_FDCWD, path_.c_str(), nullptr, 0) == 0; }

void CacheEntry::keep(OutputFile& file) const {
  struct stat status{};
  if (stat(source_.c_str(), &status) != 0 || path_.filename() != entry_name(status)) return;
  if (fs::file_size(file.temporary_path()) > limit_bytes_) return;
  file.flush_to_disk();
  file.publish();
  trim(path_.parent_path(), limit_bytes_);
}

}  // namespace prof::import
