// For a build without OpenCL.
#include "device.hpp"

namespace sample {

std::optional<std::string> open_device() { return std::nullopt; }
void report_kernel_cache() {}
std::optional<Tensor> run_on_device(const std::string& /*op*/, Inputs /*inputs*/) {
  return std::nullopt;
}

}  // namespace sample
