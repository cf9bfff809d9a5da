#pragma once

#include <optional>
#include <span>
#include <string>

#include "caching_allocator.hpp"
#include "mistakes.hpp"

namespace sample {

constexpr const char* kUsage =
    "[--cpu] [--oom fragmentation|leak|capacity] [--policy best_fit|size_classes|split_limit] "
    "[--capacity MIB] [--micro-batches N] [--profile FILE] [--metrics] [--nvtx] [STEPS [THREADS]]";

struct Options {
  bool on_host = false;
  Mistake mistake = Mistake::None;
  Policy policy = Policy::BestFit;
  long capacity_mib = 16;
  long micro_batches = 1;
  std::optional<std::string> profile;
  bool prints_metrics = false;
  bool mirrors_to_nvtx = false;
  long steps = 300;
  long threads = 2;
};

// Empty if they make no sense.
std::optional<Options> parse_options(std::span<char*> words);

}  // namespace sample
