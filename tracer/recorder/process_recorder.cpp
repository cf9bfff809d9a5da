#include "tracer/recorder/process_recorder.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "tracer/recorder/guest.hpp"

namespace {
std::uint32_t own_switches = 0;
}  // namespace

const std::uint32_t* prof_detail_switches = &own_switches;

namespace prof::recorder {
namespace {

using wire::Reader;

__thread volatile bool is_locking __attribute__((tls_model("initial-exec")));

// The limit on file sizes covers a memfd too, and passing it would kill the program.
std::optional<unsigned> halvings_within_file_size_limit() {
  rlimit limit{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  for (unsigned halvings = 0; halvings <= wire::kMaxHalvings; ++halvings) {
    if (wire::Pool(nullptr, halvings).bytes() <= limit.rlim_cur) return halvings;
  }
  return std::nullopt;
}

}  // namespace

constinit ProcessRecorder process;

class ProcessRecorder::Lock {
 public:
  explicit Lock(ProcessRecorder& recorder) : mutex_(recorder.mutex_) {
    is_locking = true;
    pthread_mutex_lock(&mutex_);
  }
  ~Lock() {
    pthread_mutex_unlock(&mutex_);
    is_locking = false;
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  Guest guest_;
  pthread_mutex_t& mutex_;
};

bool ProcessRecorder::is_locked_by_this_thread() { return is_locking; }

void ProcessRecorder::start() {
  const Guest guest;
  invitation_ = read_invitation();
  hello_is_due_ = invitation_.has_value();
  is_recording();
}

void ProcessRecorder::leave_parent() {
  const Guest guest;
  mutex_ = PTHREAD_MUTEX_INITIALIZER;
  hello_is_due_ = wanted_by(Reader::Run) != 0;
  wanted_by(Reader::Profiler) = 0;
  readers_ = 0;
  last_request_ = 0;
  steps_ = 0;
  publish_switches();
  if (pool_) munmap(pool_.memory(), pool_.bytes());
  pool_ = {};
  for (std::atomic<std::uint32_t>& count : heap_events_) count = 0;
  name_generation_.fetch_add(1);
  epoch_.fetch_add(1);
}

void ProcessRecorder::say_hello() {
  const Lock lock(*this);
  if (!hello_is_due_ || !invitation_) return;
  const Invitation& invitation = *invitation_;
  wire::Hello hello{};
  hello.first_token = next_first_token();
  if (!has_chosen_) is_paused_ = is_run_paused(invitation);
  hello.is_paused = is_paused_ ? 1 : 0;
  hello.has_chosen = has_chosen_ ? 1 : 0;
  hello.error = EPROTO;
  int descriptor = -1;
  if (invitation.version == wire::kVersion) {
    descriptor = create_pool(invitation.clock);
    hello.error = descriptor < 0 ? errno : 0;
    hello.halvings = pool_.halvings();
  }
  const std::optional<pid_t> collector = send_hello(invitation, hello, descriptor);
  if (descriptor >= 0) close(descriptor);
  collector_pid_ = collector.value_or(0);
  wanted_by(Reader::Run) = invitation.switches;
  set_attached(Reader::Run, collector && descriptor >= 0);
  hello_is_due_.store(false, std::memory_order_release);
  publish_switches();
}

int ProcessRecorder::create_pool(wire::ClockKind clock) {
  const std::optional<unsigned> halvings = halvings_within_file_size_limit();
  if (!halvings) {
    errno = EFBIG;
    return -1;
  }
  const int descriptor = memfd_create("prof-pool", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0) return -1;
  const std::size_t bytes = wire::Pool(nullptr, *halvings).bytes();
  void* memory = MAP_FAILED;
  if (ftruncate(descriptor, static_cast<off_t>(bytes)) == 0 &&
      fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  }
  if (memory == MAP_FAILED) {
    close(descriptor);
    return -1;
  }
  madvise(memory, bytes, MADV_DONTDUMP);
  pool_ = wire::Pool(memory, *halvings);
  clock_ = clock;
  static_names_.publish(pool_);
  return descriptor;
}

void ProcessRecorder::set_attached(Reader reader, bool is_attached) {
  if (is_attached) {
    readers_.fetch_or(wire::bit_of(reader));
  } else {
    readers_.fetch_and(static_cast<std::uint8_t>(~wire::bit_of(reader)));
    wanted_by(reader) = 0;
  }
}

std::uint32_t ProcessRecorder::publish_switches() {
  const std::uint32_t wanted = wanted_by(Reader::Run) | wanted_by(Reader::Profiler);
  skips_details_ = wanted != 0 && (wanted & PROF_DETAIL_DETAILS) == 0;
  const std::uint32_t switches =
      (is_paused_ ? wanted_by(Reader::Profiler) : wanted) | (is_mirrored_ ? PROF_DETAIL_MIRROR : 0);
  const std::uint32_t* place = &own_switches;
  __atomic_store_n(&own_switches, switches | (hello_is_due_ ? PROF_DETAIL_STALE : 0),
                   __ATOMIC_RELAXED);
  if ((readers() & wire::bit_of(Reader::Run)) != 0) {
    wire::PoolHeader& header = pool_.header();
    header.switches = switches;
    // That may have wiped out the mark of a request that has just come.
    if (header.request != last_request_) header.switches |= PROF_DETAIL_STALE;
    place = reinterpret_cast<const std::uint32_t*>(&header.switches);
  }
  __atomic_store_n(&prof_detail_switches, place, __ATOMIC_RELEASE);
  return switches;
}

std::uint32_t ProcessRecorder::refresh() {
  is_recording();
  const Lock lock(*this);
  if ((readers() & wire::bit_of(Reader::Run)) != 0) {
    const std::uint64_t request = pool_.header().request;
    if (std::exchange(last_request_, request) != request && wire::Request::is_valid(request)) {
      has_chosen_ = false;
      is_paused_ = wire::Request::is_to_pause(request);
      was_resumed_ = !is_paused_;
      epoch_.fetch_add(1);
    }
  }
  return publish_switches();
}

void ProcessRecorder::set_profiler_switches(std::uint32_t switches) {
  const Lock lock(*this);
  wanted_by(Reader::Profiler) = switches;
  epoch_.fetch_add(1);
  publish_switches();
}

void ProcessRecorder::set_mirrored(bool on) {
  const Lock lock(*this);
  is_mirrored_ = on;
  publish_switches();
}

bool ProcessRecorder::takes_step_from(StepSource source) {
  const StepSource before = step_source_.load(std::memory_order_relaxed);
  if (before == StepSource::Program) return source == before;
  step_source_.store(source, std::memory_order_relaxed);
  // In a loop that ends with both, the framework has just ended this very step.
  return before == StepSource::None || source == StepSource::Framework;
}

void ProcessRecorder::forget_step_source() {
  if ((readers() & wire::bit_of(Reader::Run)) == 0) step_source_ = StepSource::None;
}

std::uint64_t ProcessRecorder::count_step() {
  const std::uint64_t step = steps_.fetch_add(1, std::memory_order_relaxed);
  if (step == 0 && is_recording()) pool_.header().has_stepped = 1;
  return step;
}

std::optional<bool> ProcessRecorder::switch_after(std::uint64_t steps) const {
  if (!invitation_ || invitation_->end_step == 0) return std::nullopt;
  const std::uint64_t first = invitation_->first_step;
  const std::uint64_t end = invitation_->end_step;
  // Until its first step a process follows the others, wherever they are.
  if (steps != 1 && steps != first && steps != end) return std::nullopt;
  return first <= steps && steps < end;
}

bool ProcessRecorder::choose(bool on) {
  refresh();
  const Lock lock(*this);
  has_chosen_ = true;
  if (is_paused_ != on) return false;
  is_paused_ = !on;
  epoch_.fetch_add(1);
  publish_switches();
  return true;
}

std::uint32_t ProcessRecorder::register_site(std::uint32_t* site, std::string_view name,
                                             std::uint32_t kind) {
  if (!static_names_.fits(name, pool_)) return 0;
  const Lock lock(*this);
  if (const std::uint32_t record = __atomic_load_n(site, __ATOMIC_RELAXED); record != 0) {
    return wire::payload_of(record);
  }
  if (!static_names_.fits(name, pool_)) return 0;
  const std::uint32_t number = static_names_.add(name, kind, pool_);
  __atomic_store_n(site, static_cast<std::uint32_t>(wire::make_word(wire::Tag::Begin, number, 0)),
                   __ATOMIC_RELEASE);
  return number;
}

int ProcessRecorder::attach_profiler(wire::ClockKind clock, wire::Attachment& attachment) {
  is_recording();
  const Lock lock(*this);
  constexpr std::uint8_t kBit = wire::bit_of(Reader::Profiler);
  if ((readers() & kBit) != 0) return EBUSY;
  if (!pool_) {
    const int descriptor = create_pool(clock);
    if (descriptor < 0) return errno;
    close(descriptor);
  }

  // From here on no chunk is reused before this reader has seen it. What was finished earlier is
  // not part of the recording, and may be in reuse already.
  set_attached(Reader::Profiler, true);
  for (std::uint32_t chunk = 0; chunk < pool_.chunk_count(); ++chunk) {
    std::atomic<std::uint8_t>& holders = pool_.header().holders[chunk];
    std::uint8_t seen = holders.load();
    while ((seen & (wire::kWriter | kBit)) == kBit &&
           !holders.compare_exchange_weak(seen, static_cast<std::uint8_t>(seen & ~kBit))) {
    }
  }
  name_generation_.fetch_add(1);
  epoch_.fetch_add(1);
  const std::uint64_t start_ticks = wire::read_ticks(clock_);
  attachment = {.pool = pool_,
                .clock = clock_,
                .first_token = next_first_token(),
                .start_ticks = start_ticks,
                .steps = steps_};
  return 0;
}

void ProcessRecorder::detach(Reader reader) {
  const Lock lock(*this);
  set_attached(reader, false);
  publish_switches();
  if (pool_) pool_.announce_release(INT32_MAX);
}

void ProcessRecorder::notice_if_collector_left() {
  if ((readers() & wire::bit_of(Reader::Run)) != 0 &&
      pool_.state_of(Reader::Run).detached.load() == wire::kDetached) {
    detach(Reader::Run);
  }
}

void ProcessRecorder::notice_if_collector_died() {
  if ((readers() & wire::bit_of(Reader::Run)) != 0 && collector_pid_ > 0 &&
      kill(collector_pid_, 0) != 0 && errno == ESRCH) {
    detach(Reader::Run);
  }
}

}  // namespace prof::recorder
