// The one shape in which spans, instants and counter samples are stored.
#pragma once

#include <prof/model.hpp>

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collector/base/text.hpp"

namespace prof::store {

// Stands for a text and a kind. A trace has one id for each pair, counted from 0.
enum class NameId : std::uint32_t {};

struct Name {
  std::string_view text;
  Kind kind{};
};

template <class Id>
constexpr auto number(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}

struct Row {
  static constexpr unsigned kUnfinished = 1;
  static constexpr unsigned kRecursive = 2;   // an ancestor has the same name
  static constexpr unsigned kStall = 4;       // the thread waited for the collector
  static constexpr unsigned kFractional = 8;  // `value` holds the bits of a double
  static constexpr unsigned kOnDevice = 16;
  static constexpr unsigned kLaunch = 32;  // it may have children on a device
  static constexpr unsigned kFlagBits = 6;

  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t value = 0;  // of a span, the time in its children; of a counter, the sample
  SpanId parent{};
  NameId name{};
  // Above the flags, a RowBatch keeps where the row's arguments end. Bit-fields would be slower.
  std::uint32_t bits = 0;

  [[nodiscard]] bool has(unsigned flag) const { return (bits & flag) != 0; }
  [[nodiscard]] unsigned flags() const { return bits & ((1U << kFlagBits) - 1); }
  [[nodiscard]] std::size_t args_end() const { return bits >> kFlagBits; }
  [[nodiscard]] std::uint32_t bits_with_args_end(std::size_t offset) const {
    return flags() | static_cast<std::uint32_t>(offset << kFlagBits);
  }
  [[nodiscard]] std::int64_t duration() const { return end - start; }
  [[nodiscard]] std::int64_t self() const { return duration() - value; }
  [[nodiscard]] double sample() const {
    return has(kFractional) ? std::bit_cast<double>(value) : static_cast<double>(value);
  }

  static Row of_sample(NameId name, std::int64_t time, double sample) {
    const bool whole = is_whole(sample);
    return {
        .start = time,
        .end = time,
        .value = whole ? static_cast<std::int64_t>(sample) : std::bit_cast<std::int64_t>(sample),
        .name = name,
        .bits = whole ? 0U : kFractional};
  }
};
static_assert(sizeof(Row) == 40);

struct RowBatch {
  std::vector<Row> rows;
  std::string args;  // each row's JSON members, without braces

  [[nodiscard]] std::string_view args_of(std::size_t index) const {
    const std::size_t begin = index == 0 ? 0 : rows[index - 1].args_end();
    return {args.data() + begin, rows[index].args_end() - begin};
  }

  // Field by field: copying a Row that was just put together would stall the processor.
  [[gnu::always_inline]] void add(const Row& row) {
    const std::uint32_t bits = row.bits_with_args_end(args.size());
    Row& added = rows.emplace_back();
    added.start = row.start;
    added.end = row.end;
    added.value = row.value;
    added.parent = row.parent;
    added.name = row.name;
    added.bits = bits;
  }

  void add(const Row& row, std::string_view row_args) {
    args += row_args;
    add(row);
  }

  void add(const RowBatch& other, std::size_t first, std::size_t last) {
    for (std::size_t index = first; index < last; ++index)
      add(other.rows[index], other.args_of(index));
  }

  [[nodiscard]] std::size_t capacity_bytes() const {
    return rows.capacity() * sizeof(Row) + args.capacity();
  }
};

struct LaneInfo {
  LaneId id{};
  ProcessId process{};
  TrackId track{};
  LaneKind kind{};
  std::uint32_t depth = 0;
  NameId name{};  // of a counter
};

// Consecutive rows of one lane. Their ids count up from `first_id`.
struct Chunk : RowBatch {
  LaneId lane{};
  SpanId first_id{};

  [[nodiscard]] SpanId id_of(std::size_t index) const { return SpanId{number(first_id) + index}; }
  [[nodiscard]] bool holds(SpanId id) const { return number(id) - number(first_id) < rows.size(); }
};

// A name's bit in the 64-bit filter that each chunk carries.
constexpr std::uint64_t filter_bit(NameId name) { return std::uint64_t{1} << number(name) % 64; }

// How many events of each sort there are.
struct Tally {
  std::int64_t spans = 0;
  std::int64_t unfinished_spans = 0;
  std::int64_t instants = 0;
  std::int64_t counter_samples = 0;
  std::int64_t stalls = 0;
  std::int64_t stall_ns = 0;
  std::int64_t device_spans = 0;

  void add(LaneKind kind, std::span<const Row> rows) {
    const auto count = static_cast<std::int64_t>(rows.size());
    if (kind != LaneKind::Span) {
      (kind == LaneKind::Instant ? instants : counter_samples) += count;
      return;
    }
    spans += count;
    for (const Row& row : rows) {
      if (!row.has(Row::kUnfinished | Row::kStall | Row::kOnDevice)) continue;
      unfinished_spans += row.has(Row::kUnfinished) ? 1 : 0;
      device_spans += row.has(Row::kOnDevice) ? 1 : 0;
      stalls += row.has(Row::kStall) ? 1 : 0;
      stall_ns += row.has(Row::kStall) ? row.duration() : 0;
    }
  }
  bool operator==(const Tally&) const = default;
};

}  // namespace prof::store
