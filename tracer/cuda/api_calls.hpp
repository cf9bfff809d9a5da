#pragma once

#include <prof/plugin.h>

#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tracer/cuda/cupti_library.hpp"

namespace prof::cuda {

// Records runtime and driver calls from CUPTI's enter and exit callbacks: those that launch,
// copy, fill, wait, allocate, pin, load or capture. The rest are many, short and not worth their
// cost.
class ApiCalls {
 public:
  // `set_recording` is for the program's calls to start and stop the profiler.
  ApiCalls(const Cupti& cupti, const prof_host& host, std::function<void(bool)> set_recording)
      : cupti_(cupti), host_(host), set_recording_(std::move(set_recording)) {}

  // By name, so that calls which are newer than our headers are traced too.
  void enable(CUpti_SubscriberHandle subscriber);
  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
               const CUpti_CallbackData& call) const;

 private:
  enum class Role : std::uint8_t { Plain, Allocate, StartProfiler, StopProfiler };
  struct Traced {
    std::string name;
    Role role = Role::Plain;
  };

  void enter(const Traced& traced, const CUpti_CallbackData& call) const;
  void exit(const Traced& traced, bool is_runtime, const CUpti_CallbackData& call) const;

  const Cupti& cupti_;
  const prof_host& host_;
  std::function<void(bool)> set_recording_;
  std::array<std::vector<Traced>, 2> traced_;  // the driver's and the runtime's, by id
};

}  // namespace prof::cuda
