#include "collector/export/memory_cut.hpp"

#include "collector/trace/memory_scan.hpp"
#include "collector/tree/memory_builder.hpp"

namespace prof::exporters {
namespace {

using store::MemoryOp;
using store::MemoryRow;
using store::SiteId;

class MemoryCut {
 public:
  MemoryCut(const trace::View& view, store::StoreWriter& store,
            const std::function<store::NameId(store::NameId)>& renamed, trace::ProgressMeter& meter)
      : view_(view), store_(store), renamed_(renamed), meter_(meter) {}

  void copy(const AllocatorInfo& source) {
    AllocatorInfo info = source;
    info.events = info.failures = info.anomalies = 0;
    tree::MemoryBuilder memory(store_, std::move(info));
    walk_memory_log(
        view_, source.id,
        [&](const MemoryRow& row) {
          memory.restate(translated(row));
          meter_.add();
        },
        [&](const store::StoredIncident& incident) {
          memory.restate(incident.kind, translated(incident.about), incident.args);
        });
    memory.writer().flush();
  }

  void copy_samples() {
    for (store::SampleScan scan(view_.reader(), view_.window()); scan.next();)
      store_.samples().add({scan.row().time, scan.row().track, stack_of_(scan.row().stack)});
  }

 private:
  store::LabelId translated(store::LabelId label) {
    return label != store::LabelId{} ? store::label_of(renamed_(store::name_of(label))) : label;
  }

  MemoryRow translated(MemoryRow row) {
    row.label = translated(row.label);
    row.origin.site = scope_of_(row.origin.site);
    return row;
  }

  const trace::View& view_;
  store::StoreWriter& store_;
  const std::function<store::NameId(store::NameId)>& renamed_;
  trace::ProgressMeter& meter_;
  store::FrameTranslator<store::FrameId> stack_of_{
      view_.reader(), [this](store::FrameId parent, const store::FrameNode& node) {
        return store_.sites().frame({parent, translated(node.function), translated(node.file),
                                     node.line, translated(node.module), node.offset,
                                     node.is_inlined});
      }};
  // Without its tag, which the builder adds again.
  store::SiteTranslator<SiteId> scope_of_{
      view_.reader(), [this](SiteId parent, const store::SiteNode& node) {
        if (node.is_scope()) return store_.sites().child(parent, renamed_(node.name));
        return store_.sites().with_stack(parent, stack_of_(node.stack));
      }};
};

}  // namespace

void walk_memory_log(const trace::View& view, AllocatorId allocator,
                     const std::function<void(const MemoryRow&)>& visit_row,
                     const std::function<void(const store::StoredIncident&)>& visit_incident) {
  trace::MemoryWindow window(view, allocator);
  store::LiveMemory before = window.log.live_at(window.first);
  std::vector<MemoryRow> live = before.take_blocks();
  for (const auto& [address, segment] : before.segments().by_address()) live.push_back(segment);
  std::ranges::sort(live, {}, [](const MemoryRow& row) {
    return std::pair(row.op != MemoryOp::Reserve, row.address);
  });
  for (MemoryRow& row : live) {
    row.time = std::max<std::int64_t>(view.window().start_ns, 0);
    row.flags |= MemoryRow::kListed;
    visit_row(row);
  }

  std::int64_t position = window.first;
  const auto walk_until = [&](std::int64_t last) {
    window.log.for_each_batch(position, last, [&](std::span<const MemoryRow> batch) {
      std::ranges::for_each(batch, std::cref(visit_row));
    });
    position = std::max(position, last);
  };
  window.log.for_each_incident(view.window(), [&](const store::StoredIncident& incident) {
    walk_until(std::min(incident.sequence, window.last));
    visit_incident(incident);
  });
  walk_until(window.last);
}

void copy_memory_and_samples(const trace::View& view, store::StoreWriter& store,
                             const std::function<store::NameId(store::NameId)>& renamed,
                             trace::ProgressMeter& meter) {
  MemoryCut cut(view, store, renamed, meter);
  for (const AllocatorInfo& allocator : view.reader().allocators()) cut.copy(allocator);
  cut.copy_samples();
}

}  // namespace prof::exporters
