// Drives PyTorch's real caching allocator, over stand_in/memory.c, with the shim attached. It
// prints the allocator's own figures as JSON: torch_allocator REQUESTS_BEFORE_ATTACHING
#include <c10/cuda/CUDACachingAllocator.h>

#if __has_include(<c10/cuda/PeerToPeerAccess.h>)
#include <c10/cuda/PeerToPeerAccess.h>
#endif

#include <iostream>
#include <random>

#include "memstats/torch/cuda_host.hpp"

namespace {

namespace caching = c10::cuda::CUDACachingAllocator;

constexpr int kRequests = 6000;
constexpr std::size_t kMiB = 1 << 20;

class Workload {
 public:
  // It holds more and more, and lets go of half when a request fails.
  void request() {
    const std::size_t largest[] = {kMiB, kMiB, 9 * kMiB, 30 * kMiB, 300 * kMiB};
    const std::size_t most = largest[below(std::size(largest))];
    const std::size_t bytes = 1 + below(most);
    const auto stream = reinterpret_cast<cudaStream_t>(below(4) == 0 ? 0xab00 : 0);
    try {
      held_.push_back(caching::raw_alloc_with_stream(bytes, stream));
    } catch (const c10::OutOfMemoryError&) {
      for (std::size_t count = held_.size() / 2; count > 0; --count) free_one();
    }
    if (below(10) < 8 && !held_.empty()) free_one();
    if (below(500) == 0) caching::emptyCache();
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }

  void free_one() {
    std::swap(held_[below(held_.size())], held_.back());
    caching::raw_delete(held_.back());
    held_.pop_back();
  }

  std::mt19937_64 random_{1};
  std::vector<void*> held_;
};

}  // namespace

int main(int, char** argv) {
  caching::init(1);
#if __has_include(<c10/cuda/PeerToPeerAccess.h>)
  c10::cuda::detail::init_p2p_access_cache(1);
#endif
  Workload workload;
  for (int count = std::stoi(argv[1]); count > 0; --count) workload.request();
  if (const char* reason = prof_torch_attach_cuda(prof::memstats::torch::cuda_host([] {}))) {
    std::cerr << reason << '\n';
    return 1;
  }
  caching::resetPeakStats(0);
  caching::resetAccumulatedStats(0);
  for (int count = 0; count < kRequests; ++count) workload.request();
  const auto stats = caching::getDeviceStats(0);
  std::cout << "{\"allocated_bytes\":" << stats.allocated_bytes[0].current
            << ",\"peak_allocated_bytes\":" << stats.allocated_bytes[0].peak
            << ",\"reserved_bytes\":" << stats.reserved_bytes[0].current
            << ",\"peak_reserved_bytes\":" << stats.reserved_bytes[0].peak
            << ",\"requested_bytes\":" << stats.requested_bytes[0].current
            << ",\"frees\":" << stats.allocation[0].freed << ",\"failure_count\":" << stats.num_ooms
            << "}\n";
}
