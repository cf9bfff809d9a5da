#pragma once

#include <prof/types.h>

#include <cstdint>
#include <string_view>

namespace prof {

// What a span stands for.
enum class Kind : std::uint8_t {
  Scope = PROF_KIND_SCOPE,
  Step = PROF_KIND_STEP,
  Operator = PROF_KIND_OPERATOR,
  OperatorPhase = PROF_KIND_OPERATOR_PHASE,
  DataLoad = PROF_KIND_DATA_LOAD,
  Forward = PROF_KIND_FORWARD,
  Backward = PROF_KIND_BACKWARD,
  Optimize = PROF_KIND_OPTIMIZE,
  Communication = PROF_KIND_COMMUNICATION,
  Python = PROF_KIND_PYTHON,
  PythonScope = PROF_KIND_PYTHON_SCOPE,
  EagerLaunch = PROF_KIND_EAGER_LAUNCH,
  PlannedLaunch = PROF_KIND_PLANNED_LAUNCH,
  Runtime = PROF_KIND_RUNTIME,
  Kernel = PROF_KIND_KERNEL,
  Memcpy = PROF_KIND_MEMCPY,
  Memset = PROF_KIND_MEMSET,
  Overhead = PROF_KIND_OVERHEAD,
  DeviceScope = PROF_KIND_DEVICE_SCOPE,
  DeviceWait = PROF_KIND_DEVICE_WAIT,
  Summary = PROF_KIND_SUMMARY,
  Executor = PROF_KIND_EXECUTOR,
  Compute = PROF_KIND_COMPUTE,
  ShapeInference = PROF_KIND_SHAPE_INFERENCE,
  DataTransform = PROF_KIND_DATA_TRANSFORM,
  GarbageCollection = PROF_KIND_GARBAGE_COLLECTION,
  Scheduling = PROF_KIND_SCHEDULING,
  DeviceAllocate = PROF_KIND_DEVICE_ALLOCATE,
  DeviceFree = PROF_KIND_DEVICE_FREE,
  TaskEnqueue = PROF_KIND_TASK_ENQUEUE,
  Job = PROF_KIND_JOB,
};

// A recording holds the spans of its own level and of the lower ones.
enum class Level : std::uint8_t {
  Default = PROF_LEVEL_DEFAULT,
  Operator = PROF_LEVEL_OPERATOR,
  All = PROF_LEVEL_ALL,
};

// The name in reports and SQL, such as "data_load".
inline std::string_view to_string(Kind kind) {
  const char* name = prof_kind_name(static_cast<unsigned>(kind));
  return name != nullptr ? name : "unknown";
}

}  // namespace prof
