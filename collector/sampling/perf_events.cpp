#include "collector/sampling/perf_events.hpp"

#include <absl/strings/ascii.h>
#include <asm/perf_regs.h>
#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <prof/error.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

#include "tracer/wire/clock.hpp"

namespace prof::sampling {
namespace {

// A user may lock 512 KiB for each processor, and more as far as RLIMIT_MEMLOCK goes.
constexpr std::size_t kSmallestRing = 128 << 10;
constexpr std::size_t kUsualRing = 512 << 10;
constexpr std::size_t kLargestRing = 2 << 20;
constexpr std::size_t kAllRings = 32 << 20;
// A record is under 64 KiB. The kernel copies only as much as the stack has.
constexpr std::size_t kLargestStack = 63 << 10;
constexpr std::size_t kSamplesInRing = 16;

#if defined(__x86_64__)
constexpr std::uint64_t kRegisters =
    1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP;
#else
constexpr std::uint64_t kRegisters = 1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_LR |
                                     1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC;
#endif

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }
int processors() { return static_cast<int>(std::max(sysconf(_SC_NPROCESSORS_CONF), 1L)); }

// Takes a number off the front.
template <class Number>
Number take(std::string_view& bytes) {
  Number number{};
  const std::size_t size = std::min(sizeof number, bytes.size());
  std::memcpy(&number, bytes.data(), size);
  bytes.remove_prefix(size);
  return number;
}

event::Sample parse_sample(std::string_view rest, bool is_in_kernel) {
  event::Sample sample{.period_ns = take<std::int64_t>(rest),
                       .is_in_kernel = is_in_kernel,
                       .registers = {},
                       .stack = {},
                       .room = 0};
  if (take<std::uint64_t>(rest) != PERF_SAMPLE_REGS_ABI_64) return sample;
  // In the order of their bits.
  sample.registers.fp = take<std::uint64_t>(rest);
#if defined(__aarch64__)
  sample.registers.link = take<std::uint64_t>(rest);
#endif
  sample.registers.sp = take<std::uint64_t>(rest);
  sample.registers.pc = take<std::uint64_t>(rest);
  sample.room = take<std::uint64_t>(rest);
  sample.stack = rest.substr(0, sample.room);
  rest.remove_prefix(sample.stack.size());
  sample.stack = sample.stack.substr(0, take<std::uint64_t>(rest));
  return sample;
}

Event parse(std::string_view rest) {
  constexpr std::size_t kIdBytes = 16;
  const auto header = take<perf_event_header>(rest);
  const bool is_sample = header.type == PERF_RECORD_SAMPLE;
  // A sample starts with these, and the others end with them.
  std::string_view id =
      is_sample ? rest : rest.substr(rest.size() - std::min(rest.size(), kIdBytes));
  Event event{take<std::uint32_t>(id), take<std::uint32_t>(id), take<std::int64_t>(id)};
  const auto text = [&] { return rest.substr(0, rest.find('\0')); };
  if (is_sample) {
    event.what =
        parse_sample(id, (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL);
  } else if (header.type == PERF_RECORD_MMAP2) {
    const auto words = take<std::array<std::uint64_t, 8>>(rest);
    event.what = event::Code{words[1], words[2], words[3], words[5], text()};
  } else if (header.type == PERF_RECORD_COMM) {
    event.pid = take<std::uint32_t>(rest);
    event.tid = take<std::uint32_t>(rest);
    event.what = event::Name{text(), (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
  } else if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
    const auto [pid, parent_pid, tid, parent_tid] = take<std::array<std::uint32_t, 4>>(rest);
    event.pid = pid;
    event.tid = tid;
    event.what = event::Exit{};
    if (header.type == PERF_RECORD_FORK) event.what = event::Fork{parent_pid, parent_tid};
  } else if (header.type == PERF_RECORD_LOST) {
    event.what = event::Lost{take<std::array<std::uint64_t, 2>>(rest)[1]};
  }
  return event;
}

Descriptor open_event(perf_event_attr& attributes, int processor) {
  return Descriptor(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, 0, processor, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::string explain(int error) {
  std::string level = read_file("/proc/sys/kernel/perf_event_paranoid").value_or("");
  absl::StripAsciiWhitespace(&level);
  if (error == EACCES && std::strtol(level.c_str(), nullptr, 10) > 2)
    return "perf_event is denied here, since kernel.perf_event_paranoid is " + level;
  if (error == ENOMEM) return "perf_event has no locked memory left for its buffers";
  return fmt::format("perf_event is denied here ({})", describe_errno(error));
}

}  // namespace

PerfEvents::PerfEvents(std::int64_t period_ns, std::int64_t fast_period_ns)
    : ring_bytes_(std::clamp(std::bit_floor(kAllRings / static_cast<std::size_t>(processors())),
                             kUsualRing, kLargestRing)) {
  bool with_kernel = true;
  for (int error = open_all(period_ns, fast_period_ns, true); error != 0;
       error = open_all(period_ns, fast_period_ns, with_kernel)) {
    if (error == ENOMEM && ring_bytes_ > kSmallestRing) {
      ring_bytes_ /= 2;
    } else if (error == ENOMEM || !std::exchange(with_kernel, false)) {
      throw Error(explain(error));
    }
  }
}

int PerfEvents::open_all(std::int64_t period_ns, std::int64_t fast_period_ns, bool with_kernel) {
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  // It needs no hardware counter, which virtual machines lack.
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.config = PERF_COUNT_SW_CPU_CLOCK;
  wanted.sample_period = static_cast<std::uint64_t>(period_ns);
  wanted.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  wanted.sample_regs_user = kRegisters;
  wanted.sample_stack_user =
      static_cast<std::uint32_t>(std::min(kLargestStack, ring_bytes_ / kSamplesInRing));
  wanted.disabled = wanted.inherit = wanted.enable_on_exec = 1;
  wanted.exclude_kernel = !with_kernel;
  wanted.exclude_hv = 1;
  wanted.mmap = wanted.mmap2 = wanted.comm = wanted.comm_exec = wanted.task = 1;
  wanted.sample_id_all = wanted.use_clockid = wanted.watermark = 1;
  wanted.clockid = CLOCK_MONOTONIC;
  wanted.wakeup_watermark = static_cast<std::uint32_t>(ring_bytes_ / 4);

  perf_event_attr fast = wanted;
  fast.sample_period = static_cast<std::uint64_t>(fast_period_ns);
  fast.enable_on_exec = fast.mmap = fast.mmap2 = fast.comm = fast.comm_exec = fast.task = 0;

  // At a switch, the kernel may trade events between a parent and a child that inherited them all.
  // Ours would then end with some child, and take no new period. This one is not inherited.
  perf_event_attr anchor{};
  anchor.size = sizeof anchor;
  anchor.type = PERF_TYPE_SOFTWARE;
  anchor.config = PERF_COUNT_SW_DUMMY;
  anchor.disabled = anchor.exclude_kernel = anchor.exclude_hv = 1;
  anchor_ = open_event(anchor, -1);

  rings_.clear();
  fast_rings_.clear();
  for (int processor = 0; processor < processors(); ++processor) {
    Descriptor event = open_event(wanted, processor);
    if (!event && errno == ENODEV) continue;  // It is offline.
    if (!event) return errno;
    rings_.push_back({std::move(event), nullptr});
    if (const int error = map(rings_.back()); error != 0) return error;
    fast_rings_.push_back({open_event(fast, processor), nullptr});
  }
  return rings_.empty() ? ENODEV : 0;
}

int PerfEvents::map(Ring& ring) {
  if (ring.memory) return 0;
  const std::size_t bytes = page_bytes() + ring_bytes_;
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring.event.get(), 0);
  if (memory == MAP_FAILED) return errno == EPERM ? ENOMEM : errno;
  ring.memory = {memory, [bytes](void* mapped) { munmap(mapped, bytes); }};
  poller_.watch(ring.event);
  return 0;
}

bool PerfEvents::run_fast_clock(bool on) {
  if (on && std::ranges::any_of(fast_rings_, [this](Ring& ring) { return map(ring) != 0; }))
    fast_rings_.clear();
  for (const Ring& ring : fast_rings_)
    ioctl(ring.event.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  return on && !fast_rings_.empty();
}

void PerfEvents::set_fast_period(std::uint64_t ns) const {
  for (const Ring& ring : fast_rings_) ioctl(ring.event.get(), PERF_EVENT_IOC_PERIOD, &ns);
}

std::string_view PerfEvents::record_at(const Ring& ring, std::uint64_t position) {
  const std::string_view all(static_cast<const char*>(ring.memory.get()) + page_bytes(),
                             ring_bytes_);
  const std::string_view rest = all.substr(position % ring_bytes_);
  std::string_view header = rest;
  const std::size_t size =
      std::max<std::size_t>(take<perf_event_header>(header).size, sizeof(perf_event_header));
  if (size <= rest.size()) return rest.substr(0, size);
  return wrapped_.assign(rest).append(all.substr(0, size - rest.size()));
}

// Later records wait. One of them may depend on a record that reaches a ring already looked at.
void PerfEvents::read(const std::function<void(const Event&)>& visit) {
  struct Found {
    std::int64_t time;
    const Ring* ring;
    std::uint64_t position;
  };
  const auto control_of = [](const Ring& ring) {
    return static_cast<perf_event_mmap_page*>(ring.memory.get());
  };
  const std::int64_t now = wire::monotonic_ns();
  std::vector<Found> found;
  const auto look_at = [&](Ring& ring, bool is_fast) {
    if (!ring.memory) return;
    for (const std::uint64_t head = __atomic_load_n(&control_of(ring)->data_head, __ATOMIC_ACQUIRE);
         ring.tail < head;) {
      const std::string_view record = record_at(ring, ring.tail);
      const Event event = parse(record);
      const std::int64_t time = event.monotonic_ns;
      // In a time namespace the kernel's clock is not ours.
      constexpr std::int64_t kSecond = 1'000'000'000;
      if (time > now && time - now < kSecond) break;
      // Few of the fast clock's samples are kept, so its losses count only as unsampled time.
      if (!is_fast || std::holds_alternative<event::Sample>(event.what))
        found.push_back({time, &ring, ring.tail});
      ring.tail += record.size();
    }
  };
  for (Ring& ring : rings_) look_at(ring, false);
  for (Ring& ring : fast_rings_) look_at(ring, true);
  std::ranges::stable_sort(found, {}, &Found::time);
  for (const Found& one : found) visit(parse(record_at(*one.ring, one.position)));
  const auto release = [&](const Ring& ring) {
    if (ring.memory) __atomic_store_n(&control_of(ring)->data_tail, ring.tail, __ATOMIC_RELEASE);
  };
  std::ranges::for_each(rings_, release);
  std::ranges::for_each(fast_rings_, release);
}

}  // namespace prof::sampling
