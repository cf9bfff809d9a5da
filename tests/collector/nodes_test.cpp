// Holds the node tree to a plain list of spans.
#include <gmock/gmock.h>
#include <prof/nodes.hpp>

#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void gather(const Node& node, SpanId parent, std::vector<PlainSpan>& all) {
  if (node.type() == NodeType::Memory) return;
  all.push_back({.id = node.id(),
                 .parent = parent,
                 .track = node.track().id,
                 .name = std::string(node.name()),
                 .start = node.start_ns(),
                 .end = node.end_ns(),
                 .self = node.self_ns(),
                 .finished = node.finished(),
                 .args = node.args_json()});
  for (const Node& child : node.children()) gather(child, node.id(), all);
}

// A span whose parent is not in the window is a root.
void expect_each_span_once_under_its_parent(const Trace& trace) {
  std::vector<PlainSpan> expected = spans_of(trace);
  for (PlainSpan& span : expected) {
    span.depth = 0;
    if (!std::ranges::binary_search(expected, span.parent, {}, &PlainSpan::id)) span.parent = {};
  }
  std::vector<PlainSpan> walked;
  for (const Node& root : NodeTree(trace).roots()) gather(root, {}, walked);
  std::ranges::sort(walked, {}, &PlainSpan::id);
  ASSERT_EQ(walked.size(), expected.size());
  ASSERT_TRUE(walked == expected) << *std::ranges::mismatch(walked, expected).in1;
}

