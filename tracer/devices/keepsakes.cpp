#include "tracer/devices/keepsakes.hpp"

#include <atomic>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "tracer/devices/fork_safe_mutex.hpp"
#include "tracer/wire/artifact_message.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::devices {
namespace {

using wire::Type;

constexpr std::size_t kMaxWarnings = 32;

struct Kept {
  struct Message {
    std::string key;
    std::string bytes;

    [[nodiscard]] std::size_t weight() const { return key.size() + bytes.size() + 192; }
  };

  void drop(std::list<Message>::iterator message) {
    bytes -= message->weight();
    by_key.erase(message->key);
    messages.erase(message);
  }

  std::list<Message> messages;  // the oldest first
  std::map<std::string_view, std::list<Message>::iterator> by_key;
  std::size_t bytes = 0;
  std::uint64_t forgotten = 0;
  std::set<std::string> warnings;
  std::uint32_t generation = 0;
};

Kept& kept() {
  static auto* const all = new Kept;
  return *all;
}

std::atomic<bool> is_profiler_expected;

void send_warning(const std::string& text) {
  prof_detail_device_record(Type::Warning, nullptr, text.data(), text.size());
}

void send_message(std::string_view message) {
  if (!prof_detail_is_attached()) return;
  for (std::uint64_t offset = 0; offset < message.size(); offset += wire::kMaxTextBytes) {
    const std::string_view part = message.substr(offset, wire::kMaxTextBytes);
    prof_detail_device_record(Type::MessagePart, &offset, part.data(), part.size());
  }
  const std::uint64_t size = message.size();
  prof_detail_device_record(Type::Artifact, &size, nullptr, 0);
}

}  // namespace

void expect_profiler() { is_profiler_expected = true; }
bool expects_profiler() { return is_profiler_expected; }

void keep_warning(const std::string& text) {
  send_warning(text);
  const std::scoped_lock lock(fork_safe_mutex<Kept>());
  if (kept().warnings.size() < kMaxWarnings) kept().warnings.insert(text);
}

void keep_message(const std::string& key, std::string message, const std::string& needed_key) {
  const std::scoped_lock lock(fork_safe_mutex<Kept>());
  send_message(message);
  if (!expects_profiler() && prof_detail_run_switches() != 0) return;
  Kept& all = kept();
  if (const auto old = all.by_key.find(key); old != all.by_key.end()) all.drop(old->second);
  const auto added = all.messages.insert(all.messages.end(), {key, std::move(message)});
  all.by_key.emplace(added->key, added);
  if (const auto needed = all.by_key.find(needed_key); needed != all.by_key.end())
    all.messages.splice(all.messages.end(), all.messages, needed->second);
  for (all.bytes += added->weight();
       all.bytes > wire::kMaxArtifactBytes && all.messages.begin() != added; ++all.forgotten)
    all.drop(all.messages.begin());
}

void repeat_keepsakes() {
  const std::scoped_lock lock(fork_safe_mutex<Kept>());
  Kept& all = kept();
  if (std::exchange(all.generation, prof_detail_generation()) == prof_detail_generation()) return;
  for (const std::string& warning : all.warnings) send_warning(warning);
  for (const Kept::Message& message : all.messages) send_message(message.bytes);
  if (all.forgotten == 0) return;
  send_warning(
      "a Profiler gets only the latest 64 MiB of the kernel artifacts from before its start, so " +
      std::to_string(all.forgotten) + " are missing from its trace");
}

}  // namespace prof::devices
