#include "tracer/devices/source_log.hpp"

#include <algorithm>
#include <cstdio>
#include <system_error>

#include "tracer/devices/fork_safe_mutex.hpp"
#include "tracer/devices/keepsakes.hpp"

namespace prof::devices {
namespace {

struct SourceLog {
  std::string path;
  std::FILE* file = nullptr;

  void close() {
    if (file != nullptr) std::fclose(file);
    file = nullptr;
  }
  void give_up() {
    const std::string warning = "kernel sources cannot be written to " + path + ": " +
                                std::generic_category().message(errno);
    close();
    std::fprintf(stderr, "prof: %s\n", warning.c_str());
    keep_warning(warning);
  }
};

SourceLog& source_log() {
  static auto* const log = new SourceLog;
  return *log;
}

}  // namespace

bool open_source_log(const std::string& path) {
  const std::scoped_lock lock(fork_safe_mutex<SourceLog>());
  SourceLog& log = source_log();
  log.close();
  log.path = path;
  if (path.empty()) return true;
  log.file = std::fopen(path.c_str(), "ae");
  // Each source is then one write, which other processes cannot come between.
  if (log.file != nullptr) return std::setvbuf(log.file, nullptr, _IONBF, 0) == 0;
  log.give_up();
  return false;
}

void log_source(std::string_view device, std::string_view group, std::string_view source) {
  const std::scoped_lock lock(fork_safe_mutex<SourceLog>());
  SourceLog& log = source_log();
  if (log.file == nullptr) return;
  std::string entry = "// " + std::string(group) + " (" + std::string(device) + ')';
  std::ranges::replace_if(entry, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
  entry.append("\n").append(source).append(source.ends_with('\n') ? "\n" : "\n\n");
  if (std::fwrite(entry.data(), entry.size(), 1, log.file) != 1) log.give_up();
}

}  // namespace prof::devices
