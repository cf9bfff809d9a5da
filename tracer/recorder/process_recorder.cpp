#include "tracer/recorder/process_recorder.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "tracer/recorder/guest.hpp"

std::uint8_t prof_detail_levels = 0;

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
  is_paused_ = invitation_ && invitation_->starts_paused;
  is_recording();
}

void ProcessRecorder::leave_parent() {
  const Guest guest;
  mutex_ = PTHREAD_MUTEX_INITIALIZER;
  if (pool_) munmap(pool_.memory(), pool_.bytes());
  pool_ = {};
  readers_ = 0;
  for (std::atomic<std::uint32_t>& count : heap_events_) count = 0;
  const std::uint8_t levels = levels_[static_cast<std::size_t>(Reader::Run)];
  levels_ = {levels, 0};
  hello_is_due_ = levels != 0;
  name_generation_.fetch_add(1);
  epoch_.fetch_add(1);
  publish_levels();
}

void ProcessRecorder::say_hello() {
  const Lock lock(*this);
  if (!hello_is_due_ || !invitation_) return;
  const Invitation& invitation = *invitation_;
  wire::Hello hello{};
  hello.first_token = next_first_token();
  hello.is_paused = is_paused_ ? 1 : 0;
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
  set_levels(Reader::Run, collector && descriptor >= 0 ? invitation.level + 1 : 0);
  hello_is_due_.store(false, std::memory_order_release);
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

void ProcessRecorder::set_levels(Reader reader, unsigned levels) {
  levels_[static_cast<std::size_t>(reader)] = static_cast<std::uint8_t>(levels);
  if (levels != 0) {
    readers_.fetch_or(wire::bit_of(reader));
  } else {
    readers_.fetch_and(static_cast<std::uint8_t>(~wire::bit_of(reader)));
  }
  publish_levels();
}

void ProcessRecorder::publish_levels() const {
  const std::uint8_t levels =
      is_paused_ ? levels_[static_cast<std::size_t>(Reader::Profiler)] : std::ranges::max(levels_);
  __atomic_store_n(&prof_detail_levels, levels, __ATOMIC_RELAXED);
}

bool ProcessRecorder::set_paused(bool paused) {
  const Lock lock(*this);
  if (!invitation_ || !invitation_->starts_paused || paused == is_paused_) return false;
  is_paused_ = paused;
  epoch_.fetch_add(1);
  publish_levels();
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

int ProcessRecorder::attach_profiler(prof_level level, wire::ClockKind clock,
                                     wire::Attachment& attachment) {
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
  readers_.fetch_or(kBit);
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
                .start_ticks = start_ticks};
  set_levels(Reader::Profiler, level + 1);
  return 0;
}

void ProcessRecorder::detach(Reader reader) {
  const Lock lock(*this);
  set_levels(reader, 0);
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
