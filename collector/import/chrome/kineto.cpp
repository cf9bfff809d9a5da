// PyTorch's profiler, with the categories of all its releases. Other producers of a device's
// "kernel" events are read well enough by it too.
#include <absl/strings/ascii.h>

#include <array>
#include <map>

#include "collector/base/job_properties.hpp"
#include "collector/base/kineto_names.hpp"
#include "collector/base/text.hpp"
#include "collector/import/chrome/dialect.hpp"
#include "memstats/torch/pool.hpp"
#include "tracer/wire/torch_names.hpp"

namespace prof::import::chrome {
namespace {

std::optional<Kind> kind_of_category(std::string_view category) {
  constexpr std::array<std::pair<std::string_view, Kind>, 16> kKinds{{
      {"cpu_op", Kind::Operator},
      {"python_function", Kind::Python},
      {"kernel", Kind::Kernel},
      {"operator", Kind::Operator},
      {"user_annotation", Kind::Scope},
      {"runtime", Kind::Runtime},
      {"gpu_memcpy", Kind::Memcpy},
      {"memcpy", Kind::Memcpy},
      {"gpu_memset", Kind::Memset},
      {"memset", Kind::Memset},
      {"gpu_user_annotation", Kind::DeviceScope},
      {"cuda_sync", Kind::DeviceWait},
      {"cuda_profiler_range", Kind::Kernel},
      {"mtia_ccp_events", Kind::Kernel},
      {"overhead", Kind::Overhead},
      {"trace", Kind::Summary},
  }};
  const std::string lower = absl::AsciiStrToLower(std::string(category.substr(0, 64)));
  for (const auto& [name, kind] : kKinds) {
    if (name == lower) return kind;
  }
  for (const std::string_view device : {"cuda_", "mtia_", "xpu_", "privateuse1_"}) {
    if (lower.starts_with(device) && (lower.ends_with("_runtime") || lower.ends_with("_driver")))
      return Kind::Runtime;
  }
  return std::nullopt;
}

Kind kind_of_mtia_event(std::string_view name) {
  if (name == "dma_request") return Kind::Memcpy;
  return name.starts_with("event_") ? Kind::DeviceWait : Kind::Kernel;
}

// What is left out only numbers the events, or says what the tree does.
void copy_args(const Event& event, std::string& out) {
  for (Arg arg : event.args) {
    if (arg.key == "Ev Idx" || arg.key == "Python id" || arg.key == "Python parent id") continue;
    if (arg.key == "Input Dims" || arg.key == "Input dims") arg.key = "shapes";
    if (arg.key == "Input type") arg.key = "dtypes";
    append_arg(out, arg);
  }
}

// From a name such as "Memcpy HtoD (Pageable -> Device)" or "Memset (Device)".
void describe_transfer(const Event& event, std::string& args) {
  const auto add = [&](const char* key, std::string_view value) {
    if (!value.empty() && event.find(key) == nullptr) append_arg(args, {key, json_string(value)});
  };
  const std::string_view name = event.name;
  for (const auto& [mark, direction] : {std::pair("HtoD", "HtoD"),
                                        {"DtoH", "DtoH"},
                                        {"DtoD", "DtoD"},
                                        {"HtoH", "HtoH"},
                                        {"PtoP", "PtoP"},
                                        {"HostToDevice", "HtoD"},
                                        {"DeviceToHost", "DtoH"},
                                        {"DeviceToDevice", "DtoD"}}) {
    if (!name.contains(mark)) continue;
    add("direction", direction);
    break;
  }
  if (const Arg* size = event.find("size");
      size != nullptr && event.find("bytes") == nullptr && name == "dma_request")
    append_arg(args, {"bytes", size->value});
  const std::size_t open = name.find('(');
  if (open == std::string_view::npos || !name.ends_with(')')) return;
  const std::string kinds =
      absl::AsciiStrToLower(std::string(name.substr(open + 1, name.size() - open - 2)));
  const std::size_t arrow = kinds.find(" -> ");
  if (arrow != std::string::npos) add("source", kinds.substr(0, arrow));
  add("target", arrow != std::string::npos ? kinds.substr(arrow + 4) : kinds);
}

// As in 7, or "stream 7".
std::int64_t number_in(std::string_view id) {
  return parse_integer(id).value_or(
      parse_integer(id.substr(id.find_last_not_of("0123456789") + 1)).value_or(0));
}

// A program may well call a category of its own "kernel" or "memcpy".
bool is_of_a_device(const Event& event) {
  return event.category.contains('_') || event.tid.starts_with("stream") ||
         std::ranges::any_of(event.args, [](const Arg& arg) {
           return arg.key == "correlation" || arg.key == "stream" || arg.key == "device" ||
                  arg.key == "External id";
         });
}

class Kineto : public Dialect {
 public:
  using Dialect::Dialect;

