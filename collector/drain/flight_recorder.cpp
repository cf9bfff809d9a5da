#include "collector/drain/flight_recorder.hpp"

#include <fmt/format.h>

#include "collector/base/units.hpp"

namespace prof::drain {
namespace {

constexpr std::int64_t kAfterTriggerNs = 1'000'000'000;

// Those of an earlier run are left alone.
std::filesystem::path free_name(std::filesystem::path trace) {
  trace.replace_extension();
  for (int number = 1;; ++number) {
    std::filesystem::path path = fmt::format("{}.trigger-{}.profdb", trace.string(), number);
    std::error_code ignored;
    if (!std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) return path;
  }
}

}  // namespace

void KeepLast::check() const {
  if (bytes != 0 && (bytes < store::SizeLimit::kSmallest || bytes > store::kMaxTimeNs))
    throw Error("a trace that keeps only its end needs at least 8MB");
  if (bytes == 0 && slow_step_ns != 0)
    throw Error("a slow step is a trigger only in a trace that keeps only its end (--keep-last)");
}

FlightRecorder::FlightRecorder(tree::TraceBuilder& builder, const std::filesystem::path& path,
                               const KeepLast& options)
    : builder_(builder), path_(std::filesystem::absolute(path)), options_(options) {
  builder.store().keep_last(options.bytes);
}

bool FlightRecorder::is_due(std::int64_t now) {
  if (auto trigger = builder_.take_trigger(); trigger && !waiting_) {
    if (windows_ >= options_.max_windows) {
      builder_.warn(fmt::format(
          "triggers after the first {} saved nothing; --max-windows allows more", windows_));
      return false;
    }
    waiting_ = std::move(trigger);
    bytes_at_trigger_ = builder_.bytes_written();
  }
  return waiting_ && (now - waiting_->time >= kAfterTriggerNs ||
                      static_cast<std::uint64_t>(builder_.bytes_written() - bytes_at_trigger_) >=
                          options_.bytes / 8);
}

std::string FlightRecorder::save(const std::function<void()>& pause) {
  const auto trigger =
      std::exchange(waiting_, std::nullopt).value_or(tree::TraceBuilder::Trigger{});
  std::string text = fmt::format("the time around the trigger at {} ({:.200})",
                                 format_duration(trigger.time), to_utf8(trigger.reason));
  ++windows_;
  try {
    OutputFile file(free_name(path_), false);
    builder_.store().save_copy(file, "this is " + text, pause);
    file.publish();
    text += " is saved in " + file.path().filename().string();
  } catch (const Error& error) {
    text += fmt::format(" could not be saved: {}", error.what());
  }
  builder_.warn(text);
  return text;
}

}  // namespace prof::drain
