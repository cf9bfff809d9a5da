// `prof mem blocks` and `prof mem log`.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <array>
#include <set>

#include "cli/json_rows.hpp"
#include "cli/mem/common.hpp"
#include "cli/mem/plots.hpp"
#include "collector/base/incident_kinds.hpp"

namespace prof::cli::mem {
namespace {

constexpr std::size_t kBlocksShown = 30;
constexpr std::size_t kSegmentsShown = 30;
constexpr std::size_t kEventsShown = 50;
constexpr std::array kMobilityNames{"unmarked", "movable", "exempt"};

std::optional<std::int64_t> last_failure(const Trace& trace, AllocatorId allocator) {
  std::optional<std::int64_t> sequence;
  trace.for_each_memory_incident(allocator, [&](const MemoryIncident& one) {
    if (one.kind == incident::kOutOfMemory) sequence = one.sequence + 1;
  });
  return sequence;
}

// Empty for "oom" and an allocator that had no failure.
std::optional<MemoryBlocks> blocks_at(const Context& context, AllocatorId allocator) {
  const Arguments& arguments = context.arguments;
  BlockOptions options{.filter = arguments.show,
                       .pool = arguments.pool.value_or(""),
                       .largest_first = arguments.largest_first,
                       .top = rows_to_show(arguments.top, context.json, kBlocksShown)};
  const std::string at = absl::AsciiStrToLower(arguments.at.value_or("end"));
  Trace trace = context.trace;
  if (at == "peak") {
    options.sequence = memory_peak(trace, allocator, 0).sequence;
  } else if (at == "oom") {
    options.sequence = last_failure(trace, allocator);
    if (!options.sequence) return std::nullopt;
  } else if (at != "end") {
    const std::int64_t time = parse_time(at);
    const TimeRange extent = trace.extent();
    if (time < extent.start_ns || time > extent.end_ns) {
      throw Error(fmt::format("{} is outside the trace, which runs from {} to {}", at,
                              format_duration(extent.start_ns), format_duration(extent.end_ns)));
    }
    trace = trace.window({.end_ns = time + 1});
  }
  return memory_blocks(trace, allocator, options);
}

void write_json(Output& out, const AllocatorInfo& allocator, const MemoryBlocks& report) {
  Json head = identify(allocator, "name");
  head.update({{"time_ns", report.time_ns},
               {"allocated_bytes", report.allocated_bytes},
               {"free_bytes", report.free_bytes},
               {"largest_free_bytes", report.largest_free_bytes},
               {"matches", report.matches},
               {"sites", Json::array()}});
  for (const Site& site : report.sites) head["sites"].push_back(to_json(site));
  std::string text = dump(head);
  text.back() = ',';
  out << text << R"("segments":)";
  JsonRows segments(out);
  for (const TracedSegment& segment : report.segments) {
    segments.add("address", segment.address).add("bytes", segment.bytes).add("pool", segment.pool);
    segments.add("stream", segment.stream).add("used_bytes", segment.used_bytes);
    segments.add("largest_free_bytes", segment.largest_free_bytes).end_row();
  }
  segments.finish();
  out << R"(,"blocks":)";
  JsonRows rows(out);
  for (const TracedBlock& block : report.blocks) {
    rows.add("address", block.address).add("bytes", block.bytes).add("free", block.is_free);
    rows.add("pool", block.pool).add("stream", block.stream);
    if (!block.is_free) {
      rows.add("requested_bytes", block.requested_bytes).add("alloc_ns", block.alloc_ns);
      rows.add_id("span", block.span)
          .add("scope", report.sites[block.site].scope())
          .add("site", block.site);
      (block.tag.empty() ? rows.add("tag", nullptr) : rows.add("tag", block.tag))
          .add("mobility", kMobilityNames.at(block.mobility));
    }
    rows.end_row();
  }
  rows.finish();
  out << "}";
}

void print_blocks(const Context& context, const MemoryBlocks& report) {
  Output& out = context.out;
  if (report.matches == 0) {
    out << (context.arguments.at ? "No blocks match.\n"
                                 : "No blocks match at the end; try --at peak.\n");
    return;
  }
  plot_segments(out, report, rows_to_show(context.arguments.top, false, kSegmentsShown));
  out << "\n";
  const bool has_pools = std::ranges::any_of(
      report.blocks, [](const TracedBlock& block) { return !block.pool.empty(); });
  const bool has_streams = std::ranges::any_of(report.blocks, &TracedBlock::stream);
  TextTable table(out, {{"Address"},
                        {"Bytes"},
                        {"State", Style::Text},
                        {"Pool", Style::Text, 2, !has_pools},
                        {"Stream", Style::Number, 3, !has_streams},
                        {"Since", Style::Number, 1},
                        {"Made in", Style::Text}});
  for (const TracedBlock& block : report.blocks) {
    std::vector<std::string> cells{hex(block.address),
                                   format_size(block.bytes),
                                   "free",
                                   block.pool,
                                   block.stream != 0 ? hex(block.stream) : "",
                                   "",
                                   ""};
    if (!block.is_free) {
      cells[2] = block.mobility != PROF_UNMARKED ? kMobilityNames.at(block.mobility) : "used";
      cells[5] = format_duration(block.alloc_ns);
      cells[6] =
          Site{report.sites[block.site].path, block.tag, report.sites[block.site].stack}.label();
    }
    table.add(std::move(cells));
  }
  table.finish();
  print_remainder(out, report.blocks.size(), report.matches, "blocks",
                  "see --top, --show and --sort");
}

struct Enough {};

// Calls visit(allocator, event) for the first `top`. Returns whether there are more.
template <class Visit>
bool for_each_event(const Context& context, std::size_t top, Visit visit) {
  std::map<AllocatorId, const AllocatorInfo*> wanted;
  std::set<std::string> names;
  for (const AllocatorInfo& allocator : context.allocators) {
    wanted[allocator.id] = &allocator;
    names.insert(allocator.name);
  }
  try {
    context.trace.for_each_memory_event(
        {.name = names.size() == 1 ? std::optional(*names.begin()) : std::nullopt},
        [&](const MemoryEvent& event) {
          const auto found = wanted.find(event.allocator);
          if (found == wanted.end()) return;
          if (top-- == 0) throw Enough();
          visit(*found->second, event);
        });
  } catch (const Enough&) {
    return true;
  }
  return false;
}

}  // namespace

void blocks(const Context& context) {
  const Titles titles(context.trace);
  Sections sections(context.out);
  std::size_t count = 0;
  constexpr std::string_view kOpening = R"({"allocators":[)";
  for (const AllocatorInfo& allocator : to_report(context)) {
    const std::optional<MemoryBlocks> report = blocks_at(context, allocator.id);
    if (!report) continue;
    if (context.json) {
      context.out << (count == 0 ? kOpening : ",") << "\n";
      write_json(context.out, allocator, *report);
    } else {
      sections.begin(fmt::format(
          "{} at {}: {} allocated, {} free, the largest free block {}", titles.of(allocator),
          format_duration(report->time_ns), format_size(report->allocated_bytes),
          format_size(report->free_bytes), format_size(report->largest_free_bytes)));
      print_blocks(context, *report);
    }
    ++count;
  }
  if (count == 0 && !context.allocators.empty())
    throw Error("--at oom needs a request that failed, and none did");
  if (context.json) context.out << (count == 0 ? kOpening : "") << "]}\n";
}

void log(const Context& context) {
  const std::size_t top = rows_to_show(context.arguments.top, context.json, kEventsShown);
  if (context.json) {
    context.out << R"({"events":)";
    JsonRows rows(context.out);
    for_each_event(context, top, [&](const AllocatorInfo& allocator, const MemoryEvent& event) {
      rows.add("allocator", allocator.name)
          .add_id("process", event.process)
          .add("place", allocator.place);
      rows.add("sequence", event.sequence)
          .add("time_ns", event.time_ns)
          .add("type", to_string(event.type));
      rows.add("address", event.address).add("bytes", event.bytes).add("label", event.label);
      rows.add_id("track", event.track).add_id("span", event.span);
      rows.add("allocated_bytes", event.allocated_bytes)
          .add("reserved_bytes", event.reserved_bytes)
          .end_row();
    });
    rows.finish();
    context.out << "}\n";
    return;
  }
  if (context.allocators.empty()) return;
  const Titles titles(context.trace);
  TextTable table(context.out, {{"Allocator", Style::Text, 0, context.allocators.size() == 1},
                                {"No.", Style::Number, 2},
                                {"Time"},
                                {"Event", Style::Text},
                                {"Address", Style::Number, 3},
                                {"Bytes"},
                                {"Allocated"},
                                {"Reserved"},
                                {"Label", Style::Text, 1}});
  const bool has_more =
      for_each_event(context, top, [&](const AllocatorInfo& allocator, const MemoryEvent& event) {
        table.add({titles.of(allocator), format_count(event.sequence),
                   format_duration(event.time_ns), std::string(to_string(event.type)),
                   event.type != MemoryEventType::Failure ? hex(event.address) : "",
                   format_size(event.bytes), format_size(event.allocated_bytes),
                   format_size(event.reserved_bytes), std::string(event.label)});
      });
  table.finish();
  if (has_more) context.out << "... and more (see --top and --range)\n";
}

}  // namespace prof::cli::mem
