#pragma once

#include <prof/plugin.h>

#include <array>
#include <atomic>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tracer/cuda/modules.hpp"

namespace prof::cuda {

// Records runtime and driver calls from CUPTI's enter and exit callbacks: those that launch,
// copy, fill, wait, allocate, pin, load or capture. The rest are many, short and not worth their
// cost.
class ApiCalls {
 public:
  // `before_recorded_call` has the work of such a call traced.
  ApiCalls(const Cupti& cupti, const prof_host& host, Modules& modules,
           std::function<void()> before_recorded_call)
      : cupti_(cupti),
        host_(host),
        modules_(modules),
        before_recorded_call_(std::move(before_recorded_call)) {}

  // By name, so that calls which are newer than our headers are traced too.
  void find_names();
  void enable(CUpti_SubscriberHandle subscriber, bool on);
  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
               const CUpti_CallbackData& call) const;

 private:
  enum class Role : std::uint8_t { Plain, Allocate, Load, StartProfiler, StopProfiler };
  struct Traced {
    std::string name;
    Role role = Role::Plain;
  };

  void enter(const Traced& traced, const CUpti_CallbackData& call) const;
  void exit(const Traced& traced, bool is_runtime, const CUpti_CallbackData& call) const;

  const Cupti& cupti_;
  const prof_host& host_;
  Modules& modules_;
  std::function<void()> before_recorded_call_;
  // A call that was open when callbacks were turned off never reports its exit.
  std::atomic<unsigned> times_enabled_ = 0;
  std::array<std::vector<Traced>, 2> traced_;  // the driver's and the runtime's, by id
};

}  // namespace prof::cuda
