// What a source's translation does to the parts of a trace that commands show only indirectly.
#include <gtest/gtest.h>

#include "collector/merge/merged_store.hpp"
#include "collector/store/artifacts.hpp"
#include "collector/store/memory_reader.hpp"
#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

class Merged : public testing::Test {
 protected:
  // After another trace, so that none of its ids stay the same. It is then process 2.
  Trace merged(const Trace& trace) {
    TestTrace other;
    other.builder().sites().child({}, other.builder().intern("another site"));
    other.builder().add_allocator({.process = ProcessId{1}});
    store::put_group(other.builder().store(), {.process = ProcessId{1}, .name = "another group"});
    OutputFile file(own.folder / "merged.profdb", false);
    trace::ProgressMeter meter({}, 0);
    {
      merge::MergedStore store(file, 1 << 30, meter);
      store.add(random_device_trace(other), {});
      store.add(trace, clock);
      store.close();
    }
    file.publish();
    return Trace::open(file.path());
  }

  TestTrace own;
  const store::ClockMap clock{.offset_ns = 123'456'789, .drift = store::ClockMap::drift_of(-5e-4)};
};

TEST_F(Merged, ZoomSummariesLeadToTheSpansThatTheyStandFor) {
  constexpr std::int64_t kSpans = 17 * store::kChunkRows;
  tree::TrackBuilder& track = own.add_track();
  for (std::int64_t span = 0; span < kSpans; ++span) {
    track.begin(own.builder().intern("work " + std::to_string(span % 300)), 1000 * span, 1);
    track.end(1, 1000 * span + (span % 999 == 0 ? 900 : 100));
  }
  const Trace trace = merged(own.close(1000 * kSpans));
  const LaneId lane = trace.lanes(trace.tracks().back().id).at(0).id;
  for (const std::int64_t resolution_ns : {1 << 18, 1 << 22}) {
    const Zoom zoom = trace.zoom(lane, {}, resolution_ns);
    EXPECT_EQ(zoom.cells.front().start_ns, clock(0));
    std::int64_t count = 0;
    for (const ZoomCell& cell : zoom.cells) {
      const PlainSpan longest = spans_of(trace, {.id = cell.longest}).at(0);
      EXPECT_EQ(zoom.names[cell.name].text, longest.name);
      EXPECT_TRUE(cell.start_ns <= longest.start && longest.end <= cell.end_ns);
      count += cell.count;
    }
    EXPECT_EQ(count, kSpans);
  }
  EXPECT_EQ(spans_of(trace, {.name = "work 299"}).size(), kSpans / 300);
}

TEST_F(Merged, DeviceWorkKeepsItsTimesAndItsCode) {
  tree::TraceBuilder& builder = own.builder();
  Device device{.process = ProcessId{1}, .type = "mine"};
  builder.put_device(device);
  builder.add_stream({.process = ProcessId{1}, .kind = TrackKind::Stream, .device = device.id})
      .add_span({.start = 9'000'000,
                 .end = 9'500'000,
                 .name = builder.intern("mine", Kind::Kernel),
                 .bits = store::Row::kOnDevice},
                {}, R"("queued_ns":4000000,"stream":1)");
  const KernelGroupInfo group{.process = ProcessId{1}, .name = "library", .kernels = {"mine"}};
  const KernelGroupId id = store::put_group(builder.store(), group);
  store::describe_group(builder.store(), id, group);
  store::put_artifact(builder.store(), {.group = id}, "the source");

  const Trace trace = merged(own.close(9'500'000));
  const PlainSpan kernel = spans_of(trace, {.name = "mine"}).at(0);
  EXPECT_EQ(std::pair(kernel.start, kernel.end), std::pair(clock(9'000'000), clock(9'500'000)));
  EXPECT_EQ(kernel.args, R"({"queued_ns":)" + std::to_string(clock(4'000'000)) + R"(,"stream":1})");
  EXPECT_EQ(trace.tracks().back().device, trace.devices().at(1).id);
  const KernelGroupInfo found = kernel_groups_of(trace, kernel.id).at(0);
  EXPECT_EQ(found.process, ProcessId{2});
  EXPECT_EQ(read_artifact(trace, found.artifacts.at(0).id), "the source");
}

TEST_F(Merged, ACheckpointHasItsBlocksSitesAndTimes) {
  constexpr std::int64_t kBlocks = 9 * store::kChunkRows;
  tree::TraceBuilder& builder = own.builder();
  tree::MemoryBuilder& memory = builder.add_allocator({.process = ProcessId{1}, .name = "pool"});
  const store::Origin origin{.site = builder.sites().child({}, builder.intern("load"))};
  memory.allocate({.time = 5000, .address = 64, .bytes = 8, .origin = origin});
  for (std::int64_t time = 6000; time < 6000 + kBlocks; ++time) {
    memory.restate({.time = time, .address = 128, .bytes = 8, .op = store::MemoryOp::Allocate});
    memory.restate({.time = time, .address = 128, .bytes = 8, .op = store::MemoryOp::Free});
  }
  const Trace trace = merged(own.close(6000 + kBlocks));
  store::MemoryReader log(trace.view().reader(), trace.allocators().at(1));
  const std::vector<store::MemoryRow> live = log.live_at(log.info().events).take_blocks();
  ASSERT_EQ(live.size(), 1);
  EXPECT_EQ(live[0].time, clock(5000));
  EXPECT_EQ(store::read_site(log.store(), live[0].origin.site).scope(), "load");
  EXPECT_EQ(log.sites_at(log.info().events).of(live[0].origin.site).live_bytes, 8);
}

}  // namespace
}  // namespace prof::test
