// What the mirror of PyTorch's CUDA allocator adds to an allocation and its free, in ns.
#include <iostream>
#include <string>
#include <vector>

#include "memstats/torch/cuda_host.hpp"
#include "tests/benchmarks/timing.hpp"

namespace {

constexpr std::uint64_t kMiB = 1 << 20;
constexpr std::uint64_t kSegments = 250;
constexpr std::uint64_t kBlocksInSegment = 4;

double run(bool is_large, std::int64_t count) {
  const prof_torch_cuda_host& host = *prof::memstats::torch::cuda_host([] {});
  const prof_torch_cuda_listing listing{};
  host.list(&listing, 1);
  const auto trace = [&](prof_torch_cuda_action action, std::uint64_t address,
                         std::uint64_t bytes) {
    const prof_torch_cuda_entry entry{.action = action, .address = address, .bytes = bytes};
    host.trace(&entry);
  };
  const std::uint64_t segment_bytes = is_large ? 20 * kMiB : 2 * kMiB;
  const std::uint64_t block_bytes = segment_bytes / kBlocksInSegment;
  const std::uint64_t request = block_bytes - 100;
  const auto address_of = [&](std::uint64_t block) { return (kMiB << 20) + block * block_bytes; };
  for (std::uint64_t block = 0; block < kSegments * kBlocksInSegment; ++block) {
    if (block % kBlocksInSegment == 0)
      trace(PROF_TORCH_SEGMENT_ALLOC, address_of(block), segment_bytes);
    trace(PROF_TORCH_ALLOC, address_of(block), request);
  }
  std::uint64_t state = 1;
  return bench::ns_in_bursts(count, [&](std::int64_t) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const std::uint64_t address = address_of((state >> 32) * kSegments * kBlocksInSegment >> 32);
    trace(PROF_TORCH_FREE_REQUESTED, address, request);
    trace(PROF_TORCH_FREE_COMPLETED, address, request);
    trace(PROF_TORCH_ALLOC, address, request);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  std::cout << run(arguments.at(0) == "large", std::stoll(arguments.at(1))) << "\n";
} catch (const std::exception&) {
  std::cerr << "usage: bench-torch_cache small|large CALLS_IN_A_BURST\n";
  return 2;
}
