#include "collector/sampling/cpu_sampler.hpp"

#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "tracer/wire/quiet_thread.hpp"

namespace prof::sampling {
namespace {

constexpr std::size_t kMaxWaitingFrames = 2 << 20;
constexpr int kStopTag = 1;

std::int64_t reaped_cpu_ns() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000'000 +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

}  // namespace

// A shortfall within three standard deviations may be chance, as any of a short run's is.
std::int64_t unsampled_percent(std::int64_t cpu_ns, std::int64_t samples, std::int64_t period_ns) {
  const std::int64_t expected = cpu_ns / period_ns;
  const std::int64_t missing = expected - samples;
  return missing > 0 && missing * missing > 9 * expected ? 100 * missing / expected : 0;
}

CpuSampler::~CpuSampler() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

void CpuSampler::start() {
  cpu_ns_before_ = reaped_cpu_ns();
  stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  if (!stop_) throw_system_error("cannot wait for samples");
  events_.poller().watch(stop_, kStopTag);
  thread_ = wire::start_quiet_thread("prof-sampler", [this] {
    try {
      while (std::ranges::count(events_.poller().wait(std::chrono::seconds(1)), kStopTag) == 0) {
        const std::scoped_lock lock(mutex_);
        read();
      }
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
  });
}

CpuSampler::Batch CpuSampler::take() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  read();
  waiting_frames_ = 0;
  samples_taken_ += std::ssize(batch_.samples);
  if (const std::int64_t ns = reaped_cpu_ns() - cpu_ns_before_; std::exchange(cpu_ns_, ns) < ns)
    batch_.unsampled_percent = unsampled_percent(ns, samples_taken_, period_ns_);
  return std::exchange(batch_, {});
}

void CpuSampler::read() {
  events_.read([this](const Event& event) {
    std::visit([&](const auto& what) { apply(event, what); }, event.what);
  });
  const bool wants_fast_clock = picker_.wants_fast_clock();
  if (wants_fast_clock || uses_fast_clock_)
    events_.set_fast_period(static_cast<std::uint64_t>(picker_.draw_fast_period()));
  // A switch misses a child that is being made just then, and with it all of that one's own. So it
  // is repeated, ever more seldom.
  if (std::exchange(wanted_fast_clock_, wants_fast_clock) != wants_fast_clock)
    reads_since_switch_ = 0;
  if (std::has_single_bit(++reads_since_switch_))
    uses_fast_clock_ = events_.run_fast_clock(wants_fast_clock);
}

void CpuSampler::apply(const Event& event, const event::Sample& sample) {
  // The fast clock samples prof too.
  const bool is_fast = sample.period_ns < period_ns_;
  if (is_fast != uses_fast_clock_ || (is_fast && !programs_.contains(event.pid)) ||
      !picker_.pick(event.tid, sample.period_ns))
    return;
  if (waiting_frames_ > kMaxWaitingFrames) {
    ++batch_.lost;
    return;
  }
  Program& program = programs_[event.pid];
  batch_.samples.push_back(
      {.pid = static_cast<pid_t>(event.pid),
       .parent_pid = program.parent,
       .tid = event.tid,
       .monotonic_ns = event.monotonic_ns,
       .process_start_ns = program.start_ns != 0 ? program.start_ns : event.monotonic_ns,
       .process_name = program.name,
       .thread_name = program.threads[event.tid],
       .frames = program.code.unwind(static_cast<pid_t>(event.pid), sample)});
  waiting_frames_ += batch_.samples.back().frames.size();
}

void CpuSampler::apply(const Event& event, const event::Code& code) {
  programs_[event.pid].code.map(code, binaries_.find(event, code));
}

void CpuSampler::apply(const Event& event, const event::Name& name) {
  Program& program = programs_[event.pid];
  if (name.is_exec) {
    program.name = name.name;
    program.code = {};
    program.threads.clear();
  }
  program.threads[event.tid] = name.name;
}

void CpuSampler::apply(const Event& event, const event::Fork& fork) {
  picker_.note_start(event.tid);
  Program& parent = programs_[fork.parent_pid];
  const std::string name = parent.threads[fork.parent_tid];
  if (event.pid != fork.parent_pid) {
    programs_[event.pid] = {.parent = static_cast<pid_t>(fork.parent_pid),
                            .start_ns = event.monotonic_ns,
                            .name = parent.name,
                            .code = parent.code,
                            .threads = {}};
  }
  programs_[event.pid].threads[event.tid] = name;
}

void CpuSampler::apply(const Event& event, const event::Exit&) {
  picker_.note_exit(event.tid);
  Program& program = programs_[event.pid];
  program.threads.erase(event.tid);
  if (program.threads.empty()) programs_.erase(event.pid);
}

void CpuSampler::apply(const Event&, const event::Lost& lost) {
  batch_.lost += static_cast<std::int64_t>(lost.count);
}

}  // namespace prof::sampling
