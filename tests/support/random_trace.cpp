#include "tests/support/random_trace.hpp"

#include <fmt/format.h>

#include <map>

#include "collector/store/new_trace.hpp"

namespace prof::test {
namespace {

std::vector<PlainSpan> with_self_times(std::vector<PlainSpan> spans) {
  std::map<SpanId, std::int64_t> in_children;
  for (const PlainSpan& span : spans) in_children[span.parent] += span.end - span.start;
  for (PlainSpan& span : spans) span.self = span.end - span.start - in_children[span.id];
  return spans;
}

}  // namespace

TestTrace::TestTrace() {
  store::NewTrace(path(), false, false).keep();
  builder_ = std::make_unique<tree::TraceBuilder>(path(), path(), store::WriteMode::Live);
  process_ = builder_->add_process({.pid = 7, .name = "test", .command = "test"}).id;
}

tree::TrackBuilder& TestTrace::add_track(TrackKind kind) {
  return builder().add_track({.process = process_, .kind = kind, .name = "track"});
}

Trace TestTrace::close(std::int64_t time) {
  builder().close(time);
  builder_.reset();
  return Trace::open(path());
}

RandomTrace::RandomTrace(unsigned seed) : random_(seed) {
  for (int thread = 0; thread < 3; ++thread) threads_.push_back({.track = &add_track()});
}

void RandomTrace::add_events(int count) {
  for (int event = 0; event < count; ++event) {
    now_ += pick(2) == 0 ? 0 : pick(pick(500) == 0 ? 1'000'000 : 200);
    Thread& thread = threads_[static_cast<std::size_t>(pick(4) == 0 ? pick(3) : 0)];
    if (pick(8) < std::ssize(thread.open) * 2 + 1 && !thread.open.empty()) {
      PlainSpan& span = spans_[thread.open.back()];
      span.end = now_;
      span.finished = true;
      thread.track->end(store::number(span.id), now_);
      thread.open.pop_back();
      continue;
    }
    PlainSpan span{.id = SpanId{spans_.size() + 1},
                   .parent = thread.open.empty() ? SpanId{} : spans_[thread.open.back()].id,
                   .track = thread.track->track().id,
                   .name = fmt::format("name {}", pick(50) == 0 ? pick(600) : pick(4)),
                   .start = now_,
                   .depth = static_cast<std::uint32_t>(thread.open.size()),
                   .finished = false};
    thread.track->begin(builder().intern(span.name), now_, store::number(span.id));
    if (pick(4) == 0) {
      const std::string serial = std::to_string(spans_.size());
      thread.track->args_of(store::number(span.id))->set({.key = R"("serial":)", .value = serial});
      span.args = fmt::format(R"({{"serial":{}}})", serial);
    }
    if (pick(20) == 0) thread.track->instant(builder().intern("mark"), now_, "");
    if (pick(20) == 0)
      thread.track->counter(builder().intern("level"), now_, static_cast<double>(pick(100)) / 4);
    thread.open.push_back(spans_.size());
    spans_.push_back(span);
  }
}

// Half of the edges fall exactly on the start or the end of a span.
TimeRange RandomTrace::pick_range() {
  const auto edge = [this] {
    const PlainSpan& span = spans_[static_cast<std::size_t>(pick(std::ssize(spans_)))];
    if (pick(2) == 0) return pick(now_);
    return pick(2) == 0 ? span.start : span.end;
  };
  const std::int64_t first = edge();
  const std::int64_t second = pick(2) == 0 ? edge() : first + pick(3000);
  return {.start_ns = std::min(first, second),
          .end_ns = std::max(first, second) + (first == second ? 1 : 0)};
}

std::vector<PlainSpan> RandomTrace::expected() const {
  std::vector<PlainSpan> spans = spans_;
  for (PlainSpan& span : spans) span.end = span.finished ? span.end : now_;
  return with_self_times(spans);
}

Trace random_device_trace(TestTrace& test) {
  tree::TraceBuilder& builder = test.builder();
  tree::TrackBuilder& thread = test.add_track();
  Device device{.process = ProcessId{1}, .type = "test"};
  builder.put_device(device);
  const Track stream{.process = ProcessId{1}, .kind = TrackKind::Stream, .device = device.id};
  const std::array streams{&builder.add_stream(stream), &builder.add_stream(stream)};
  std::mt19937_64 random(2);
  const auto pick = [&](std::int64_t below) {
    return static_cast<std::int64_t>(random() >> 1) % below;
  };
  std::vector<std::pair<store::Row, tree::StreamBuilder::Launch>> work;
  std::int64_t now = 0;
  for (std::uint64_t token = 1, depth = 0; token < 30'000; ++token) {
    if (pick(4) < static_cast<std::int64_t>(depth)) {
      thread.end_innermost(now += pick(9));
      --depth;
    } else if (pick(2) == 0) {
      thread.begin(builder.intern(std::to_string(pick(3))), now += pick(9), token);
      ++depth;
    } else {
      thread.begin(builder.intern("launch", Kind::Runtime), now += pick(9), token);
      const tree::StreamBuilder::Launch launch = thread.mark_as_launch();
      thread.end_innermost(now += 5);
      for (std::int64_t count = pick(3); count > 0; --count) {
        const std::int64_t start = now + pick(300);
        const store::NameId name = pick(3) == 0 ? builder.intern("copy", Kind::Memcpy)
                                                : builder.intern("kernel", Kind::Kernel);
        work.emplace_back(store::Row{.start = start,
                                     .end = start + pick(20),
                                     .name = name,
                                     .bits = store::Row::kOnDevice},
                          pick(20) == 0 ? std::nullopt : launch);
      }
    }
  }
  for (std::size_t first = 0; first + 100 < work.size(); first += 100)
    std::shuffle(&work[first], &work[first + 100], random);
  for (const auto& [row, launch] : work) streams[random() % 2]->add_span(row, launch, "");
  return test.close(now + 400);
}

std::vector<PlainSpan> clipped(const std::vector<PlainSpan>& spans, TimeRange range) {
  std::vector<PlainSpan> kept;
  for (PlainSpan span : spans) {
    if (span.start >= range.end_ns || (span.end <= range.start_ns && span.start < range.start_ns))
      continue;
    span.start = std::max(span.start, range.start_ns);
    span.end = std::min(span.end, range.end_ns);
    kept.push_back(span);
  }
  return with_self_times(kept);
}

std::vector<std::string> canonical(const std::vector<PlainSpan>& spans) {
  std::map<SpanId, const PlainSpan*> by_id;
  for (const PlainSpan& span : spans) by_id[span.id] = &span;
  std::vector<std::string> lines;
  for (const PlainSpan& span : spans) {
    std::ostringstream line;
    line << store::number(span.track) << ": " << span;
    if (const auto parent = by_id.find(span.parent); parent != by_id.end())
      line << " in " << *parent->second;
    lines.push_back(line.str());
  }
  std::ranges::sort(lines);
  return lines;
}

}  // namespace prof::test
