// PaddlePaddle's profiler.
#include <array>
#include <map>

#include "collector/import/chrome/framework.hpp"
#include "collector/import/chrome/json_text.hpp"

namespace prof::import::chrome {
namespace {

constexpr std::int64_t kMicrosecond = 1000;

Kind kind_of_category(std::string_view category) {
  constexpr std::array<std::pair<std::string_view, Kind>, 15> kKinds{{
      {"Operator", Kind::Operator},
      {"OperatorInner", Kind::OperatorPhase},
      {"DygraphKernelLaunch", Kind::EagerLaunch},
      {"StaticKernelLaunch", Kind::PlannedLaunch},
      {"Kernel", Kind::Kernel},
      {"Memcpy", Kind::Memcpy},
      {"Memset", Kind::Memset},
      {"ProfileStep", Kind::Step},
      {"Dataloader", Kind::DataLoad},
      {"Forward", Kind::Forward},
      {"Backward", Kind::Backward},
      {"Optimization", Kind::Optimize},
      {"Communication", Kind::Communication},
      {"PythonOp", Kind::Python},
      {"PythonUserDefined", Kind::PythonScope},
  }};
  for (const auto& [name, kind] : kKinds) {
    if (name == category) return kind;
  }
  return category.ends_with("Runtime") ? Kind::Runtime : Kind::Scope;
}

// One thread is two tids, as in "41(Python)" and "41(C++)", and its spans nest across them.
std::string_view without_language(std::string_view text) {
  for (const std::string_view language : {"(Python)", "(C++)"}) {
    if (text.ends_with(language)) return text.substr(0, text.size() - language.size());
  }
  return text;
}

// Each is an object with a list for each of the operator's parameters.
Json flattened(const Json& lists) {
  Json all = Json::array();
  if (!lists.is_object()) return all;
  for (const Json& list : lists) {
    for (const Json& item : list) all.push_back(item);
  }
  return all;
}

class Paddle : public Dialect {
 public:
  using Dialect::Dialect;

  void read_header(std::string_view key, const Json& value) override {
    if (key != "deviceProperties") return;
    for (const Json& device : value) {
      if (device.contains("smCount")) sm_counts_[device.at("id")] = device.at("smCount");
    }
  }

  // As in "thread 41:MainThread(Python)".
  void read_metadata(const Event& event) override {
    const std::string_view tid = without_language(event.tid);
    if (event.name != "thread_name" || tid == event.tid) return;
    const std::string text = event.text("name");
    const std::size_t colon = text.find(':');
    if (colon != std::string::npos)
      context_.catalog.name_thread(event.pid, tid, without_language(text.substr(colon + 1)));
  }

  bool read(const Event& event, Reading& reading) override {
    if (!event.name.ends_with(']')) return false;
    if (event.name == "[memory]") return read_memory(event, reading);
    const std::size_t bracket = event.name.rfind('[');
    if (event.phase != 'X' || bracket == std::string_view::npos || !event.name.ends_with("s]") ||
        event.find("start_time") == nullptr) {
      return false;
    }
    reading.name = event.name.substr(0, bracket);
    reading.kind = kind_of_category(event.category);
    reading.time = exact_start(event);
    reading.correlation = event.integer("correlation id");
    if (reading.kind >= Kind::Kernel) {
      read_work(event, reading);
    } else {
      read_host_span(event, reading);
    }
    return true;
  }

  void finish() override {
    for (const auto& [ordinal, count] : sm_counts_) {
      Device& device = context_.catalog.device(ordinal);
      Json properties = Json::parse(device.properties);
      properties["sm_count"] = count;
      device.properties = dump(properties);
    }
  }

 private:
  TrackRef thread_of(const Event& event) {
    return context_.catalog.thread({.pid = event.pid, .tid = without_language(event.tid)});
  }

  // `ts` is cut to whole microseconds and `dur` is not, which would upset the nesting. `start_time`
  // counts from the first span, but in a float, so late in a long trace it is the worse of the two.
  std::int64_t exact_start(const Event& event) {
    const std::int64_t rough = event.time.value_or(0);
    const std::string text = event.text("start_time");
    const std::optional<std::int64_t> offset = microseconds_to_ns(text.substr(0, text.find(' ')));
    if (!offset) return rough;
    if (!base_) base_ = rough - *offset;
    const auto [low, high] = std::minmax({*base_, rough - *offset});
    return high < low + 2 * kMicrosecond ? *base_ + *offset : rough;
  }

