#include "collector/process/process_sampler.hpp"

#include <algorithm>
#include <cmath>

#include "collector/process/command_line.hpp"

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
  sampled_at_ = time;
  if (time - counted_until_ >= kShortestRateNs) record_rates(time);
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
    process_.command = name_with_file(arguments, pid);
    process_.rank = read_rank(pid);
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
void ProcessSampler::record_rates(std::int64_t time) {
  const std::int64_t start = std::exchange(counted_until_, time);
  const auto per_second = [&](std::int64_t total, std::int64_t& counted) {
    return static_cast<double>(total - std::exchange(counted, total)) * 1e9 /
           static_cast<double>(time - start);
  };
  record(kCpu, start, std::round(per_second(process_.cpu_ns, counted_cpu_ns_) / 1e7));
  record(kRead, start, std::round(per_second(process_.read_bytes, counted_io_.read_bytes)));
  record(kWritten, start,
         std::round(per_second(process_.written_bytes, counted_io_.written_bytes)));
}

void ProcessSampler::finish(std::int64_t time) {
  if (!last_stat_) return;
  if (sampled_at_ > counted_until_) record_rates(sampled_at_);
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
