// What PyTorch's own labels mean, in a recording and in its profiler's files alike.
#pragma once

#include <prof/kind.hpp>

#include <string_view>

namespace prof::wire {

inline Kind kind_of_torch_label(std::string_view name) {
  if (name.starts_with("enumerate(DataLoader)#")) return Kind::DataLoad;
  if (name.starts_with("Optimizer.")) return Kind::Optimize;
  return name.starts_with("nccl:") || name.starts_with("gloo:") ? Kind::Communication : Kind::Scope;
}

inline bool is_optimizer_step(std::string_view name) { return name.starts_with("Optimizer.step#"); }

}  // namespace prof::wire
