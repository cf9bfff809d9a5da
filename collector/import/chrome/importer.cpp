#include "collector/import/chrome/importer.hpp"

#include <fmt/format.h>

#include "collector/base/gzip.hpp"
#include "collector/base/text.hpp"
#include "collector/base/units.hpp"
#include "collector/import/chrome/document.hpp"
#include "collector/import/chrome/pairs.hpp"

namespace prof::import::chrome {
namespace {

constexpr std::size_t kLongestProperty = 1024;
constexpr std::size_t kMaxProperties = 256;

// The phases that mark a moment apart from any thread's nesting, with the track that each goes on.
std::string_view track_of_moment(const Event& event) {
  const auto is_one_of = [&](std::string_view phases) { return phases.contains(event.phase); };
  if (is_one_of("nTp")) return event.category.empty() ? "async" : event.category;
  if (is_one_of("stf=")) return "flows";
  if (is_one_of("NOD")) return "objects";
  if (is_one_of("Vv")) return "memory dumps";
  if (is_one_of("P")) return "samples";
  return is_one_of("Rc()") ? "marks" : "";
}

class TraceEvents {
 public:
  TraceEvents(const Source& source, tree::TraceBuilder& builder)
      : source_(source),
        builder_(builder),
        timeline_(source, builder),
        catalog_(builder, timeline_),
        memory_(builder),
        context_{builder, timeline_, catalog_, memory_},
        pairs_(source, context_) {
    // Kineto's takes any event with one of its categories, which Paddle and ONNX Runtime also use.
    for (const auto make : {own_export_dialect, paddle_dialect, onnx_runtime_dialect, xla_dialect,
                            tensorflow1_dialect, kineto_dialect, clang_dialect})
      dialects_.push_back(make(context_));
  }

  std::int64_t run() {
    FileReader file(source_.path);
    const std::optional<std::int64_t> cut =
        read_document({.read = [&](std::span<char> buffer) { return file.read(buffer); },
                       .on_member = [this](std::string_view key,
                                           std::string_view json) { read_member(key, json); },
                       .on_events =
                           [&](std::span<const Event> events) {
                             for (const Event& event : events) read(event);
                             if (source_.progress)
                               source_.progress(file.stored_bytes_read(), 2 * file.stored_bytes());
                           }});
    if (cut || file.is_cut_off()) {
      builder_.warn(
          fmt::format("the file is cut off{}, so the trace has only the events before that",
                      cut ? fmt::format(" after byte {}", *cut) : ""));
    }
    if (skipped_ > 0 && skipped_ == events_)
      throw Error("it is JSON, but none of its objects is a trace event, from byte 0 on");
    if (skipped_ > 0)
      builder_.warn(count_of(skipped_, "event") +
                    " had no time or no known phase, and could not be placed");
    if (negative_ > 0)
      builder_.warn(count_of(negative_, "span") + " had a negative duration, which counts as 0");
    if (not_numbers_ > 0)
      builder_.warn(count_of(not_numbers_, "counter value") + " could not be read as a number");
    if (context_.has_late_names) {
      builder_.warn(
          "some processes are named only after their events, which is not how the producer writes "
          "them, so those events are plain scopes; put the events of phase M first");
    }
    return build();
  }

 private:
  std::int64_t build() {
    const std::map<TrackRef, Pairs::Unmatched> unmatched = pairs_.finish();
    for (const auto& dialect : dialects_) dialect->finish();
    catalog_.finish();
    const std::int64_t end = timeline_.build(
        context_.origin, [this](std::int64_t time, ProcessId process, const store::Origin& origin,
                                std::string_view note) {
          memory_.read(time, process, origin, note, catalog_.device_type);
        });
    for (const auto& [track, ends] : unmatched)
      builder_.lose(timeline_.track(track).process, cause::kUnmatchedEnd, ends.count,
                    ends.first_time - timeline_.origin());
    if (!context_.origin) builder_.set_property("origin_ns", std::to_string(timeline_.origin()));
    return std::max(end, context_.end);
  }

