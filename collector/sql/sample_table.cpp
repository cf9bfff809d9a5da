#include "collector/sql/sample_table.hpp"

#include "collector/sql/list_table.hpp"
#include "collector/store/samples.hpp"
#include "collector/trace/event_scan.hpp"

namespace prof::sql {
namespace {

class SampleCursor : public Cursor {
 public:
  explicit SampleCursor(const trace::View& view) : view_(view) {}

  void start(const Filter& filter) override {
    scan_ = std::make_unique<store::SampleScan>(view_.reader(),
                                                trace::intersect(filter.range, view_.window()));
  }
  bool next() override { return scan_ && scan_->next(); }
  Value value(std::size_t column) override {
    const store::SampleRow& sample = scan_->row();
    switch (column) {
      case 0:
        return id_value(sample.track);
      case 1:
        return sample.time;
      case 2:
        return id_value(span_around(sample));
      default:
        return id_value(sample.stack);
    }
  }
  [[nodiscard]] std::int64_t row_id() const override { return scan_->position(); }

 private:
  // Joined on reading, since a sample and the scopes around it come by different ways.
  [[nodiscard]] SpanId span_around(const store::SampleRow& sample) const {
    SpanId innermost{};
    // Lanes come in order of depth.
    for (trace::EventScan scan(view_, LaneKind::Span,
                               {.range = {sample.time, sample.time + 1}, .track = sample.track});
         scan.next();) {
      innermost = scan.event().id();
    }
    return innermost;
  }

  const trace::View& view_;
  std::unique_ptr<store::SampleScan> scan_;
};

}  // namespace

Table sample_table(const Trace& trace) {
  return {.name = "sample",
          .columns = {{"track", kInteger},
                      {"time_ns", kInteger, Index::Time},
                      {"span", kInteger},
                      {"stack", kInteger}},
          .rows = trace.view().reader().state().samples,
          .open = [&trace] { return std::make_unique<SampleCursor>(trace.view()); }};
}

}  // namespace prof::sql