  void read_header(std::string_view key, const Json& value) override {
    Catalog& catalog = context_.catalog;
    if (key == "distributedInfo" && value.contains("rank"))
      catalog.rank = value.at("rank").get<std::int64_t>();
    if (key == "distributedInfo" && value.contains("world_size"))
      context_.builder.set_property(kWorldSizeProperty, dump(value.at("world_size")));
    if (key == "host_name") catalog.host = value;
    if (key == "roctracer_version" || key == "hip_runtime_version") type_ = "hip";
    if (key != "deviceProperties") return;
    for (const Json& theirs : value) {
      Device& device = catalog.device(theirs.at("id"));
      device.name = theirs.value("name", "");
      Json ours{{"name", device.name}};
      for (const auto& [name, pointer] : kineto::kDeviceProperties) {
        if (theirs.contains(name)) ours[Json::json_pointer(pointer)] = theirs[name];
      }
      device.properties = dump(ours);
    }
  }

  bool read(const Event& event, Reading& reading) override {
    if (event.phase == 'X' || event.phase == 'B') return read_span(event, reading);
    // A launch's arrow says what its correlation does.
    if ((event.phase == 's' || event.phase == 'f') &&
        (event.category == "ac2g" || event.category == "async_cpu_to_gpu" ||
         event.category == "async_gpu" || (event.category == "async" && event.name == "launch"))) {
      return reading.is_left_out = true;
    }
    if (event.name.starts_with("Iteration Start: "))
      context_.catalog.party(event.pid).is_heading = !parse_integer(event.pid);
    std::optional<MemoryNote> note = read_memory_note(event);
    if (!note) return false;
    const std::int64_t device = event.integer("Device Id").value_or(-1);
    const bool is_on_host = event.integer("Device Type").value_or(0) == 0;
    note->allocator = context_.memory.allocator(
        memstats::torch::kAllocatorName,
        is_on_host ? std::nullopt : std::optional(std::max<std::int64_t>(device, 0)));
    // On the host PyTorch caches nothing, and writes 0.
    if (!is_on_host) note->total_reserved = event.integer("Total Reserved");
    if (!is_on_host && type_.empty()) type_ = "cuda";
    context_.timeline.add_note(context_.catalog.thread(event), event.time.value_or(0),
                               note->as_text());
    copy_args(event, reading.args);
    return true;
  }

  void finish() override {
    if (!type_.empty()) context_.catalog.device_type = type_;
    if (do_processes_share_correlations()) {
      context_.builder.warn(
          "several processes use the same correlation ids, as in traces that were merged, so "
          "device work may be under another process's launch; open each rank's own file");
    }
  }

 private:
  void note_correlation(const Event& call, std::uint64_t id) {
    auto& [lowest, highest] =
        correlations_.try_emplace(&context_.catalog.party(call.pid), id, id).first->second;
    lowest = std::min(lowest, id);
    highest = std::max(highest, id);
  }

  [[nodiscard]] bool do_processes_share_correlations() const {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
    ranges.reserve(correlations_.size());
    for (const auto& [party, range] : correlations_) ranges.push_back(range);
    std::ranges::sort(ranges);
    return std::ranges::adjacent_find(ranges, [](const auto& earlier, const auto& later) {
             return later.first <= earlier.second;
           }) != ranges.end();
  }

