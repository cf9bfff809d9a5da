#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collector/drain/artifact_decoder.hpp"
#include "collector/drain/description.hpp"
#include "collector/drain/device_events.hpp"
#include "collector/drain/memory_decoder.hpp"
#include "collector/drain/process_events.hpp"
#include "collector/drain/static_names.hpp"
#include "collector/drain/trace_clock.hpp"
#include "tracer/wire/pool.hpp"
#include "tracer/wire/records.hpp"

namespace prof::drain {

// What the threads of one pool share.
struct DecoderContext {
  // For a pause or its end, whoever asked for it.
  void note_switch(std::int64_t time, bool is_on);

  const TraceClock& clock;
  wire::Reader reader;
  RecordedTimes recorded;
  ProcessEvents events;
  StaticNames static_names;
  DeviceEvents devices;
  MemoryEvents memory;
  PoolModules modules;
  store::Memo<store::SiteId, std::shared_ptr<const std::string>> stack_texts{};
  store::Memo<store::SiteId, std::shared_ptr<const std::string>> locations{};
  // Names that one thread gave another, by tid, since the reader last looked.
  std::vector<std::pair<std::uint32_t, std::string>> given_names{};
};

// Turns one thread's records into its track. The program can write to them at any moment, so each
// word is read once and checked.
class ThreadDecoder {
 public:
  ThreadDecoder(DecoderContext& context, const wire::ChunkOrigin& origin)
      : context_(context),
        track_(context.events.add_thread(origin.tid, origin.is_aside != 0)),
        stack_(context.modules, context.events.builder()),
        python_stack_(context.modules, context.events.builder()),
        memory_(context.memory, context.events.builder(), track_, stack_, python_stack_) {}

  [[nodiscard]] tree::TrackBuilder& track() const { return track_; }

  // Call before the first records of each chunk.
  void enter_chunk(const wire::ChunkOrigin& origin);
  void give_name(std::string_view name);

  // Returns false at the first record that makes no sense. None can be later than `limit_ns`.
  bool decode(std::span<const std::uint64_t> words, std::int64_t limit_ns);

 private:
  static constexpr std::uint32_t kUndefined = UINT32_MAX;
  using Fields = std::span<const std::uint64_t>;

  std::optional<store::NameId> name_of(std::uint64_t number) {
    if (number >= wire::kNameSlots) {
      return context_.static_names.find(static_cast<std::uint32_t>(number) - wire::kNameSlots);
    }
    if (number >= names_.size() || names_[number] == kUndefined) return std::nullopt;
    return store::NameId{names_[number]};
  }

  // A JSON string and a colon.
  [[nodiscard]] const std::string* key_of(std::uint64_t slot) const {
    return slot < key_indexes_.size() && key_indexes_[slot] != kUndefined
               ? &keys_[key_indexes_[slot]]
               : nullptr;
  }

  [[nodiscard]] const Description* description_of(std::uint64_t slot) const {
    return slot < descriptions_.size() ? descriptions_[slot].get() : nullptr;
  }

  [[nodiscard]] std::int64_t time_of(std::uint64_t word) const;
  // Returns false for a time before the start, or an impossible one.
  bool accept(std::int64_t time);
  // Returns false if it has left the record to decode_extended().
  bool decode_block(std::uint64_t word, Fields shared);
  bool decode_extended(std::uint64_t word, Fields shared);
  bool begin(std::uint32_t name, std::int64_t time);
  bool begin_described(const Description& description, std::int64_t time);
  void add_described_args(const Description& description, tree::ArgList& args);
  bool begin_range(std::uint64_t name, std::int64_t time);
  void add_autograd(std::int64_t time, Fields fields);
  void add_python_frame(Fields fields);
  void end(std::uint64_t token, std::int64_t time);
  bool decode_untimed(wire::Type type, Fields fields);
  bool decode_timed(wire::Type type, std::int64_t time, Fields fields);
  bool decode_memory(std::int64_t time, const wire::MemoryRecord& record);
  bool add_text(std::uint64_t header, Fields words);
  bool define_name(std::uint64_t slot, std::uint64_t kind);
  bool set_arg(std::int64_t time, Fields fields);
  bool format_value(std::uint16_t type, std::uint64_t bits);
  bool add_samples(std::int64_t time, std::uint64_t count);
  bool add_switch(std::int64_t time, std::uint64_t change);
  void add_trigger(std::int64_t time);
  void add_stack_arg(std::int64_t time, std::uint64_t token);
  void put_arg(std::int64_t time, std::uint64_t token, const tree::Arg& arg);
  void add_stall(std::int64_t end, std::uint64_t ticks);
  [[nodiscard]] std::int64_t untimed_now() const { return std::max(last_time_, base_ns_); }
  // A reader that attached late has not seen the names from before it.
  [[nodiscard]] bool may_miss_names() const { return !has_all_names_; }

  DecoderContext& context_;
  tree::TrackBuilder& track_;
  StackDecoder stack_;
  StackDecoder python_stack_;
  std::shared_ptr<const std::string> location_;  // of that stack, once it is needed
  MemoryDecoder memory_;
  ArtifactDecoder artifacts_;
  TraceClock::Line line_{};
  std::int64_t limit_ns_ = 0;
  std::uint64_t base_ticks_ = 0;
  std::int64_t base_ns_ = 0;
  std::uint64_t last_token_ = 0;
  std::int64_t last_time_ = -1;  // below 0 until the recording's start
  bool has_all_names_ = false;
  bool has_given_name_ = false;
  std::string header_name_;
  std::vector<std::uint32_t> names_;
  std::vector<std::uint32_t> key_indexes_;
  std::vector<std::string> keys_;
  std::vector<std::shared_ptr<Work>> works_;
  prof_work next_work_{};
  std::vector<std::unique_ptr<const Description>> descriptions_;
  std::string next_members_;
  std::string text_;
  std::string value_;
  tree::ArgList instant_args_;
};

}  // namespace prof::drain
