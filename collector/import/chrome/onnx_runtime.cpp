// ONNX Runtime's profiler.
#include "collector/import/chrome/framework.hpp"

namespace prof::import::chrome {
namespace {

// A list such as [{"float": [8, 64]}].
Inputs inputs_of(const Event& event) {
  Inputs inputs;
  const Json list = json_arg(event, "input_type_shape");
  if (!list.is_array()) return inputs;
  for (const Json& input : list) {
    if (!input.is_object() || input.empty()) continue;
    inputs.dtypes.push_back(input.begin().key());
    inputs.shapes.push_back(input.front());
  }
  return inputs;
}

class OnnxRuntime : public Dialect {
 public:
  using Dialect::Dialect;

  bool read(const Event& event, Reading& reading) override {
    if (event.phase != 'X') return false;
    if (event.category == "Node" && event.find("op_name") != nullptr) {
      read_node(event, reading);
    } else if (event.category == "Kernel" && event.find("block_x") != nullptr) {
      read_work(event, reading);
    } else if (event.category == "Session" && event.name == "model_run") {
      reading.copy_args(event);
      read_as_step(context_, event, runs_++, reading);
    } else {
      return false;
    }
    return true;
  }

 private:
  // An event is named for its node and its phase, as in "conv1_kernel_time". Operators are named
  // for their type, as other frameworks' are.
  void read_node(const Event& event, Reading& reading) {
    std::string_view node = event.name;
    reading.name = operator_ = event.text("op_name");
    reading.kind = Kind::Operator;
    for (const std::string_view phase : {"_kernel_time", "_fence_before", "_fence_after"}) {
      if (!event.name.ends_with(phase)) continue;
      node.remove_suffix(phase.size());
      if (phase == "_kernel_time") break;
      reading.name = phase.substr(1);
      reading.kind = Kind::OperatorPhase;
    }
    drain::add_member(reading.args, "node", node);
    inputs_of(event).add_to(reading);
    copy_args_except(event, {"input_type_shape"}, reading);
    if (reading.kind != Kind::Operator) return;

    const std::string provider = event.text("provider");
    if (provider != "CPUExecutionProvider") reading.correlation = ++launches_;
    if (provider == "CUDAExecutionProvider") context_.catalog.device_type = "cuda";
    if (provider == "ROCMExecutionProvider") context_.catalog.device_type = "hip";
    // It tells its arena's totals after each node, but no blocks.
    for (const auto& [key, counter] : {std::pair("mem_bytes_in_use", ".allocated_bytes"),
                                       std::pair("mem_arena_held", ".reserved_bytes")}) {
      if (const std::optional<std::int64_t> bytes = event.integer(key)) {
        context_.timeline.add_counter(
            context_.catalog.thread(event), context_.builder.intern(provider + counter),
            event.time.value_or(0) + event.duration.value_or(0), static_cast<double>(*bytes));
      }
    }
  }

  // It follows its node in the file, and does not say which device it ran on.
  void read_work(const Event& event, Reading& reading) {
    const auto count = [&](std::string_view key) {
      return static_cast<std::uint32_t>(event.integer(key).value_or(0));
    };
    prof_work work{.stream = count("stream"),
                   .grid = {count("grid_x"), count("grid_y"), count("grid_z")},
                   .block = {count("block_x"), count("block_y"), count("block_z")}};
    if (event.name.starts_with("Memcpy")) {
      work.kind = PROF_WORK_COPY;
      work.direction = direction_in(event.name);
    }
    read_as_work(context_, event, work, reading);
    copy_args_except(
        event, {"stream", "grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z"}, reading);
    if (launches_ != 0 && event.text("op_name") == operator_) reading.correlation = launches_;
  }

  std::string operator_;
  std::uint64_t launches_ = 0;
  std::int64_t runs_ = 0;
};

}  // namespace

std::unique_ptr<Dialect> onnx_runtime_dialect(Context& context) {
  return std::make_unique<OnnxRuntime>(context);
}

}  // namespace prof::import::chrome
