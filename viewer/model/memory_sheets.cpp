#include <fmt/format.h>

#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/sheets.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kSitesShown = 20;
constexpr std::size_t kScopesShown = 200;

void add_site(Sheet& sheet, const Site& site, SpanId span) {
  sheet.begin("Made in");
  for (std::size_t index = 0; index < std::min(site.path.size(), kScopesShown); ++index) {
    sheet.add({}, shown(site.path[site.path.size() - 1 - index], 200),
              index == 0 && span != SpanId{} ? Link(span) : Link());
  }
  add_stack(sheet, site.stack);
}

}  // namespace

Sheet block_sheet(const Trace& trace, const Document::Allocator& allocator, const BlockLife& life) {
  const TracedBlock& block = life.block;
  Sheet sheet{.title = shown("A block of " + format_size(block.bytes))};
  sheet.add("Allocator", allocator.title);
  sheet.add("Owner", shown(life.site.owner()));
  if (block.address != UINT64_MAX) sheet.add("Address", shown(phrases::hex(block.address)));
  if (allocator.info.sample_bytes != 0)
    sheet.add("Sampled", "It stands for others too, so its size is an estimate");
  if (block.requested_bytes != block.bytes)
    sheet.add("Requested", shown(format_size(block.requested_bytes)));
  sheet.add("Tag", shown(block.tag));
  sheet.add("Allocated", shown(exact_time(block.alloc_ns)), TimeLink{block.alloc_ns});
  if (life.free_ns) {
    sheet.add("Freed", shown(exact_time(*life.free_ns)), TimeLink{*life.free_ns});
    if (const std::optional<SpanRecord> span = find_span(trace, life.freed_in))
      sheet.add("Freed in", shown(span->name, 200), span->id);
    sheet.add("Lived", shown(format_duration(*life.free_ns - block.alloc_ns)));
  } else {
    sheet.add("Freed", "never");
  }
  add_site(sheet, life.site, block.span);
  return sheet;
}

Sheet failure_sheet(const Document::Allocator& allocator, const MemoryFailure& failure) {
  Sheet sheet{.title = allocator.title + " ran out of memory"};
  sheet.add("At", shown(exact_time(failure.time_ns)),
            FailureLink{allocator.info.id, failure.time_ns});
  if (failure.site.is_located()) {
    sheet.add("In", shown(failure.site.label()),
              failure.span != SpanId{} ? Link(failure.span) : Link());
  }
  for (const phrases::Fact& fact : phrases::facts_of(allocator.info, failure))
    sheet.add(shown(fact.label), shown(fact.text));
  sheet.begin("What would have worked");
  for (const Remedy& remedy : failure.remedies) {
    if (!remedy.advice.empty()) sheet.add({}, shown("\u2022 " + remedy.advice));
  }
  sheet.add({}, shown(phrases::attempts_of(failure)));
  sheet.add({}, shown(phrases::last_resort_for(failure)));
  sheet.begin(failure.verdict == Verdict::Capacity ? "Held by" : "To blame");
  for (std::size_t index = 0; index < std::min(failure.blamed.size(), kSitesShown); ++index) {
    const Blamed& one = failure.blamed[index];
    sheet.add(
        shown(format_size(one.bytes)),
        shown(fmt::format(
            "{} in {}{}", count_of(static_cast<std::int64_t>(one.count), "block"), one.site.label(),
            one.bytes_per_step ? fmt::format(", {} a step", phrases::rate_text(*one.bytes_per_step))
                               : "")),
        one.addresses.empty()
            ? Link()
            : BlockLink{allocator.info.id, failure.sequence, one.addresses.front()});
  }
  if (failure.blamed.size() > kSitesShown) sheet.add({}, "\u2026");
  return sheet;
}

}  // namespace prof::viewer
