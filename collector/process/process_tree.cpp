#include "collector/process/process_tree.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace prof::process {
namespace {

constexpr std::int64_t kMs = 1'000'000;
constexpr std::int64_t kShortestSampleNs = 2 * kMs;
constexpr std::int64_t kLongestSampleNs = 100 * kMs;
// Looking for processes takes at most this share of a core, and so does sampling them.
constexpr std::int64_t kLookShare = 10;
constexpr std::int64_t kSampleNsPerProcess = kMs;
// Some sandboxes do not keep the last pid up to date.
constexpr std::int64_t kLongestLookNs = 250 * kMs;
constexpr std::int64_t kLongGapNs = 2000 * kMs;

// The status of a process that its parent has reaped. Linux 6.15 and later keep it with a pidfd:
// this is struct pidfd_info of <linux/pidfd.h>, which older headers lack.
std::optional<int> reaped_status(const Descriptor& handle) {
  struct Info {
    std::uint64_t mask;
    std::uint64_t cgroup;
    std::array<std::uint32_t, 11> ids;
    std::int32_t exit_code;
  };
  constexpr std::uint64_t kWantExit = 8;
  Info info{.mask = kWantExit, .cgroup = 0, .ids = {}, .exit_code = 0};
  if (ioctl(handle.get(), _IOWR(0xff, 11, Info), &info) != 0 || (info.mask & kWantExit) == 0)
    return std::nullopt;
  return info.exit_code;
}

// Leaves enough for the trace and for the processes that say hello.
std::size_t descriptors_to_spare() {
  constexpr rlim_t kReserved = 64;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::max(limit.rlim_cur, kReserved) - kReserved;
}

}  // namespace

ProcessTree::ProcessTree(tree::TraceBuilder& builder, const drain::TraceClock& clock,
                         Poller& poller, Inspect inspect)
    : builder_(builder),
      clock_(clock),
      poller_(poller),
      inspect_(std::move(inspect)),
      max_handles_(descriptors_to_spare()) {}

ProcessSampler& ProcessTree::follow(pid_t pid, pid_t parent, std::int64_t time) {
  if (const auto found = followed_.find(pid); found != followed_.end())
    return found->second.sampler;
  const auto known_parent = followed_.find(parent);
  Process& process = builder_.add_process({.parent = known_parent != followed_.end()
                                                         ? known_parent->second.sampler.process().id
                                                         : ProcessId{},
                                           .pid = pid,
                                           .host = host_,
                                           .start_ns = time});
  Followed& followed =
      followed_.emplace(pid, Followed{.sampler = {builder_, process}}).first->second;
  // Without a handle, its exit is noticed at the next sample.
  if (followed_.size() <= max_handles_) {
    followed.handle = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
    if (followed.handle) poller_.watch(followed.handle, pid);
  }
  last_birth_ns_ = time;
  return followed.sampler;
}

void ProcessTree::examine_all(const std::vector<pid_t>& pids) {
  absl::erase_if(foreign_, [&](pid_t pid) { return !std::ranges::binary_search(pids, pid); });
  for (const pid_t pid : pids) examine(pid);
}

bool ProcessTree::is_descendant(pid_t pid) {
  examine(pid);
  return follows(pid);
}

// A parent comes first, though its pid is the higher one once pids have wrapped around.
void ProcessTree::examine(pid_t pid) {
  if (pid == getpid() || follows(pid) || !foreign_.insert(pid).second) return;
  const std::optional<Stat> stat = read_stat(pid);
  if (!stat || stat->parent == 0) return;
  examine(stat->parent);
  const bool is_ours = stat->parent == getpid() || follows(stat->parent);
  // Its parent may have exited since, and left it to us.
  if (!is_ours && (stat->parent <= 2 || read_stat(pid).value_or(*stat).parent != getpid())) return;
  foreign_.erase(pid);
  // It began after the last look, and after the start that the kernel gives to the nearest tick.
  const std::int64_t now = clock_.now();
  follow(pid, stat->parent,
         std::clamp(now - age_at_most_ns(*stat), std::min(none_new_at_ns_, now), now));
  Followed& followed = followed_.at(pid);
  sample(pid, followed);
  // It may be gone by the second look.
  if (Process& process = followed.sampler.process(); process.name.empty())
    process.command = process.name = stat->short_name;
}

