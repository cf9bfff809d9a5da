// The profiler of TensorFlow 2 and JAX. A process is the host or a device, as its name says.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "collector/import/chrome/framework.hpp"

namespace prof::import::chrome {
namespace {

constexpr std::string_view kStreamPrefix = "Stream #";

std::uint32_t leading_number(std::string_view text) {
  return static_cast<std::uint32_t>(
      parse_integer(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0));
}

// An argument such as "regs:16 grid:8,1,1 block:32,1,1".
class Details {
 public:
  explicit Details(std::string text) : text_(' ' + std::move(text)) {}

  [[nodiscard]] std::string_view text(const std::string& key) const {
    const std::size_t place = text_.find(' ' + key + ':');
    if (place == std::string::npos) return {};
    const std::string_view rest = std::string_view(text_).substr(place + key.size() + 2);
    return rest.substr(0, rest.find(' '));
  }
  [[nodiscard]] std::uint32_t count(const std::string& key) const {
    return leading_number(text(key));
  }
  [[nodiscard]] std::uint64_t size(const std::string& key) const {
    return static_cast<std::uint64_t>(parse_integer(text(key)).value_or(0));
  }
  [[nodiscard]] std::uint32_t memory(const std::string& key) const {
    for (std::uint32_t kind = 0; kind <= PROF_MEMORY_MAPPED; ++kind) {
      if (drain::memory_value(kind) == text(key)) return kind;
    }
    return PROF_MEMORY_UNKNOWN;
  }
  void read_sides(const std::string& key, std::span<std::uint32_t, 3> sides) const {
    std::string_view rest = text(key);
    for (std::uint32_t& side : sides) {
      side = leading_number(rest);
      rest.remove_prefix(std::min(rest.find(',') + 1, rest.size()));
    }
  }

 private:
  std::string text_;
};

// Returns the bytes that it moved.
std::uint64_t read_details(const Event& event, prof_work& work) {
  if (event.name.starts_with("Memcpy") || event.find("memcpy_details") != nullptr) {
    const Details copy(event.text("memcpy_details"));
    work.kind = PROF_WORK_COPY;
    work.direction = direction_in(event.name);
    work.source = copy.memory("kind_src");
    work.target = copy.memory("kind_dst");
    return copy.size("size");
  }
  if (event.name.starts_with("Memset") || event.find("memset_details") != nullptr) {
    const Details fill(event.text("memset_details"));
    work.kind = PROF_WORK_FILL;
    work.target = fill.memory("kind");
    return fill.size("num_bytes");
  }
  const Details kernel(event.text("kernel_details"));
  kernel.read_sides("grid", work.grid);
  kernel.read_sides("block", work.block);
  work.registers_per_thread = kernel.count("regs");
  work.static_shared_bytes = kernel.count("static_shared");
  work.dynamic_shared_bytes = kernel.count("dynamic_shared");
  if (float percent = 0; absl::SimpleAtof(std::string(kernel.text("occ_pct")), &percent))
    work.occupancy = percent / 100;
  return 0;
}

// As in "(float[8,64];float[64,32])".
Inputs inputs_in(const std::string& text) {
  Inputs inputs;
  for (const std::string& input :
       std::vector<std::string>(absl::StrSplit(text, absl::ByAnyChar("(;)")))) {
    const std::size_t bracket = input.find('[');
    if (bracket == std::string::npos || bracket != input.rfind('[')) continue;
    const Json shape = Json::parse(input.substr(bracket), nullptr, false);
    inputs.dtypes.push_back(input.substr(0, bracket));
    inputs.shapes.push_back(shape.is_array() ? shape : Json());
  }
  return inputs;
}

class Xla : public Dialect {
 public:
  using Dialect::Dialect;

  // As in "/host:CPU" or "/device:GPU:0", which may follow the name of a machine.
  void read_metadata(const Event& event) override {
    if (event.name != "process_name") return;
    const std::string name = event.text("name");
    const std::size_t start = name.find('/');
    if (start == std::string::npos) return;
    const std::string_view plane = std::string_view(name).substr(start);
    if (plane.starts_with("/host:")) planes_[std::string(event.pid)] = {};
    if (plane.rfind('/') != 0) return;
    for (const std::string_view prefix : {"/device:GPU:", "/device:TPU:"}) {
      if (!plane.starts_with(prefix)) continue;
      planes_[std::string(event.pid)] = {.device = leading_number(plane.substr(prefix.size())),
                                         .is_tpu = prefix == "/device:TPU:"};
    }
    if (planes_.contains(std::string(event.pid))) context_.rely_on(event);
  }

  bool read(const Event& event, Reading& reading) override {
    if (planes_.empty() || event.phase != 'X') return false;
    const auto plane = planes_.find(std::string(event.pid));
    if (plane == planes_.end()) return false;
    if (const std::optional<std::uint32_t> device = plane->second.device) {
      read_device_span(event, *device, plane->second.is_tpu, reading);
    } else {
      read_host_span(event, reading);
    }
    return true;
  }

 private:
  struct Plane {
    std::optional<std::uint32_t> device{};
    bool is_tpu = false;
  };

  void read_host_span(const Event& event, Reading& reading) {
    reading.copy_args(event);
    if (event.name.starts_with('$')) {
      reading.name.remove_prefix(1);
      reading.kind = Kind::Python;
    } else if (const auto step = event.integer("step_num")) {
      read_as_step(context_, event, *step, reading);
    } else if (event.find("step_name") != nullptr) {
      read_as_step(context_, event, event.integer("group_id").value_or(0), reading);
    } else if (const auto correlation = event.integer("correlation_id")) {
      reading.kind = Kind::Runtime;
      reading.correlation = correlation;
    } else if (event.name.starts_with("Iterator::")) {
      reading.kind = Kind::DataLoad;
    } else if (event.find("hlo_op") != nullptr || event.find("is_eager") != nullptr) {
      reading.kind = Kind::Operator;
      inputs_in(event.text("shape")).add_to(reading);
    }
  }

  // A GPU's other lines, such as "XLA Modules", are drawn from its streams. A TPU has no streams.
  void read_device_span(const Event& event, std::uint32_t device, bool is_tpu, Reading& reading) {
    if (is_tpu) context_.catalog.device_type = "tpu";
    const std::string line = context_.catalog.thread_name(event.pid, event.tid);
    const bool is_stream = line.starts_with(kStreamPrefix);
    if (!is_stream && !line.empty() && !(is_tpu && line == "XLA Ops")) {
      reading.kind = Kind::DeviceScope;
      reading.track = context_.catalog.stream(event, device, 0, line);
      return reading.copy_args(event);
    }
    prof_work work{.device = device};
    if (!is_tpu)
      work.stream = leading_number(is_stream ? line.substr(kStreamPrefix.size()) : event.tid);
    const std::uint64_t bytes = read_details(event, work);
    read_as_work(context_, event, work, reading, bytes);
    reading.correlation = event.integer("correlation_id");
    copy_args_except(event, {"device", "stream"}, reading);
  }

  absl::flat_hash_map<std::string, Plane> planes_;
};

}  // namespace

std::unique_ptr<Dialect> xla_dialect(Context& context) { return std::make_unique<Xla>(context); }

}  // namespace prof::import::chrome
