#include "viewer/model/document.hpp"

#include <fmt/format.h>
#include <prof/stacks.hpp>

#include <algorithm>
#include <deque>

#include "collector/base/incident_kinds.hpp"
#include "collector/base/loss_causes.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kMostFailures = 1000;  // for each allocator

// The first, and the latest. Of several at one time, only the last can be asked about.
void add_failures(const Trace& trace, const Document::Allocator& allocator,
                  std::vector<Mark>& marks) {
  std::deque<Mark> failures;
  trace.for_each_memory_incident(allocator.info.id, [&](const MemoryIncident& one) {
    if (one.kind != incident::kOutOfMemory) return;
    if (!failures.empty() && failures.back().time_ns == one.time_ns) failures.pop_back();
    failures.push_back(
        {.type = Mark::Type::Failure,
         .time_ns = one.time_ns,
         .text = allocator.title + shown(" ran out of memory for " + format_size(one.bytes)),
         .allocator = one.allocator});
    if (failures.size() > kMostFailures) failures.erase(failures.begin() + 1);
  });
  marks.insert(marks.end(), failures.begin(), failures.end());
}

std::vector<Document::Allocator> read_allocators(const Trace& trace) {
  const phrases::Titles titles(trace);
  std::vector<std::tuple<bool, bool, std::uint64_t, const AllocatorInfo*>> order;
  for (const AllocatorInfo& info : trace.allocators()) {
    if (info.events == 0) continue;
    order.emplace_back(info.failures == 0, info.is_driver,
                       ~memory_timeline(trace, info.id, 1).front().allocated_bytes, &info);
  }
  std::ranges::sort(order);
  std::vector<Document::Allocator> allocators;
  allocators.reserve(order.size());
  for (const auto& [is_sound, is_driver, size, info] : order)
    allocators.push_back({*info, shown(titles.of(*info))});
  return allocators;
}

}  // namespace

const Document::Allocator* Document::find(AllocatorId id) const {
  const auto found =
      std::ranges::find(allocators, id, [](const Allocator& one) { return one.info.id; });
  return found != allocators.end() ? &*found : nullptr;
}

QString Document::title_of(TrackId track) const {
  for (const Section& section : outline.sections) {
    for (const Group& group : section.groups) {
      if (group.is_plot() || group.rows.front().track != track) continue;
      return outline.sections.size() > 1 ? group.title + " in " + section.title : group.title;
    }
  }
  return {};
}

DocumentPtr read_document(const std::filesystem::path& path, const Progress& progress) {
  auto document = std::make_shared<Document>();
  document->traces = Trace::open_for_threads(path, 1 + Document::kWorkers, progress);
  const Trace& trace = document->traces.front();
  document->path = path;
  document->extent = trace.extent();
  TraceInfo info = trace.info();
  document->identity = info.properties["start_unix_ns"];
  document->is_complete = info.complete;
  document->has_spans = info.spans > info.stalls;
  document->has_samples = count_samples(trace) > 0;
  document->caveats = phrases::caveats_of(trace);
  document->outline = read_outline(trace);
  document->allocators = read_allocators(trace);
  document->is_about_memory =
      info.memory_events / 100 > info.spans ||
      (!document->allocators.empty() && document->allocators.front().info.failures > 0);
  for (const Loss& loss : trace.losses()) {
    document->marks.push_back(
        {.type = Mark::Type::Loss,
         .time_ns = loss.time_ns,
         .text = shown(fmt::format("{} lost: {}", count_of(loss.count, "event"),
                                   cause::explain(loss.cause)))});
  }
  for (const Document::Allocator& allocator : document->allocators) {
    if (allocator.info.failures > 0) add_failures(trace, allocator, document->marks);
  }
  for (Mark& mark : document->marks)
    mark.time_ns = std::clamp(mark.time_ns, document->extent.start_ns, document->extent.end_ns);
  std::ranges::stable_sort(document->marks, {}, &Mark::time_ns);
  return document;
}

}  // namespace prof::viewer