  void read_member(std::string_view key, std::string_view text) {
    const bool is_container = text.starts_with('{') || text.starts_with('[');
    if (key == "samples" && text.contains('{'))
      builder_.warn("it has stack samples, which prof does not read");
    // These can be most of a file, and nothing reads them.
    if (key == "stackFrames" || key == "samples" || key == "file_info" ||
        key == "systemTraceEvents")
      return;
    const Json value = Json::parse(text, nullptr, false);
    if (value.is_discarded())
      return builder_.warn(fmt::format("'{:.60}' is not valid JSON, and was left out", key));
    if (!is_container && !context_.origin && key != "schemaVersion" && key != "displayTimeUnit" &&
        text.size() + key.size() <= kLongestProperty && properties_++ < kMaxProperties) {
      builder_.set_property(key, value.is_string() ? value.get<std::string>() : std::string(text));
    }
    try {
      for (const auto& dialect : dialects_) dialect->read_header(key, value);
    } catch (const Json::exception&) {
      builder_.warn(
          fmt::format("'{:.60}' is not as its producer writes it, and was left out", key));
    }
  }

  void read(const Event& event) {
    if (event.phase == 0 && event.name.empty() && !event.time && events_ > 0) return;
    ++events_;
    if (event.phase == 'M') {
      catalog_.read_metadata(event);
      for (const auto& dialect : dialects_) dialect->read_metadata(event);
      return;
    }
    if (!event.time) {
      ++skipped_;
      return;
    }
    if (event.phase == 'E') return pairs_.end(event);
    // The arguments keep their memory from one event to the next.
    reading_ = {.name = event.name, .args = std::move(reading_.args)};
    reading_.args.clear();
    if (std::ranges::none_of(dialects_,
                             [&](const auto& dialect) { return dialect->read(event, reading_); }))
      reading_.copy_args(event);
    if (!reading_.is_left_out) store(event, reading_.time.value_or(*event.time), reading_);
  }

  void store(const Event& event, std::int64_t time, Reading& reading) {
    const char phase = reading.is_instant ? 'i' : event.phase;
    if (phase == 'C') return store_counter(event, time);
    const store::NameId name = builder_.intern(reading.name, reading.kind);
    const auto track = [&] { return reading.track ? *reading.track : catalog_.thread(event); };
    if (phase == 'X' || phase == 'B') {
      Catalog::Party& party = catalog_.party(event.pid);
      ++party.spans;
      party.launches += reading.kind == Kind::Runtime ? 1 : 0;
      Timeline::Span span{track(),       name,         time, time, reading.correlation,
                          reading.flags, reading.depth};
      if (phase == 'B') return pairs_.begin(event, span, reading.args);
      negative_ += event.duration < 0 && event.duration ? 1 : 0;
      span.end += std::max<std::int64_t>(event.duration.value_or(0), 0);
      return timeline_.add_span(span, reading.args);
    }
    if (phase == 'i' || phase == 'I')
      return timeline_.add_instant(track(), name, time, reading.args, reading.correlation);
    if (phase == 'b' || phase == 'e' || phase == 'S' || phase == 'F')
      return pairs_.add_async(event, name, reading.args);

    const std::string_view moments = track_of_moment(event);
    if (moments.empty()) {
      ++skipped_;
      return;
    }
    for (const auto& [key, value] :
         {std::pair("phase", std::string_view(&phase, 1)), {"id", event.id}, {"tid", event.tid}}) {
      if (!value.empty() && event.find(key) == nullptr)
        append_arg(reading.args, {key, json_string(value)});
    }
    timeline_.add_instant(catalog_.async(event, moments), name, time, reading.args);
  }

  // One counter for each series.
  void store_counter(const Event& event, std::int64_t time) {
    for (const Arg& series : event.args) {
      const std::optional<double> value = series.number();
      not_numbers_ += value ? 0 : 1;
      if (!value) continue;
      std::string name(event.name);
      if (!event.id.empty()) name += fmt::format("[{}]", event.id);
      if (series.key != "value" && series.key != event.name) name.append(1, '.').append(series.key);
      timeline_.add_counter(catalog_.async(event, "counters"), builder_.intern(name), time, *value);
    }
  }

  const Source& source_;
  tree::TraceBuilder& builder_;
  Timeline timeline_;
  Catalog catalog_;
  MemoryNotes memory_;
  Context context_;
  Pairs pairs_;
  std::vector<std::unique_ptr<Dialect>> dialects_;
  Reading reading_;
  std::int64_t events_ = 0;
  std::int64_t skipped_ = 0;
  std::int64_t negative_ = 0;
  std::int64_t not_numbers_ = 0;
  std::size_t properties_ = 0;
};

}  // namespace

std::int64_t import_trace_events(const Source& source, tree::TraceBuilder& builder) {
  return TraceEvents(source, builder).run();
}

}  // namespace prof::import::chrome