  bool read_span(const Event& event, Reading& reading) {
    if (event.category != category_) kind_ = kind_of_category(category_ = event.category);
    // Anyone may call a category that, but Kineto's has no real process.
    if (!kind_ || (kind_ == Kind::Summary && parse_integer(event.pid))) return false;
    if (kind_ >= Kind::Kernel && kind_ <= Kind::Memset && !is_of_a_device(event)) return false;
    reading.kind = *kind_;
    copy_args(event, reading.args);
    constexpr std::string_view kStep = "ProfilerStep#";
    if (reading.kind == Kind::Summary) {
      context_.catalog.party(event.pid).is_heading = true;
    } else if ((reading.kind == Kind::Scope || reading.kind == Kind::Operator) &&
               event.name.starts_with(kStep)) {
      reading.kind = Kind::Step;
      reading.track = context_.catalog.steps(event);
      append_arg(reading.args, {"step", std::to_string(number_in(event.name))});
    } else if (reading.kind == Kind::Scope) {
      reading.kind = wire::kind_of_torch_label(event.name);
    } else if (reading.kind == Kind::Runtime) {
      reading.correlation = event.integer("correlation");
      if (reading.correlation) note_correlation(event, *reading.correlation);
      if (type_.empty() || event.name.starts_with("hip")) type_ = type_of_call(event);
    } else if (reading.kind != Kind::Operator && reading.kind != Kind::Python &&
               reading.kind != Kind::Overhead) {
      read_device_span(event, reading);
    }
    return true;
  }

  static std::string type_of_call(const Event& call) {
    for (const char* type : {"mtia", "xpu"}) {
      if (call.category.starts_with(type)) return type;
    }
    if (call.name.starts_with("hip")) return "hip";
    return call.name.starts_with("cu") ? "cuda" : "";
  }

  void read_device_span(const Event& event, Reading& reading) {
    if (event.category == "mtia_ccp_events") {
      reading.kind = kind_of_mtia_event(event.name);
      type_ = "mtia";
    }
    const std::int64_t device = event.integer("device").value_or(number_in(event.pid));
    const std::int64_t stream = event.integer("stream").value_or(number_in(event.tid));
    reading.correlation = event.integer("correlation");
    if (reading.kind == Kind::DeviceScope || reading.kind == Kind::DeviceWait) {
      reading.track = context_.catalog.stream(
          event, device, stream, reading.kind == Kind::DeviceScope ? "scopes" : "waits");
      return;
    }
    reading.track = context_.catalog.stream(event, device, stream);
    reading.flags = store::Row::kOnDevice;
    if (event.find("device") == nullptr)
      append_arg(reading.args, {"device", std::to_string(device)});
    if (event.find("stream") == nullptr)
      append_arg(reading.args, {"stream", std::to_string(stream)});
    if (reading.kind != Kind::Kernel) describe_transfer(event, reading.args);
  }

  std::string type_;
  std::map<const Catalog::Party*, std::pair<std::uint64_t, std::uint64_t>> correlations_;
  // Events of one category come together.
  std::string category_;
  std::optional<Kind> kind_;
};

}  // namespace

std::optional<MemoryNote> read_memory_note(const Event& event) {
  if ((event.phase != 'i' && event.phase != 'I') || !event.name.starts_with('['))
    return std::nullopt;
  const std::optional<std::int64_t> bytes = event.integer("Bytes");
  using enum MemoryEventType;
  MemoryNote note{.address = event.integer("Addr"),
                  .bytes = static_cast<std::uint64_t>(bytes.value_or(0))};
  if (event.name == "[OutOfMemory]") {
    note.type = Failure;
  } else if (event.name == "[memory]" || event.name == "[segment]") {
    const bool is_block = event.name == "[memory]";
    note.type = bytes >= 0 ? (is_block ? Allocate : Reserve) : (is_block ? Free : Release);
    if (bytes < 0) note.bytes = -note.bytes;
  } else {
    return std::nullopt;
  }
  if (const std::optional<std::int64_t> total = event.integer("Total Allocated"); total >= 0)
    note.total_allocated = total;
  return bytes ? std::optional(note) : std::nullopt;
}

std::unique_ptr<Dialect> kineto_dialect(Context& context) {
  return std::make_unique<Kineto>(context);
}

}  // namespace prof::import::chrome
