#pragma once

#include <prof/plugin.h>

#include <map>

#include "collector/import/nsys/session.hpp"

namespace prof::import::nsys {

// The machine's GPUs. Nsight Systems numbers them in its own way, and each process in another.
class Gpus {
 public:
  explicit Gpus(Session& session);

  // Null if the export does not say.
  [[nodiscard]] const prof_device_info* find(std::int64_t pid, std::int64_t ordinal) const;

 private:
  std::map<std::int64_t, prof_device_info> by_id_;
  // By pid and CUDA's ordinal.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> ids_;
};

}  // namespace prof::import::nsys
