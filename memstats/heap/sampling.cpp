#include "memstats/heap/sampling.hpp"

#include <pthread.h>

#include <cmath>
#include <mutex>

#include "memstats/heap/interposer.hpp"
#include "memstats/hooks/address_table.hpp"
#include "memstats/hooks/spin_lock.hpp"

namespace prof::heap {
namespace {

struct Sample {
  std::uint64_t address;
  bool is_used;
};

constinit std::uint64_t interval = 0;
constinit memstats::SpinLock lock;
constinit memstats::AddressTable<Sample> samples;

// Above 0 and up to 1.
double draw() {
  const std::uint64_t bits = memstats::hash_of(++this_thread.random);
  return static_cast<double>((bits >> 11) + 1) * 0x1p-53;
}

// Each byte is as likely as any other to be picked, whatever cycle the program has.
std::uint64_t draw_distance() {
  return static_cast<std::uint64_t>(-std::log(draw()) * static_cast<double>(interval)) + 1;
}

// One that is full stays so.
void count_in_filter(std::uint64_t address, int change) {
  std::atomic<std::uint8_t>& count = filter_of(address);
  if (count != UINT8_MAX) count = static_cast<std::uint8_t>(count + change);
}

}  // namespace

constinit SampleFilter sample_filter{};

void start_sampling(std::uint64_t mean_bytes) {
  interval = mean_bytes;
  // A child's heap starts empty. Another thread may have been changing the table, so it is left.
  pthread_atfork(nullptr, nullptr, [] {
    lock.unlock();
    samples = {};
    this_thread.random = this_thread.bytes_to_skip = this_thread.bytes_beyond = 0;
  });
}

std::uint64_t weigh_sample(std::uint64_t bytes) {
  if (bytes >= interval) return 1;
  std::uint64_t distance = this_thread.bytes_to_skip + this_thread.bytes_beyond;
  if (distance == 0) {
    this_thread.random = memstats::hash_of(prof_detail_cycles());
    distance = draw_distance();
  }
  const bool is_picked = bytes >= distance;
  distance = is_picked ? draw_distance() : distance - bytes;
  this_thread.bytes_to_skip = std::min(distance, interval);
  this_thread.bytes_beyond = distance - this_thread.bytes_to_skip;
  if (!is_picked) return 0;
  // One over its chance, rounded at random so that sums of bytes and of blocks have no bias.
  const double chance = -std::expm1(-static_cast<double>(bytes) / static_cast<double>(interval));
  return static_cast<std::uint64_t>(1 / chance + 1 - draw());
}

bool remember_sample(std::uint64_t address) {
  const std::scoped_lock held(lock);
  bool is_new = false;
  if (samples.find_or_add(address, is_new) == nullptr) return false;
  if (is_new) count_in_filter(address, 1);
  return true;
}

bool forget_sample(std::uint64_t address) {
  const std::scoped_lock held(lock);
  Sample* const sample = samples.find(address);
  if (sample == nullptr) return false;
  samples.erase(sample);
  count_in_filter(address, -1);
  return true;
}

}  // namespace prof::heap
