#include "cli/mem/look_alikes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

namespace prof::cli::mem {
namespace {

std::string describe_call(const Frame& frame) {
  return frame.offset != 0 ? fmt::format("{} at {:#x}", frame.label(), frame.offset)
                           : frame.label();
}

}  // namespace

std::vector<std::string> tell_apart(std::span<const Site* const> sites) {
  std::map<std::pair<std::string, std::string>, std::vector<std::size_t>> by_text;
  for (std::size_t row = 0; row < sites.size(); ++row) {
    if (!sites[row]->stack.empty() && !sites[row]->stack.front().module.empty())
      by_text[{sites[row]->label(), sites[row]->callers()}].push_back(row);
  }
  std::vector<std::string> texts(sites.size());
  const auto stack_of = [&](std::size_t row) -> const auto& { return sites[row]->stack; };
  for (auto& [text, rows] : by_text) {
    // In this order, the stacks that are most like one are next to it.
    std::ranges::sort(rows, {}, stack_of);
    for (std::size_t place = 0; place < rows.size(); ++place) {
      const std::vector<Frame>& stack = stack_of(rows[place]);
      std::set<std::vector<Frame>::const_iterator> differing;
      for (const std::size_t other : {place - 1, place + 1}) {
        if (other < rows.size())
          differing.insert(std::ranges::mismatch(stack, stack_of(rows[other])).in1);
      }
      differing.erase(stack.end());
      std::vector<std::string> calls;
      calls.reserve(differing.size());
      for (const auto frame : differing) calls.push_back(describe_call(*frame));
      texts[rows[place]] = fmt::format("{}", fmt::join(calls, " < "));
    }
  }
  return texts;
}

}  // namespace prof::cli::mem
