// Stored frames and samples, the reports on them, and the reader of call frame tables.
#include <gmock/gmock.h>
#include <link.h>
#include <prof/stacks.hpp>

#include <map>
#include <random>
#include <set>

#include "collector/sampling/sample_picker.hpp"
#include "collector/symbols/frame_index.hpp"
#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

using Stack = std::vector<std::string>;  // outermost first

// Enough for several pages of frames, and several chunks of samples.
std::vector<std::pair<std::int64_t, Stack>> add_random_samples(TestTrace& test) {
  std::mt19937 random(7);
  tree::TraceBuilder& builder = test.builder();
  builder.set_property(store::kSamplePeriodProperty, "1000");
  const ProcessId process = builder.add_process({}).id;
  std::vector<std::pair<std::int64_t, Stack>> samples(20'000);
  std::int64_t now = 0;
  for (auto& [time, stack] : samples) {
    time = (now += 10) + static_cast<std::int64_t>(random() % 50);
    store::FrameId frame{};
    for (stack.resize(1 + random() % 7); std::string& function : stack) {
      function = std::string(1, static_cast<char>('a' + random() % 5));
      frame = builder.sites().frame({.parent = frame,
                                     .function = store::label_of(builder.intern(function)),
                                     .line = static_cast<std::uint32_t>(random() % 2)});
    }
    builder.add_sample(process, 1 + random() % 2, "thread", {.time = time, .stack = frame});
    if (now % 30'000 == 0) builder.commit(now);
  }
  return samples;
}

TEST(Samples, OfOneThreadFollowEachOtherOnATimeline) {
  TestTrace test;
  tree::TraceBuilder& builder = test.builder();
  builder.set_property(store::kSamplePeriodProperty, "100");
  const auto add = [&](std::uint32_t tid, std::int64_t time, const char* function) {
    const store::FrameId outer =
        builder.sites().frame({.function = store::label_of(builder.intern(function))});
    const store::FrameId inner =
        builder.sites().frame({.parent = outer,
                               .function = store::label_of(builder.intern("inlined")),
                               .is_inlined = true});
    builder.add_sample(ProcessId{1}, tid, "thread", {.time = time, .stack = inner});
  };
  for (const std::int64_t time : {100, 205, 300, 900}) add(1, time, "parse");
  add(2, 950, "other");
  add(1, 1000, "write");
  const Trace trace = test.close(2000);
  ASSERT_EQ(sampled_tracks(trace).size(), 2U);
  const TrackId track = sampled_tracks(trace)[0];
  const auto cells = [&](TimeRange range, std::int64_t resolution) {
    std::vector<std::string> texts;
    const Zoom zoom = zoom_samples(trace, track, range, resolution);
    for (const ZoomCell& cell : zoom.cells) {
      texts.push_back(zoom.names[cell.name].text + ' ' + std::to_string(cell.start_ns) + '-' +
                      std::to_string(cell.end_ns) + " x" + std::to_string(cell.count));
    }
    return texts;
  };
  EXPECT_THAT(cells({50, 950}, 1),
              testing::ElementsAre("parse 50-300 x1", "parse 800-900 x1", "write 900-950 x1"));
  EXPECT_THAT(cells({}, 400), testing::ElementsAre("parse 0-300 x3", "parse 800-1000 x2"));
  const Sample sample = find_sample(trace, track, {920, 921}).value_or(Sample{});
  EXPECT_EQ(sample.time_ns, 1000);
  EXPECT_EQ(sample.stack.at(1).function, "write");
  EXPECT_FALSE(find_sample(trace, track, {400, 500}));
}

TEST(Samples, AWindowAddsUpAsAPlainCountDoes) {
  TestTrace test;
  const auto samples = add_random_samples(test);
  const TimeRange range{50'000, 170'000};
  const Trace trace = test.close(300'000).window(range);
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> functions;
  std::map<Stack, std::int64_t> paths;
  for (const auto& [time, stack] : samples) {
    if (!range.overlaps(time, time)) continue;
    ++functions[stack.back()].first;
    for (const std::string& name : std::set(stack.begin(), stack.end())) ++functions[name].second;
    for (auto end = stack.begin(); end != stack.end();) ++paths[{stack.begin(), ++end}];
  }

  decltype(functions) found_functions;
  for (const FunctionRow& row : summarize_samples(trace).rows)
    found_functions[row.name] = {row.self_samples, row.total_samples};
  EXPECT_EQ(found_functions, functions);

  decltype(paths) found_paths;
  Stack path;
  for (const TreeNode& node : sample_tree(trace).nodes) {
    path.resize(node.depth);
    path.push_back(node.name);
    found_paths[path] = node.calls;
    ASSERT_EQ(node.total_ns, 1000 * node.calls);
  }
  EXPECT_EQ(found_paths, paths);

  const CallTree callees = sample_tree(trace, {.max_depth = 1, .bottom_up = true});
  EXPECT_EQ(callees.nodes.size(), functions.size());
  for (const TreeNode& node : callees.nodes) EXPECT_EQ(node.calls, functions[node.name].first);
}

[[gnu::noinline]] int known_function(int value) { return value + 1; }

TEST(Samples, ArePickedInProportionFromTheFastClockWhileThreadsAreBrief) {
  constexpr std::int64_t kPeriodNs = 10'000'000;
  sampling::SamplePicker picker(kPeriodNs);
  std::uint32_t tid = 0;
  const auto run_thread = [&](std::int64_t ns) {
    const std::int64_t period = picker.wants_fast_clock() ? picker.draw_fast_period() : kPeriodNs;
    picker.note_start(++tid);
    int picked = 0;
    for (; ns >= period; ns -= period) picked += picker.pick(tid, period) ? 1 : 0;
    picker.note_exit(tid);
    return picked;
  };
  int of_short = 0;
  int of_longer = 0;
  for (int turn = 0; turn < 20'000; ++turn) {
    of_short += run_thread(kPeriodNs / 10);
    of_longer += run_thread(kPeriodNs * 9 / 10);
  }
  EXPECT_NEAR(of_short, 2000, 300);
  EXPECT_NEAR(of_longer, 18'000, 400);
  run_thread(100 * kPeriodNs);
  EXPECT_FALSE(picker.wants_fast_clock());
}

TEST(SamplePicker, APoolOfThreadsThatEachDoALittleGetsItsShare) {
  constexpr std::int64_t kPeriodNs = 10'000'000;
  sampling::SamplePicker picker(kPeriodNs);
  for (std::uint32_t tid = 1; tid <= 900; ++tid) picker.note_start(tid);
  int picked = 0;
  for (std::uint32_t tid = 1; tid <= 900; ++tid) {
    const std::int64_t period = picker.wants_fast_clock() ? picker.draw_fast_period() : kPeriodNs;
    for (std::int64_t ns = kPeriodNs * 2 / 3; ns >= period; ns -= period)
      picked += picker.pick(tid, period) ? 1 : 0;
  }
  EXPECT_NEAR(picked, 600, 60);
}

TEST(Frames, HaveOneIdWhetherOrNotTheyFollowTheirParent) {
  TestTrace test;
  std::mt19937 random(7);
  std::map<std::pair<store::FrameId, std::uint32_t>, store::FrameId> plain;
  for (int turn = 0; turn < 5000; ++turn) {
    store::FrameId stack{};
    for (auto depth = random() % 12; depth > 0; --depth) {
      const store::FrameNode node{.parent = stack,
                                  .line = static_cast<std::uint32_t>(random() % 3)};
      const auto next = static_cast<store::FrameId>(plain.size() + 1);
      stack = test.builder().sites().frame(node);
      ASSERT_EQ(stack, plain.try_emplace({node.parent, node.line}, next).first->second);
      ASSERT_EQ(test.builder().sites().node_of(stack), node);
    }
  }
}

TEST(FrameTables, FindAFunctionsStartWithOrWithoutTheirIndex) {
  const auto file = symbols::ElfFile::open("/proc/self/exe");
  const std::uint64_t start =
      reinterpret_cast<std::uintptr_t>(&known_function) - _r_debug.r_map->l_addr;
  const unwind::FrameDescription indexed = symbols::FrameIndex(*file).describe(start + 1);
  EXPECT_EQ(indexed.function, start);
  EXPECT_TRUE(indexed.rule.is_known());

  const GElf_Shdr section = file->section(".eh_frame").header;
  const std::string_view bytes = file->bytes(section.sh_offset, section.sh_size);
  const unwind::FrameTables tables{
      {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()}, section.sh_addr};
  unwind::FrameEntry entry;
  for (std::uint64_t next = tables.address; entry.function != start;) {
    entry = unwind::next_entry(tables, next);
    ASSERT_NE(entry.address, 0U);
  }
  EXPECT_EQ(std::bit_cast<std::uint64_t>(unwind::describe_frame(tables, entry, start + 1).rule),
            std::bit_cast<std::uint64_t>(indexed.rule));
}

TEST(FrameTables, DamagedOnesAreReadWithinTheirBytes) {
  const auto file = symbols::ElfFile::open("/proc/self/exe");
  const GElf_Shdr section = file->section(".eh_frame").header;
  const std::string_view sound = file->bytes(section.sh_offset, 2000);
  std::mt19937 random(3);
  for (int turn = 0; turn < 2000; ++turn) {
    std::vector<std::uint8_t> bytes(sound.begin(), sound.end());
    for (int change = 0; change < 20; ++change)
      bytes[random() % bytes.size()] = static_cast<std::uint8_t>(random());
    const unwind::FrameTables tables{bytes, section.sh_addr};
    for (std::uint64_t next = tables.address;;) {
      const unwind::FrameEntry entry = unwind::next_entry(tables, next);
      if (entry.address == 0) break;
      ASSERT_LE(next, tables.address + bytes.size());
      const std::uint64_t pc = entry.function + random() % 64;
      ASSERT_THAT(unwind::describe_frame(tables, entry, pc).function,
                  testing::AnyOf(0U, entry.function));
    }
  }
}

}  // namespace
}  // namespace prof::test
