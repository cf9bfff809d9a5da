#pragma once

#include <prof/plugin.h>

#include <atomic>
#include <string>

#include "tracer/cuda/cupti_library.hpp"

namespace prof::cuda {

// Makes each module that is loaded a kernel group, with its cubin, and with its PTX if the program
// gave it as that.
class Modules {
 public:
  Modules(const Cupti& cupti, const prof_host& host) : cupti_(cupti), host_(host) {}

  // Around the calling thread's call that loads `image`.
  static void begin_load(const char* image);
  void end_load(CUcontext context, const std::string& call, int status) noexcept;

  void on_loaded(const CUpti_ResourceData& resource) noexcept;

 private:
  [[nodiscard]] std::string label_of(CUcontext context) const;
  void attach_ptx(const std::string& device, const std::string& group) const;

  const Cupti& cupti_;
  const prof_host& host_;
  std::atomic<unsigned> failures_ = 0;
};

}  // namespace prof::cuda
