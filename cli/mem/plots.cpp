#include "cli/mem/plots.hpp"

#include <fmt/format.h>

#include <cmath>

#include "cli/mem/common.hpp"
#include "collector/base/text.hpp"

namespace prof::cli::mem {
namespace {

constexpr std::size_t kAxisWidth = 11;

std::size_t cells_across(const Output& out, std::size_t margin) {
  constexpr std::size_t kFewest = 16;
  constexpr std::size_t kMost = 64;
  const std::size_t width = out.width().value_or(SIZE_MAX);
  return std::clamp(width - std::min(width, margin), kFewest, kMost);
}

// Anything at all gets one.
std::size_t scaled(std::uint64_t value, std::uint64_t highest, std::size_t length) {
  if (value == 0) return 0;
  const double exact =
      static_cast<double>(value) / static_cast<double>(highest) * static_cast<double>(length);
  return std::clamp<std::size_t>(static_cast<std::size_t>(std::lround(exact)), 1, length);
}

}  // namespace

void plot_timeline(Output& out, const Trace& trace, AllocatorId allocator) {
  constexpr std::size_t kHeight = 8;
  const TimeRange extent = trace.extent();
  const std::vector<MemoryLevel> levels =
      memory_timeline(trace, allocator, cells_across(out, kAxisWidth + 2));
  const std::uint64_t highest =
      std::ranges::max(levels, {}, &MemoryLevel::reserved_bytes).reserved_bytes;
  if (highest == 0 || extent.start_ns == extent.end_ns) return;
  out << "\n";
  for (std::size_t row = kHeight; row > 0; --row) {
    const bool has_mark = row % (kHeight / 2) == 0;
    std::string line = fmt::format(
        "{:>{}}", has_mark ? format_size(highest / (kHeight / row)) + " |" : "|", kAxisWidth);
    for (const MemoryLevel& level : levels) {
      const bool is_reserved = scaled(level.reserved_bytes, highest, kHeight) >= row;
      line += scaled(level.allocated_bytes, highest, kHeight) >= row ? '#'
              : is_reserved                                          ? '.'
                                                                     : ' ';
    }
    out << line.erase(line.find_last_not_of(' ') + 1) << "\n";
  }
  const std::string start = format_duration(extent.start_ns);
  out << fmt::format("{:>{}}{}\n", "+", kAxisWidth, std::string(levels.size(), '-'));
  out << fmt::format("{:{}}{}{:>{}}\n", "", kAxisWidth, start, format_duration(extent.end_ns),
                     levels.size() - std::min(levels.size(), start.size()));
  out << fmt::format("{:{}}# allocated  . reserved\n", "", kAxisWidth);
}

void plot_histogram(Output& out, const std::vector<prof_pool_report>& pools) {
  constexpr std::size_t kLongestBar = 20;
  std::map<std::size_t, std::pair<std::uint64_t, std::uint64_t>> counts;
  std::uint64_t highest = 0;
  for (const prof_pool_report& pool : pools) {
    for (std::size_t bucket = 0; bucket < std::size(pool.used.histogram); ++bucket) {
      if (pool.used.histogram[bucket] + pool.free.histogram[bucket] == 0) continue;
      auto& [used, free] = counts[bucket];
      highest = std::max(
          {highest, used += pool.used.histogram[bucket], free += pool.free.histogram[bucket]});
    }
  }
  TextTable table(
      out, {{"Blocks up to"}, {"Used"}, {"", Style::Text, 1}, {"Free"}, {"", Style::Text, 2}});
  for (const auto& [bucket, count] : counts) {
    table.add({format_size(std::uint64_t{1} << bucket), count_text(count.first),
               std::string(scaled(count.first, highest, kLongestBar), '#'),
               count_text(count.second),
               std::string(scaled(count.second, highest, kLongestBar), '.')});
  }
  table.finish();
}

void plot_segments(Output& out, const MemoryBlocks& report, std::size_t most_segments) {
  const std::span segments =
      std::span(report.segments).first(std::min(most_segments, report.segments.size()));
  if (segments.empty()) return;
  constexpr std::size_t kWidestPool = 12;
  std::size_t pool_width = 0;
  for (const TracedSegment& segment : segments)
    pool_width =
        std::max(pool_width, std::min(display_width(printable(segment.pool)), kWidestPool));
  out << "\n";
  print_paragraph(out, fmt::format("Segments, {} to a character: # used, . free, + some of each",
                                   format_size(report.cell_bytes)));
  const std::size_t address_width =
      hex(std::ranges::max(segments, {}, &TracedSegment::address).address).size();
  for (const TracedSegment& segment : segments) {
    std::string head = fmt::format("{:>{}} {:>9} {:{}} ", hex(segment.address), address_width,
                                   format_size(segment.bytes),
                                   shortened(printable(segment.pool), kWidestPool), pool_width);
    const std::size_t margin = display_width(head);
    const std::size_t across = cells_across(out, margin);
    for (std::size_t cell = 0; cell < segment.cells.size(); ++cell) {
      if (cell % across == 0) out << std::exchange(head, fmt::format("\n{:{}}", "", margin));
      const float used = segment.cells[cell];
      out << (used == 0 ? "." : used == 1 ? "#" : "+");
    }
    out << "\n";
  }
  print_remainder(out, segments.size(), report.segments.size(), "segments", "--top 0 shows all");
}

}  // namespace prof::cli::mem
