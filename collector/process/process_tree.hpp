#pragma once

#include <absl/container/flat_hash_set.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "collector/base/poller.hpp"
#include "collector/drain/trace_clock.hpp"
#include "collector/process/process_sampler.hpp"

namespace prof::process {

// Finds this process's descendants through /proc, samples them, and notices when they exit.
class ProcessTree {
 public:
  struct Exit {
    ProcessId process;
    std::int64_t time;
    std::int64_t cpu_ns;
  };

  // Called for a running process each time that its age doubles.
  using Inspect = std::function<void(const Process&)>;

  // `poller` will report a pid when that process exits.
  ProcessTree(tree::TraceBuilder& builder, const drain::TraceClock& clock, Poller& poller,
              Inspect inspect);

  // Leaves out a child that is not part of the program.
  void ignore(pid_t pid) { foreign_.insert(pid); }
  // Follows `pid` from `time` on, if it does not yet. It may be gone already.
  ProcessSampler& follow(pid_t pid, pid_t parent, std::int64_t time);
  [[nodiscard]] bool follows(pid_t pid) const { return followed_.contains(pid); }

  [[nodiscard]] bool is_descendant(pid_t pid);

  void discover() { examine_all(list_pids()); }
  void sample_all();
  // Discovers and samples as far as is due, and returns when to call again.
  std::int64_t poll();

  void note_exit(pid_t pid, std::optional<int> wait_status = std::nullopt);
  // Those that have exited so far.
  [[nodiscard]] std::vector<pid_t> exited() const;
  // Stops following one of those. The caller closes its process.
  Exit forget(pid_t pid);

  [[nodiscard]] std::vector<const Process*> running() const;

 private:
  struct Followed {
    ProcessSampler sampler;
    std::optional<std::uint64_t> start_ticks{};
    Descriptor handle{};
    std::int64_t next_sample_ns = 0;
    std::int64_t next_check_age_ns = 0;
    std::optional<std::int64_t> exit_ns{};
  };

  std::optional<Stat> sample(pid_t pid, Followed& followed);
  void sample_or_note_exit(pid_t pid, Followed& followed);
  void examine(pid_t pid);
  void examine_all(const std::vector<pid_t>& pids);
  void look_for_new(std::int64_t now);

  tree::TraceBuilder& builder_;
  const drain::TraceClock& clock_;
  Poller& poller_;
  Inspect inspect_;
  std::string host_ = host_name();
  std::map<pid_t, Followed> followed_;
  absl::flat_hash_set<pid_t> foreign_;
  std::size_t max_handles_;
  std::string last_pid_;
  std::int64_t next_look_ns_ = 0;
  std::int64_t last_look_ns_ = 0;
  std::int64_t last_birth_ns_ = 0;
  std::int64_t none_new_at_ns_ = 0;
  std::int64_t last_poll_ns_ = 0;
};

}  // namespace prof::process
