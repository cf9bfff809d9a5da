// Stands in for the shim: gives the mirror of PyTorch's CUDA allocator what standard input says.
//
//   settings EXPANDABLE MAX_SPLIT DIVISIONS
//   segment DEVICE ADDRESS BYTES STREAM POOL POOL SMALL EXPANDABLE
//   block ADDRESS BYTES REQUESTED AWAITS_FREE      of the last segment
//   list INSISTS                                   prints whether the listing was accepted
//   entry ACTION DEVICE ADDRESS BYTES STREAM POOL POOL
//   fork                                           a child makes the last entry again
//   exit                                           so does a handler, as the process exits
//   start                                          ends a pause
//   stacks                                         prints how many were asked for
#include <prof/prof.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <string>
#include <vector>

#include "memstats/torch/cuda_host.hpp"

namespace {

const prof_torch_cuda_host* host = nullptr;
prof_torch_cuda_entry entry{};
int stacks = 0;
bool repeats_at_exit = false;

void trace_entry() {
  int action = 0;
  std::cin >> action >> entry.device >> entry.address >> entry.bytes >> entry.stream >>
      entry.private_pool[0] >> entry.private_pool[1];
  entry.action = static_cast<prof_torch_cuda_action>(action);
  host->trace(&entry);
}

void repeat_in_child() {
  if (fork() == 0) {
    host->trace(&entry);
    _exit(0);
  }
  int status = 0;
  wait(&status);
  std::cout << status << '\n';
}

class Listing {
 public:
  void read_settings() {
    std::uint64_t divisions = 0;
    std::cin >> listing_.has_expandable_segments >> listing_.max_split_bytes >> divisions;
    std::ranges::fill(listing_.roundup_power2_divisions, divisions);
  }

  void read_segment() {
    prof_torch_cuda_segment& one = segments_.emplace_back();
    std::cin >> one.device >> one.address >> one.bytes >> one.stream >> one.private_pool[0] >>
        one.private_pool[1] >> one.is_small >> one.is_expandable;
    blocks_.emplace_back();
  }

  void read_block() {
    prof_torch_cuda_block& one = blocks_.back().emplace_back();
    std::cin >> one.address >> one.bytes >> one.requested_bytes >> one.awaits_free;
    segments_.back().blocks = blocks_.back().data();
    segments_.back().block_count = blocks_.back().size();
  }

  void send() {
    int insists = 0;
    std::cin >> insists;
    listing_.segments = segments_.data();
    listing_.segment_count = segments_.size();
    std::cout << host->list(&listing_, insists) << '\n';
    segments_.clear();
  }

 private:
  prof_torch_cuda_listing listing_{};
  std::vector<prof_torch_cuda_segment> segments_;
  std::deque<std::vector<prof_torch_cuda_block>> blocks_;
};

}  // namespace

int main() {
  // First, so that it runs after the destructors of whatever the mirror makes.
  if (std::atexit([] { repeats_at_exit ? host->trace(&entry) : void(); }) != 0) return 1;
  host = prof::memstats::torch::cuda_host([] { ++stacks; });
  Listing listing;
  for (std::string word; std::cin >> word;) {
    if (word == "settings") listing.read_settings();
    if (word == "segment") listing.read_segment();
    if (word == "block") listing.read_block();
    if (word == "list") listing.send();
    if (word == "entry") trace_entry();
    if (word == "fork") repeat_in_child();
    if (word == "exit") repeats_at_exit = true;
    if (word == "start") prof_resume();
    if (word == "stacks") std::cout << stacks << '\n';
  }
}