TEST(Nodes, AWalkHasEverySpanOnceUnderItsParent) {
  RandomTrace random(11);
  random.add_events(300'000);
  const Trace whole = random.close(random.now());
  expect_each_span_once_under_its_parent(whole);
  for (int attempt = 0; attempt < 20; ++attempt)
    expect_each_span_once_under_its_parent(whole.window(random.pick_range()));
}

TEST(Nodes, DeviceWorkIsUnderItsLaunchHoweverLateItCame) {
  TestTrace test;
  const Trace whole = random_device_trace(test);
  ASSERT_GT(whole.info().device_spans, 100);
  expect_each_span_once_under_its_parent(whole);
  const std::int64_t end = whole.extent().end_ns;
  expect_each_span_once_under_its_parent(whole.window({end / 3, end / 2}));
}

TEST(Nodes, ChildrenAreRightInAnyOrderOfAsking) {
  RandomTrace random(12);
  random.add_events(100'000);
  const Trace trace = random.close(random.now());
  const std::vector<PlainSpan> spans = spans_of(trace);
  std::map<SpanId, std::vector<SpanId>> children;
  for (const PlainSpan& span : spans) children[span.parent].push_back(span.id);
  const NodeTree tree(trace);
  for (std::size_t attempt = 0, at = 0; attempt < 3000; ++attempt) {
    at = (at + static_cast<std::size_t>(random.pick(attempt % 4 == 0 ? std::ssize(spans) : 3))) %
         spans.size();
    const std::optional<Node> node = tree.find(spans[at].id);
    if (!node) FAIL() << spans[at];
    std::vector<SpanId> found;
    for (const Node& child : node->children()) found.push_back(child.id());
    std::ranges::sort(found);
    ASSERT_EQ(found, children[spans[at].id]) << spans[at];
  }
  EXPECT_FALSE(tree.find(SpanId{1}));
}

TEST(Nodes, MemoryEventsHangFromTheirScopesWithTheirTotals) {
  TestTrace test;
  tree::TraceBuilder& builder = test.builder();
  tree::TrackBuilder& thread = test.add_track();
  tree::MemoryBuilder& pool = builder.add_allocator({.process = ProcessId{1}, .name = "pool"});
  std::uint64_t token = 0;
  pool.reserve({.address = 4096, .bytes = 1 << 20});
  for (std::uint64_t round = 0; round < 20'000; ++round) {
    const auto time = static_cast<std::int64_t>(10 * round);
    thread.begin(builder.intern("outer"), time, ++token);
    thread.begin(builder.intern("inner"), time, ++token);
    pool.allocate({.time = time + 1,
                   .address = 4096,
                   .bytes = 1 + round * 7919 % 9973,
                   .origin = builder.origin_on(thread)});
    thread.end_innermost(time + 2);
    if (round % 2 == 0) thread.end_innermost(time + 3);
    pool.free(time + 4, 4096, builder.origin_on(thread));
    if (round % 2 != 0) thread.end_innermost(time + 5);
  }
  const Trace trace = test.close(200'000);
  using Fields = std::tuple<SpanId, std::int64_t, std::uint64_t, std::uint64_t, std::uint64_t>;
  const auto fields_of = [](SpanId parent, const MemoryEvent& event) {
    return Fields(parent, event.change_bytes(), event.allocated_bytes, event.peak_allocated_bytes,
                  event.reserved_bytes);
  };
  std::map<std::int64_t, Fields> expected;
  trace.for_each_memory_event({}, [&](const MemoryEvent& event) {
    expected[event.sequence] = fields_of(event.span, event);
  });
  std::map<std::int64_t, Fields> walked;
  const std::function<void(const Nodes&, SpanId)> visit = [&](const Nodes& nodes, SpanId parent) {
    for (const Node& node : nodes) {
      visit(node.children(), node.id());
      if (node.type() != NodeType::Memory) continue;
      EXPECT_TRUE(
          walked.emplace(node.memory_event().sequence, fields_of(parent, node.memory_event()))
              .second);
    }
  };
  visit(NodeTree(trace).roots(), {});
  EXPECT_EQ(expected.size(), 40'001U);
  EXPECT_TRUE(walked == expected);
}

TEST(Nodes, EachHasItsFieldsAndOutlivesItsTree) {
  TestTrace test;
  tree::TraceBuilder& builder = test.builder();
  tree::TrackBuilder& thread = builder.add_thread(ProcessId{1}, 42);
  Device device{.process = ProcessId{1}, .type = "cuda", .ordinal = 1};
  builder.put_device(device);
  tree::StreamBuilder& stream =
      builder.add_stream({.process = ProcessId{1}, .kind = TrackKind::Stream, .device = device.id});
  thread.begin(builder.intern("mat\nmul", Kind::Operator), 0, 1);
  for (const auto& [key, value] : {std::pair(R"("note":)", R"("\"op_id\":9")"),
                                   {R"("op_id":)", "7"},
                                   {R"("inputs":)", R"(["a"])"},
                                   {R"("dtypes":)", R"(["half"])"},
                                   {R"("shapes":)", "[[8,64]]"},
                                   {R"("stack":)", R"(["f","main"])"}})
    thread.args_of(1)->set({.key = key, .value = value});
  builder.add_allocator({.process = ProcessId{1}, .name = "pool"})
      .allocate({.time = 1, .address = 64, .bytes = 32, .origin = builder.origin_on(thread)});
  thread.begin(builder.intern("launch", Kind::Runtime), 2, 2);
  stream.add_span({.start = 50,
                   .end = 60,
                   .name = builder.intern("gemm", Kind::Kernel),
                   .bits = store::Row::kOnDevice},
                  thread.mark_as_launch(),
                  R"("stream":3,"grid":[4,2,1],"theoretical occupancy %":50,"queued_ns":3)");
  thread.end_innermost(4);
  thread.end_innermost(5);
  const Node op = *NodeTree(test.close(100)).roots().begin();

  EXPECT_EQ(op.operator_id(), 7);
  EXPECT_EQ(op.track().tid, 42);
  EXPECT_EQ(op.inputs().at(0).dtype, "half");
  EXPECT_THAT(op.inputs().at(0).shape, ElementsAre(8, 64));
  EXPECT_THAT(op.stack(), ElementsAre("f", "main"));
  EXPECT_EQ(op.attributes().at("note"), "\"op_id\":9");
  EXPECT_TRUE(op.children(NodeType::Host).empty() && op.children(NodeType::Device).empty());
  EXPECT_THROW(std::ignore = op.device_work(), Error);
  EXPECT_THROW(std::ignore = op.memory_event(), Error);

  const Node call = *op.children(NodeType::Runtime).begin();
  const Node kernel = *call.children().begin();
  const DeviceWork work = kernel.device_work();
  EXPECT_EQ(kernel.correlation(), call.correlation());
  EXPECT_EQ(std::tie(work.device, work.stream, work.grid[1], work.occupancy, work.queued_ns),
            std::tuple("cuda:1", 3, 2, 0.5, 3));
  EXPECT_FALSE(work.completed_ns);

  std::ostringstream lines;
  lines << op << *op.children(NodeType::Memory).begin();
  EXPECT_THAT(lines.str(), testing::AllOf(HasSubstr("allocate 32 B at 0x40 in pool"),
                                          testing::Not(HasSubstr("\n"))));
}

}  // namespace
}  // namespace prof::test
