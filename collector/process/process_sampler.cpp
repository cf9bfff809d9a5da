#include "collector/process/process_sampler.hpp"

#include <algorithm>
#include <cmath>

#include "collector/process/command_line.hpp"
#include "collector/process/ranks.hpp"

namespace prof::process {
namespace {

constexpr const char* kCpu = "process.cpu_percent";
constexpr const char* kResident = "process.resident_bytes";
constexpr const char* kRead = "process.read_bytes_per_s";
constexpr const char* kWritten = "process.written_bytes_per_s";

// The kernel adds up the CPU time of a running thread only at its ticks, some milliseconds apart.
constexpr std::int64_t kShortestRateNs = 25'000'000;

}  // namespace

void ProcessSampler::sample(const Stat& stat, std::int64_t time) {
  const auto pid = static_cast<pid_t>(process_.pid);
  if (!last_stat_ || last_stat_->short_name != stat.short_name ||
      last_stat_->stack_address != stat.stack_address) {
    identify(stat);
  }
  if (const std::optional<std::int64_t> cpu_ns = read_cpu_ns(pid))
    process_.cpu_ns = *cpu_ns - cpu_ns_before_;
  add_up_io(stat);
  if (const std::optional<Memory> memory = read_memory(pid)) {
    process_.peak_resident_bytes =
        std::max(process_.peak_resident_bytes, memory->peak_resident_bytes);
    record(kResident, time, static_cast<double>(memory->resident_bytes));
  }
  last_stat_ = stat;
  latest_ = {
      .time = time, .cpu_ns = process_.cpu_ns, .io = {process_.read_bytes, process_.written_bytes}};
  // One interval is held back, so that a short last one can be joined to it.
  if (time - held_.time < kShortestRateNs) return;
  record_rates(held_);
  held_ = latest_;
}

void ProcessSampler::skip_the_past() {
  const auto pid = static_cast<pid_t>(process_.pid);
  cpu_ns_before_ = read_cpu_ns(pid).value_or(0);
  last_io_ = read_io_with_reaped_children(pid).value_or(Io{});
  last_main_thread_io_ = read_io_of_main_thread(pid).value_or(Io{});
}

void ProcessSampler::tell_name(const std::string& name) {
  has_told_its_name_ = true;
  if (name != process_.name) process_.command = process_.name = name;
}

void ProcessSampler::identify(const Stat& stat) {
  const auto pid = static_cast<pid_t>(process_.pid);
  const std::vector<std::string> arguments = read_arguments(pid);
  if (!arguments.empty()) {
    std::string name = program_name(arguments);
    // Between fork and exec a process has its parent's memory.
    if (name != process_.name) process_.peak_resident_bytes = 0;
    has_told_its_name_ = has_told_its_name_ && name == process_.name;
    process_.name = std::move(name);
    const std::vector<std::string> environment = read_environment(pid);
    process_.command = name_with_file(arguments, environment, pid);
    note_rank(builder_, process_, environment);
    return;
  }
  // It is exiting, and only its short name is left.
  const bool renamed =
      last_stat_ ? last_stat_->short_name != stat.short_name : process_.name.empty();
  if (renamed && !has_told_its_name_ && !process_.name.starts_with(stat.short_name)) {
    process_.command = process_.name = stat.short_name;
    process_.peak_resident_bytes = 0;
  }
}

// The kernel adds a reaped child's I/O to its parent's. Across that, only the main thread's own
// figure can be trusted.
void ProcessSampler::add_up_io(const Stat& stat) {
  const auto pid = static_cast<pid_t>(process_.pid);
  const std::optional<Io> all = read_io_with_reaped_children(pid);
  const std::optional<Io> main_thread = read_io_of_main_thread(pid);
  if (!all || !main_thread) return;
  const std::uint64_t reaped_after = read_stat(pid).value_or(stat).reaped_faults;
  const bool has_reaped = reaped_after != (last_stat_ ? last_stat_->reaped_faults : 0);
  const Io& now = has_reaped ? *main_thread : *all;
  const Io& before = has_reaped ? last_main_thread_io_ : last_io_;
  process_.read_bytes += std::max<std::int64_t>(now.read_bytes - before.read_bytes, 0);
  process_.written_bytes += std::max<std::int64_t>(now.written_bytes - before.written_bytes, 0);
  last_io_ = *all;
  last_main_thread_io_ = *main_thread;
}

// A rate is recorded at the start of the time that it covers, since viewers draw a value forwards.
void ProcessSampler::record_rates(const Totals& until) {
  if (until.time <= counted_.time) return;
  const Totals from = std::exchange(counted_, until);
  const auto per_second = [&](std::int64_t amount) {
    return static_cast<double>(amount) * 1e9 / static_cast<double>(until.time - from.time);
  };
  record(kCpu, from.time, std::round(per_second(until.cpu_ns - from.cpu_ns) / 1e7));
  record(kRead, from.time, std::round(per_second(until.io.read_bytes - from.io.read_bytes)));
  record(kWritten, from.time,
         std::round(per_second(until.io.written_bytes - from.io.written_bytes)));
}

void ProcessSampler::finish(std::int64_t time) {
  if (!last_stat_) return;
  flush();
  for (const char* counter : {kCpu, kResident, kRead, kWritten}) record(counter, time, 0);
}

void ProcessSampler::record(const char* counter, std::int64_t time, double value) {
  builder_.sample(process_.id, builder_.intern(counter), time, value);
}

void SystemCpuMeter::report(tree::TraceBuilder& builder) const {
  const SystemCpu now = read_system_cpu();
  if (now.total <= at_start_.total || now.busy < at_start_.busy) return;
  builder.set_property("system_cpu_percent", std::to_string(100 * (now.busy - at_start_.busy) /
                                                            (now.total - at_start_.total)));
}

}  // namespace prof::process
