#include <fmt/format.h>

#include <algorithm>

#include "cli/mem/commands.hpp"
#include "collector/base/units.hpp"

namespace prof::cli::mem {

std::vector<AllocatorInfo> to_report(const Context& context) {
  constexpr std::size_t kMostInText = 16;
  if (context.json || context.allocators.size() <= kMostInText) return context.allocators;
  std::vector<std::pair<std::uint64_t, const AllocatorInfo*>> by_peak;
  by_peak.reserve(context.allocators.size());
  for (const AllocatorInfo& allocator : context.allocators)
    by_peak.emplace_back(~memory_timeline(context.trace, allocator.id, 1).at(0).reserved_bytes,
                         &allocator);
  std::ranges::sort(by_peak);
  std::vector<AllocatorInfo> chosen(kMostInText);
  for (std::size_t index = 0; index < kMostInText; ++index) chosen[index] = *by_peak[index].second;
  print_message(fmt::format("these are the {} largest of {} allocators; see --allocator and --json",
                            kMostInText, format_count(std::ssize(by_peak))));
  return chosen;
}

}  // namespace prof::cli::mem