std::optional<Stat> ProcessTree::sample(pid_t pid, Followed& followed) {
  const std::int64_t now = clock_.now();
  const std::int64_t age = now - followed.sampler.process().start_ns;
  followed.next_sample_ns = now + std::max(std::clamp(age / 4, kShortestSampleNs, kLongestSampleNs),
                                           std::ssize(followed_) * kSampleNsPerProcess / 2);
  std::optional<Stat> stat = read_stat(pid);
  if (!stat || followed.start_ticks.value_or(stat->start_ticks) != stat->start_ticks)
    return std::nullopt;
  followed.start_ticks = stat->start_ticks;
  followed.sampler.sample(*stat, now);
  if (age >= followed.next_check_age_ns + kLongestSampleNs && !stat->has_exited) {
    followed.next_check_age_ns = 2 * age;
    inspect_(followed.sampler.process());
  }
  return stat;
}

void ProcessTree::sample_or_note_exit(pid_t pid, Followed& followed) {
  const std::optional<Stat> stat = sample(pid, followed);
  // /proc can hide a process that changed its user, so its silence is not enough.
  if (stat ? stat->has_exited : kill(pid, 0) != 0 && errno == ESRCH) note_exit(pid);
}

void ProcessTree::sample_all() {
  for (auto& [pid, followed] : followed_) {
    if (!followed.exit_ns) sample_or_note_exit(pid, followed);
    followed.sampler.flush();
  }
}

void ProcessTree::look_for_new(std::int64_t now) {
  // In CPU time, since on a busy machine most of the wall time is spent waiting for a core.
  const std::int64_t cpu_before = wire::read_ns(CLOCK_THREAD_CPUTIME_ID);
  std::vector<pid_t> pids;
  std::string last_pid = read_last_pid();
  const bool is_due = last_pid != last_pid_ || now - last_look_ns_ >= kLongestLookNs;
  if (is_due) pids = list_pids();
  const std::int64_t cost = wire::read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
  if (is_due) {
    last_pid_ = std::move(last_pid);
    last_look_ns_ = now;
    examine_all(pids);
  }
  none_new_at_ns_ = now;
  // Programs that have just started a process tend to start more.
  const std::int64_t pace = std::clamp((now - last_birth_ns_) / 100, kMs, 10 * kMs);
  next_look_ns_ = now + std::max(pace, std::min(cost * kLookShare, kLongestLookNs));
}

std::int64_t ProcessTree::poll() {
  const std::int64_t now = clock_.now();
  if (now >= next_look_ns_) look_for_new(now);
  std::int64_t next = next_look_ns_;
  for (auto& [pid, followed] : followed_) {
    if (followed.exit_ns) continue;
    if (now >= followed.next_sample_ns) sample_or_note_exit(pid, followed);
    next = std::min(next, followed.next_sample_ns);
  }
  last_poll_ns_ = now;
  return next;
}

void ProcessTree::note_exit(pid_t pid, std::optional<int> wait_status) {
  const auto found = followed_.find(pid);
  if (found == followed_.end()) return;
  Followed& followed = found->second;
  if (!followed.exit_ns) {
    followed.exit_ns = clock_.now();
    const std::optional<Stat> stat = sample(pid, followed);
    if (!wait_status) wait_status = reaped_status(followed.handle);
    // /proc gives 0 for a process that is not ours to look into.
    if (!wait_status && stat && stat->has_exited && (stat->wait_status != 0 || is_own_user(pid))) {
      wait_status = stat->wait_status;
    }
    if (const std::int64_t gap = *followed.exit_ns - last_poll_ns_; gap > kLongGapNs) {
      builder_.warn(fmt::format(
          "prof was held up for {} ms, so process {} may have ended that much earlier than shown",
          gap / kMs, pid));
    }
    followed.handle = {};
  }
  Process& process = followed.sampler.process();
  process.running = false;
  if (wait_status && WIFSIGNALED(*wait_status)) {
    process.signal = WTERMSIG(*wait_status);
  } else if (wait_status) {
    process.exit_code = WEXITSTATUS(*wait_status);
  }
}

std::vector<pid_t> ProcessTree::exited() const {
  std::vector<pid_t> pids;
  for (const auto& [pid, followed] : followed_) {
    if (followed.exit_ns) pids.push_back(pid);
  }
  return pids;
}

ProcessTree::Exit ProcessTree::forget(pid_t pid) {
  Followed& followed = followed_.at(pid);
  const Exit exit{.process = followed.sampler.process().id,
                  .time = followed.exit_ns.value_or(0),
                  .cpu_ns = followed.sampler.process().cpu_ns};
  followed.sampler.finish(exit.time);
  followed_.erase(pid);
  // It may stay in /proc until its parent reaps it.
  foreign_.insert(pid);
  return exit;
}

std::vector<const Process*> ProcessTree::running() const {
  std::vector<const Process*> processes;
  for (const auto& [pid, followed] : followed_) {
    if (!followed.exit_ns) processes.push_back(&followed.sampler.process());
  }
  return processes;
}

}  // namespace prof::process
