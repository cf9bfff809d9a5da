// Lets a compiler attach what it made to its kernels. Link prof::devices.
//
//   prof::KernelGroup group("cuda:0", "fused_7", {.kernels = {"fused_7_kernel"}});
//   group.attach_ir("optimized", module.dump());
//   group.attach(prof::ArtifactKind::Source, source);
//
// They need no recording: the latest 64 MiB are kept, and go into each Profiler's trace. Any thread
// may call, and everything is copied.
#pragma once

#include <prof/artifacts.h>
#include <prof/artifact_kinds.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace prof {

// All kinds start on, unless PROF_ARTIFACTS lists some. Ask before making what is costly.
inline bool wants_artifacts(ArtifactKind kind) noexcept {
  return prof_wants_artifacts(static_cast<prof_artifact_kind>(kind)) != 0;
}
inline void switch_artifacts(ArtifactKind kind, bool on) noexcept {
  prof_switch_artifacts(static_cast<prof_artifact_kind>(kind), on ? 1 : 0);
}

// From now on, each source is also added to this file; an empty path ends that. If it cannot be
// written, a warning goes to standard error and the program goes on.
inline bool log_sources_to(const std::string& path) noexcept {
  return prof_log_sources_to(path.c_str()) != 0;
}

struct KernelGroupFacts {
  std::vector<std::string> kernels{};  // a traced kernel leads to the groups that list its name
  std::string hash{};
  std::string architecture{};
  CacheResult cache = CacheResult::Unknown;
  bool is_handwritten = false;  // its source took the place of what would have been generated
};

struct BuildFailure {
  std::string message;
  std::string command{};
  std::string log{};
};

// Kernels that were compiled together. What is attached outlives this object, and a second
// artifact with the same kind, stage and form replaces the first.
class KernelGroup {
 public:
  // `device` is as in "cuda:0" or "host".
  KernelGroup(std::string device, std::string name, const KernelGroupFacts& facts = {})
      : device_(std::move(device)), name_(std::move(name)) {
    describe(facts);
  }

  void describe(const KernelGroupFacts& facts) const {
    std::vector<const char*> kernels;
    kernels.reserve(facts.kernels.size());
    for (const std::string& kernel : facts.kernels) kernels.push_back(kernel.c_str());
    const prof_kernel_group group{device_.c_str(),
                                  name_.c_str(),
                                  facts.hash.c_str(),
                                  facts.architecture.c_str(),
                                  kernels.data(),
                                  kernels.size(),
                                  static_cast<prof_cache_result>(facts.cache),
                                  facts.is_handwritten ? 1 : 0,
                                  0};
    prof_describe_kernel_group(&group);
  }

  void attach(ArtifactKind kind, std::string_view bytes) const noexcept {
    send(kind, ArtifactForm::Text, "", bytes);
  }

  // `stage` is as in "input" or "optimized".
  void attach_ir(const std::string& stage, std::string_view bytes,
                 ArtifactForm form = ArtifactForm::Text) const noexcept {
    send(ArtifactKind::Ir, form, stage.c_str(), bytes);
  }

  // In place of the artifact that could not be made.
  void fail(ArtifactKind kind, const BuildFailure& failure,
            const std::string& stage = {}) const noexcept {
    send(kind, ArtifactForm::Text, stage.c_str(), failure.log, failure.message.c_str(),
         failure.command.c_str());
  }

 private:
  void send(ArtifactKind kind, ArtifactForm form, const char* stage, std::string_view bytes,
            const char* failure = nullptr, const char* command = nullptr) const noexcept {
    const prof_artifact artifact{static_cast<prof_artifact_kind>(kind),
                                 static_cast<prof_artifact_form>(form),
                                 stage,
                                 bytes.data(),
                                 bytes.size(),
                                 failure,
                                 command};
    prof_attach_artifact(device_.c_str(), name_.c_str(), &artifact);
  }

  std::string device_;
  std::string name_;
};

}  // namespace prof
