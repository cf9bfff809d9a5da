#include "tests/viewer/known_trace.hpp"

#include <QCoreApplication>
#include <QDeadlineTimer>

#include "collector/base/loss_causes.hpp"
#include "collector/store/artifacts.hpp"

namespace prof::test {

KnownTrace::KnownTrace() {
  constexpr const char* kKernel = "void ops::gemm<float>(int)";
  tree::TraceBuilder& trace = builder();
  const ProcessId process{1};
  tree::TrackBuilder& thread = trace.add_track({.process = process, .name = "main"});
  tree::TrackBuilder& other = trace.add_track({.process = process, .name = "loader"});
  tree::TrackBuilder& steps = add_track(TrackKind::Step);
  tree::StreamBuilder& stream =
      trace.add_stream({.process = process, .kind = TrackKind::Stream, .name = "stream 7"});
  tree::MemoryBuilder& pool = trace.add_allocator({.process = process, .name = "pool"});
  pool.reserve({.address = 0x1000, .bytes = 1000});
  std::uint64_t token = 0;
  const auto begin = [&](tree::TrackBuilder& track, const char* name, std::int64_t time,
                         Kind kind = Kind::Scope) {
    track.begin(trace.intern(name, kind), time, ++token);
    return track.args_of(token);
  };
  begin(other, kMarkupName, 100 * kMs);
  other.end_innermost(300 * kMs);
  other.begin(trace.intern(tree::kStallName, Kind::Overhead), 350 * kMs, ++token,
              store::Row::kStall);
  other.end_innermost(360 * kMs);
  begin(other, "forever", 500 * kMs);
  for (std::int64_t step = 0; step < 10; ++step) {
    const auto at = [=](std::int64_t ms) { return (100 * step + ms) * kMs; };
    begin(steps, "step", at(0), Kind::Step)
        ->set({.key = R"("step":)", .value = std::to_string(step)});
    steps.end_innermost(at(100));
    begin(thread, "forward", at(10));
    if (step == 3)
      pool.allocate({.time = at(15),
                     .address = 0x1000 + 500,
                     .bytes = 10,
                     .origin = trace.origin_on(thread)});
    begin(thread, "matmul", at(20), Kind::Operator)
        ->set({.key = R"("shapes":)", .value = "[[8,64],[64,32]]"});
    pool.allocate(
        {.time = at(21), .address = 0x1000, .bytes = 100, .origin = trace.origin_on(thread)});
    begin(thread, "launch", at(25), Kind::Runtime);
    stream.add_span({.start = at(70),
                     .end = at(90),
                     .name = trace.intern(kKernel, Kind::Kernel),
                     .bits = store::Row::kOnDevice},
                    thread.mark_as_launch(), R"("grid":[4,2,1])");
    thread.end_innermost(at(35));
    thread.end_innermost(at(step == 7 ? 55 : 40));
    thread.end_innermost(at(60));
    pool.free(at(71), 0x1000, trace.origin_on(thread));
  }
  const KernelGroupInfo fused{
      .process = process, .device = "cuda:0", .name = "fused", .kernels = {kKernel}};
  const KernelGroupId group = store::put_group(trace.store(), fused);
  store::describe_group(trace.store(), group, fused);
  store::put_artifact(trace.store(), {.group = group, .kind = ArtifactKind::Source}, "a <b> c");
  store::put_artifact(trace.store(),
                      {.group = group, .kind = ArtifactKind::Ptx, .failure = "no registers"},
                      "the log");
  pool.fail({.time = 995 * kMs, .bytes = 800});
  trace.lose(process, cause::kBufferFull, 12, 400 * kMs);
  close(1000 * kMs);
}

SpanRecord KnownTrace::span(const std::string& name, int index) const {
  const Trace trace = Trace::open(path());
  SpanRecord found;
  while (index-- >= 0)
    found = find_next(trace, {name}, {found.start_ns, found.id}).value_or(SpanRecord{});
  return found;
}

bool wait_until(const std::function<bool()>& condition) {
  for (const QDeadlineTimer deadline(30'000); !deadline.hasExpired();) {
    QCoreApplication::processEvents();
    QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

bool wait_for_answers(viewer::Session& session) {
  return wait_until([&] { return !session.workers().oldest(); });
}

}  // namespace prof::test
