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
    trace::MemoryWindow window(view_, source.id);
    AllocatorInfo info = source;
    info.events = info.failures = info.anomalies = 0;
    tree::MemoryBuilder memory(store_, std::move(info));
    store::LiveMemory before = window.log.live_at(window.first);
    std::vector<MemoryRow> rows = before.take_blocks();
    for (const auto& [address, segment] : before.segments().by_address()) rows.push_back(segment);
    for (MemoryRow& row : rows) row = translated(row);
    memory.replace_all(std::max<std::int64_t>(view_.window().start_ns, 0), std::move(rows));

    // Failures and overlaps are found again. The other incidents leave no event.
    std::int64_t position = window.first;
    const auto copy_until = [&](std::int64_t last) {
      window.log.for_each_batch(position, last, [&](std::span<const MemoryRow> batch) {
        for (const MemoryRow& row : batch) apply(memory, translated(row));
        meter_.add(batch.size());
      });
      position = std::max(position, last);
    };
    window.log.for_each_incident(view_.window(), [&](const store::StoredIncident& incident) {
      copy_until(std::min(incident.sequence, window.last));
      memory.restate(incident.kind, translated(incident.about), incident.args);
    });
    copy_until(window.last);
    memory.writer().flush();
  }

 private:
  static void apply(tree::MemoryBuilder& memory, MemoryRow row) {
    if (row.op == MemoryOp::Allocate) return memory.allocate(row);
    if (row.op == MemoryOp::Free) return memory.free(row.time, row.address, row.origin);
    if (row.op == MemoryOp::Failure) return memory.fail(row);
    if (row.op == MemoryOp::Own) {
      memory.tag(row);
      return memory.mark(row);
    }
    if (row.op == MemoryOp::Reserve || row.op == MemoryOp::Release)
      memory.resize_by(row, row.op == MemoryOp::Reserve);
  }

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
                                     node.line, translated(node.module)});
      }};
  // Without its tag, which the builder adds again.
  store::SiteTranslator<SiteId> scope_of_{
      view_.reader(), [this](SiteId parent, const store::SiteNode& node) {
        if (node.is_scope()) return store_.sites().child(parent, renamed_(node.name));
        return store_.sites().with_stack(parent, stack_of_(node.stack));
      }};
};

}  // namespace

void copy_memory(const trace::View& view, store::StoreWriter& store,
                 const std::function<store::NameId(store::NameId)>& renamed,
                 trace::ProgressMeter& meter) {
  MemoryCut cut(view, store, renamed, meter);
  for (const AllocatorInfo& allocator : view.reader().allocators()) cut.copy(allocator);
}

}  // namespace prof::exporters