  void read_host_span(const Event& event, Reading& reading) {
    const std::int64_t start = reading.time.value_or(0);
    if (reading.kind == Kind::Runtime) {
      if (reading.name.starts_with("cu")) context_.catalog.device_type = "cuda";
      if (reading.name.starts_with("hip")) context_.catalog.device_type = "hip";
    } else {
      owner_ = {start, start + std::max<std::int64_t>(event.duration.value_or(0), 0)};
    }
    if (reading.kind == Kind::Step) {
      const std::string_view number = reading.name.substr(reading.name.rfind('#') + 1);
      return read_as_step(context_, event, parse_integer(number).value_or(0), reading);
    }
    reading.track = thread_of(event);
    if (reading.kind == Kind::Operator) {
      Inputs{flattened(json_arg(event, "input_shapes")), flattened(json_arg(event, "input_dtypes"))}
          .add_to(reading);
    }
    const bool has_stack = !event.text("callstack").empty();
    copy_args_except(
        event,
        {"start_time", "end_time", "input_shapes", "input_dtypes", has_stack ? "" : "callstack"},
        reading);
  }

  void read_work(const Event& event, Reading& reading) {
    prof_work work{};
    work.kind = reading.kind == Kind::Kernel   ? PROF_WORK_KERNEL
                : reading.kind == Kind::Memcpy ? PROF_WORK_COPY
                                               : PROF_WORK_FILL;
    work.device = static_cast<std::uint32_t>(parse_integer(event.pid).value_or(0));
    work.stream = static_cast<std::uint32_t>(parse_integer(event.tid).value_or(0));
    work.direction = direction_in(reading.name);
    work.fill_value = static_cast<std::uint32_t>(event.integer("value").value_or(0));
    read_as_work(context_, event, work, reading,
                 static_cast<std::uint64_t>(event.integer("bytes").value_or(0)));
    copy_args_except(event,
                     {"start_time", "end_time", "device", "stream", "value", "bytes",
                      "memory bandwidth (GB/s)", "theoretical achieved occupancy %"},
                     reading);
    if (const Arg* occupancy = event.find("theoretical achieved occupancy %"))
      append_arg(reading.args, {"est. achieved occupancy %", occupancy->value});
  }

  bool read_memory(const Event& event, Reading& reading) {
    const std::optional<std::int64_t> change = event.integer("increase_bytes");
    if (!change) return false;
    // It follows its span in the file, and has a rougher time.
    std::int64_t time = event.time.value_or(0);
    if (time > owner_.start_ns - kMicrosecond && time - kMicrosecond < owner_.end_ns)
      time = std::clamp(time, owner_.start_ns, owner_.end_ns);
    reading.time = time;
    const auto track = thread_of(event);
    reading.track = track;
    reading.copy_args(event);

    // As in "Place(gpu:0)", "Place(cpu)" or "Place(gpu_pinned)".
    const std::string place = event.text("place");
    std::optional<std::int64_t> device;
    if (const std::size_t colon = place.find(':'); colon != std::string::npos)
      device = parse_integer(place.substr(colon + 1, place.size() - colon - 2));
    const bool is_pinned = place.contains("pinned");
    MemoryNote note{
        .allocator = context_.memory.allocator(is_pinned ? "paddle pinned" : "paddle", device),
        .type = MemoryEventType::Reserve,
        .total_reserved = event.integer("current_reserved")};
    // The total says all that the events for reserved memory do.
    if (!event.category.starts_with("Reserved")) {
      const auto bytes = static_cast<std::uint64_t>(*change);
      note.type = *change >= 0 ? MemoryEventType::Allocate : MemoryEventType::Free;
      note.address = event.integer("addr");
      note.bytes = *change >= 0 ? bytes : -bytes;
      note.total_allocated = event.integer("current_allocated");
    }
    context_.timeline.add_note(track, time, note.as_text());
    return true;
  }

  std::map<std::int64_t, std::int64_t> sm_counts_;
  std::optional<std::int64_t> base_;
  TimeRange owner_{0, 0};
};

}  // namespace

std::unique_ptr<Dialect> paddle_dialect(Context& context) {
  return std::make_unique<Paddle>(context);
}

}  // namespace prof::import::chrome
