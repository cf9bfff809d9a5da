#include "kernel_compiler.hpp"

#include <prof/prof.hpp>

#include <functional>
#include <map>

namespace sample {
namespace {

// The IR is a line of C for one value of the result, with $names for what the shape decides.
const std::map<std::string, std::string>& operators_as_ir() {
  static const std::map<std::string, std::string> kIr{
      {"matmul",
       "float v = 0;\n  for (int i = 0; i < $inner; ++i) v += a[row * $inner + i] * b[i * columns "
       "+ column];"},
      {"relu", "float v = max(a[at], 0.0f);"},
      {"relu_gradient", "float v = b[at] > 0 ? a[at] : 0;"}};
  return kIr;
}

// With a constant bound, the device's compiler can unroll the loop.
std::string fold_shape(std::string ir, std::int64_t inner) {
  const std::string name = "$inner";
  for (std::size_t at = ir.find(name); at != std::string::npos; at = ir.find(name))
    ir.replace(at, name.size(), std::to_string(inner));
  return ir;
}

std::string lower(const std::string& name, const std::string& ir) {
  return "kernel void " + name +
         "(global float* out, global const float* a, global const float* b) {\n" +
         "  const int row = get_global_id(1), column = get_global_id(0);\n" +
         "  const int columns = get_global_size(0), at = row * columns + column;\n  " + ir +
         "\n  out[at] = v;\n}\n";
}

}  // namespace

std::optional<std::string> kernel_name(const std::string& op, std::int64_t inner) {
  const auto ir = operators_as_ir().find(op);
  if (ir == operators_as_ir().end()) return std::nullopt;
  return op + (ir->second.contains('$') ? '_' + std::to_string(inner) : "") + "_kernel";
}

KernelSource generate_kernel(const std::string& op, std::int64_t inner, const std::string& device) {
  PROF_SCOPE("generate kernel");
  const std::string name = kernel_name(op, inner).value_or(op);
  const std::string& input = operators_as_ir().at(op);
  const std::string optimized = fold_shape(input, inner);
  const std::string text = lower(name, optimized);

  const prof::KernelGroup group(device, name,
                                {.kernels = {name},
                                 .hash = std::to_string(std::hash<std::string>()(text)),
                                 .cache = prof::CacheResult::Miss});
  group.attach_ir("input", input);
  group.attach_ir("optimized", optimized);
  group.attach(prof::ArtifactKind::Source, text);
  return {name, text, group};
}

}  // namespace sample
