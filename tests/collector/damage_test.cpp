// Damaged files and damaged buffers give an Error or a counted loss, never a crash or a hang.
#include <gtest/gtest.h>
#include <prof/memory_report.hpp>
#include <prof/summary.hpp>

#include "collector/drain/thread_decoder.hpp"
#include "collector/store/chunk_codec.hpp"
#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

void read_everything(const Trace& trace) {
  const Trace window = trace.window({1000, trace.info().duration_ns / 2});
  summarize(trace);
  call_tree(trace);
  call_tree(window);
  for (const AllocatorInfo& allocator : trace.allocators()) {
    memory_usage(window, allocator.id);
    memory_leaks(trace, allocator.id);
    memory_blocks(trace, allocator.id);
    memory_failures(trace, allocator.id, 20);
    memory_what_if(trace, allocator.id);
  }
  rows_of(trace,
          "select count(*) from span c join span p on p.id = c.parent where c.name = 'name 1'");
  for (const Track& track : trace.tracks()) {
    for (const Lane& lane : trace.lanes(track.id)) std::ignore = trace.zoom(lane.id, {}, 100'000);
  }
}

TEST(Damage, AChangedFileIsRefusedOrStillHasItsSpans) {
  RandomTrace random(1);
  random.add_events(12'000);
  const std::vector<PlainSpan> spans = spans_of(random.close(random.now()));
  const std::string sound = content_of(random.path());
  int refused = 0;
  for (int attempt = 0; attempt < 300; ++attempt) {
    std::string bytes = sound;
    // The ends of pages are where SQLite keeps small rows.
    const std::int64_t offset = random.pick(std::ssize(bytes)) | (attempt % 2 == 0 ? 0xfc0 : 0);
    char& byte = bytes[static_cast<std::size_t>(offset)];
    byte = static_cast<char>(byte ^ (1 + random.pick(255)));
    std::ofstream(random.folder / "damaged") << bytes;
    try {
      const Trace trace = Trace::open(random.folder / "damaged");
      read_everything(trace);
      trace.check();
      EXPECT_TRUE(spans_of(trace) == spans) << "at byte " << offset;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
}

// A checksum keeps chance damage from the decoder, so these are compressed after the change.
TEST(Damage, AChunkOfRandomColumnsIsRefusedOrInBounds) {
  std::mt19937_64 random(2);
  store::BlobWriter writer;
  store::BlobReader reader;
  int decoded = 0;
  for (int attempt = 0; attempt < 20'000; ++attempt) {
    const auto value = [&](std::size_t = 0) {
      return random() % 40 == 0 ? random() >> random() % 64 : random() % 3;
    };
    const std::size_t count = 1 + random() % 4;
    for (const std::uint64_t number : {value(), value(), count + value() / 3, value(), value()})
      writer.put_number(number);
    for (const std::size_t size : {count, count - 1, count, count - 1, count})
      writer.put_column(size, value);
    writer.put_bytes("arguments");
    writer.put_column(count, value);
    store::Chunk chunk;
    try {
      store::decode_chunk(reader, writer.finish(), chunk);
    } catch (const store::Corrupt&) {
      continue;
    }
    ++decoded;
    for (const store::Row& row : chunk.rows) {
      ASSERT_TRUE(0 <= row.start && row.start <= row.end && row.args_end() <= chunk.args.size());
    }
  }
  EXPECT_GT(decoded, 1000);
  EXPECT_LT(decoded, 20'000);
}

// Two threads of a process, whose records a test makes up.
struct Decoders {
  static constexpr std::int64_t kEndNs = 1'000'000;

  Trace close() {
    context.devices.close();
    context.memory.close(INT32_MAX);
    context.events.close(kEndNs, kEndNs);
    const Trace trace = test.close(kEndNs);
    trace.check();
    read_everything(trace);
    return trace;
  }

  TestTrace test;
  drain::TraceClock clock{wire::ClockKind::Monotonic, 0};
  std::vector<std::uint64_t> memory =
      std::vector<std::uint64_t>(wire::Pool(nullptr, wire::kMaxHalvings).bytes() / 8 + 512);
  void* aligned =
      memory.data() + (4096 - reinterpret_cast<std::uintptr_t>(memory.data()) % 4096) / 8;
  drain::LaunchTable launches;
  drain::Stacks stacks{.symbolizer = {test.builder(), [] {}}};
  drain::DecoderContext context{
      .clock = clock,
      .reader = wire::Reader::Run,
      .recorded = drain::RecordedTimes(false),
      .events = {test.builder(), ProcessId{1}, 0, {}},
      .static_names = {wire::Pool(aligned, wire::kMaxHalvings), test.builder()},
      .devices = {test.builder(), ProcessId{1}, clock, launches, context.recorded, false},
      .memory = {test.builder(), ProcessId{1}, nullptr},
      .modules = {stacks, context.static_names}};
  std::array<drain::ThreadDecoder, 2> threads{{{context, {.tid = 1}}, {context, {.tid = 2}}}};
};

TEST(Damage, RandomRecordsLeaveASoundTrace) {
  Decoders decoders;
  std::mt19937_64 random(3);
  for (std::uint64_t round = 0; round < 100'000; ++round) {
    const auto small = [&] { return random() % 30 == 0 ? random() : random() % 4; };
    std::vector<std::uint64_t> words{
        wire::make_word(static_cast<wire::Tag>(1 + random() % 2), small(), small())};
    if (random() % 2 == 0) {
      const auto type = static_cast<wire::Type>(random() % 33);
      words = {wire::make_extended(type, random() % 8 == 0 ? random() % 4 : wire::fields_of(type),
                                   small())};
      for (std::size_t field = wire::payload_of(words[0]) >> wire::kTypeBits; field > 0; --field) {
        words.push_back(random() % 8 == 0 ? wire::kKeyKind << random() % 2 : small());
      }
    }
    drain::ThreadDecoder& thread = decoders.threads[random() % 2];
    if (round % 50 == 0) thread.enter_chunk({.first_token = small(), .base_ticks = round * 9});
    thread.decode(words, Decoders::kEndNs);
    if (round % 1000 == 0)
      decoders.context.events.apply_before(static_cast<std::int64_t>(round) * 9);
  }
  const Trace trace = decoders.close();
  EXPECT_GT(trace.info().spans, 1000);
  EXPECT_EQ(rows_of(trace,
                    "select count(*) from span where not json_valid(args) or self_ns not between 0 "
                    "and duration_ns")
                .at(0),
            "0");
}

TEST(Damage, RandomCallsToAnAllocatorLeaveALogThatAddsUp) {
  using wire::MemoryOp;
  Decoders decoders;
  std::mt19937_64 random(4);
  std::uint64_t time = 0;
  const auto send = [&](std::size_t thread, const wire::MemoryRecord& record) {
    const auto fields = std::bit_cast<std::array<std::uint64_t, 5>>(record);
    std::vector<std::uint64_t> words{wire::make_extended(wire::Type::Memory, 5, time += 9)};
    for (const std::uint64_t field : fields) words.push_back(field);
    decoders.threads.at(thread).decode(words, Decoders::kEndNs);
  };
  const auto number = [&](std::uint64_t usual) {
    return random() % 300 == 0 ? random() >> random() % 64 : random() % usual;
  };
  for (std::uint64_t key = std::uint64_t{1} << 32; time < 900'000; ++key) {
    if (key % 20'000 == (std::uint64_t{1} << 32) % 20'000) {
      send(0, {.details = {.op = MemoryOp::Name, .flags = wire::kInListing}});
      send(0, {.key = key++,
               .bytes = 1,
               .details = {.op = MemoryOp::Listed, .flags = wire::kInListing}});
    }
    const auto op = static_cast<MemoryOp>(random() % (random() % 10 == 0 ? 9 : 2));
    send(random() % 2, {.key = random() % 500 == 0 ? key + number(9) : key,
                        .address = number(500) * 64,
                        .bytes = number(op == MemoryOp::Allocate ? 80 : 3000),
                        .details = {.padding = static_cast<std::uint32_t>(number(9)),
                                    .op = op,
                                    .flags = static_cast<std::uint8_t>(random() % 8)}});
    if (key % 1000 == 0)
      decoders.context.memory.apply_before(static_cast<std::int64_t>(time) + 300'000'000);
  }
  const Trace trace = decoders.close();
  ASSERT_EQ(trace.allocators().size(), 1U);
  EXPECT_GT(trace.allocators()[0].events, 50'000);
  std::uint64_t bytes = 0;
  for (const TracedBlock& block :
       memory_blocks(trace, AllocatorId{1}, {.filter = PROF_BLOCKS_USED}).blocks)
    bytes += block.bytes;
  EXPECT_EQ(bytes, memory_usage(trace, AllocatorId{1}).allocated_bytes);
}

}  // namespace
}  // namespace prof::test
