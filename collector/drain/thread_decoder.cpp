#include "collector/drain/thread_decoder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "collector/base/arg_members.hpp"
#include "collector/base/text.hpp"
#include "tracer/wire/python_calls.hpp"

namespace prof::drain {
namespace {

using wire::Tag;
using wire::Type;

constexpr std::int64_t kBeforeStart = -1;

std::uint64_t read_once(const std::uint64_t& word) {
  return __atomic_load_n(&word, __ATOMIC_RELAXED);
}

}  // namespace

void ThreadDecoder::enter_chunk(const wire::ChunkOrigin& origin) {
  base_ticks_ = origin.base_ticks;
  base_ns_ = context_.clock.to_ns(base_ticks_);
  last_token_ = origin.first_token;
  const std::string_view name(origin.thread_name.data(),
                              strnlen(origin.thread_name.data(), origin.thread_name.size()));
  if (name == header_name_) return;
  header_name_ = name;
  if (origin.name_is_explicit != 0 || !has_given_name_) track_.rename(name);
}

void ThreadDecoder::give_name(std::string_view name) {
  has_given_name_ = true;
  track_.rename(name);
}

[[gnu::always_inline]] inline bool ThreadDecoder::begin(std::uint32_t name, std::int64_t time) {
  ++last_token_;
  const std::optional<store::NameId> id = name_of(name);
  if (id && track_.begin(*id, time, last_token_)) [[likely]]
    return true;
  const Description* description = id ? nullptr : description_of(name);
  if (description != nullptr && begin_described(*description, time)) return true;
  context_.events.note_skipped_begin();
  if (!id && description == nullptr) return may_miss_names();
  context_.events.lose(cause::kTooDeep, time);
  return true;
}

bool ThreadDecoder::begin_described(const Description& description, std::int64_t time) {
  if (!track_.begin(description.name, time, last_token_)) return false;
  if (description.is_located || !description.args.empty())
    add_described_args(description, *track_.args_of(last_token_));
  if (description.loads_data) context_.events.load_data(time);
  return true;
}

void ThreadDecoder::add_described_args(const Description& description, tree::ArgList& args) {
  args.add(description.args);
  if (!description.is_located) return;
  if (!location_) {
    const store::SiteId site = python_stack_.site_under({});
    location_ = context_.locations.get(site, [&] {
      return std::make_shared<const std::string>(
          location_members(context_.events.builder().sites().describe(site)));
    });
  }
  args.add(*location_);
}

bool ThreadDecoder::begin_range(std::uint64_t name, std::int64_t time) {
  ++last_token_;
  if (const std::optional<store::NameId> id = name_of(name)) {
    context_.events.begin_range(*id, time, last_token_);
  } else if (const Description* description = description_of(name)) {
    tree::ArgList args;
    add_described_args(*description, args);
    context_.events.begin_range(description->name, time, last_token_, args.text());
  } else {
    context_.events.note_skipped_begin();
    return may_miss_names();
  }
  return true;
}

void ThreadDecoder::add_autograd(std::int64_t time, Fields fields) {
  tree::ArgList* args = track_.args_of(fields[0]);
  if (args == nullptr) return;
  const bool is_backward = (fields[2] & wire::kIsBackward) != 0;
  if (fields[1] != wire::kNoSequence) {
    format_value(PROF_ARG_UINT, fields[1]);
    args->set({.key = is_backward ? kForwardSequenceKey : kSequenceKey, .value = value_});
  }
  if ((fields[2] & wire::kIsInPhase) != 0)
    context_.events.add_to_phase(is_backward ? Kind::Backward : Kind::Forward,
                                 {track_.innermost_start(), time, fields[1]});
}

void ThreadDecoder::add_python_frame(Fields fields) {
  const std::size_t end = text_.find('\0');
  context_.modules.stacks().symbolizer.add_python_frame(
      fields[0], {.function = text_.substr(0, end),
                  .file = text_.substr(end + 1),
                  .line = static_cast<std::int32_t>(fields[1])});
}

[[gnu::always_inline]] inline void ThreadDecoder::end(std::uint64_t token, std::int64_t time) {
  if (!track_.end(token, time)) [[unlikely]]
    context_.events.end(token, time);
}

[[gnu::always_inline]] inline std::int64_t ThreadDecoder::time_of(std::uint64_t word) const {
  const std::uint64_t ticks = base_ticks_ + wire::time_of(word);
  return ticks >= line_.ticks ? line_.to_ns(ticks) : context_.clock.to_ns(ticks);
}

[[gnu::always_inline]] inline bool ThreadDecoder::accept(std::int64_t time) {
  if (static_cast<std::uint64_t>(time) > static_cast<std::uint64_t>(limit_ns_)) return false;
  if (last_time_ < 0) [[unlikely]]
    context_.events.note_first_event(time);
  last_time_ = time;
  return true;
}

// Allocations and frees can be as many as scopes, so they skip the general way.
[[gnu::always_inline]] inline bool ThreadDecoder::decode_block(std::uint64_t word, Fields shared) {
  constexpr auto kPayloadOf = [](Type type) {
    return wire::payload_of(wire::make_extended(type, wire::fields_of(type), 0));
  };
  if (wire::low_bits(wire::payload_of(word), wire::kTypeBits) == static_cast<unsigned>(Type::Stack))
    return stack_.change(wire::time_of(word), shared);
  const bool is_free = wire::payload_of(word) == kPayloadOf(Type::Free);
  if (!is_free && wire::payload_of(word) != kPayloadOf(Type::Allocate)) return false;
  const std::int64_t time = time_of(word);
  if (!accept(time)) return false;
  if (is_free) {
    memory_.free(time, read_once(shared[0]), read_once(shared[1]));
    return true;
  }
  return memory_.allocate(time, read_once(shared[0]), read_once(shared[1]), read_once(shared[2]),
                          std::bit_cast<wire::MemoryDetails>(read_once(shared[3])));
}

bool ThreadDecoder::decode(std::span<const std::uint64_t> words, std::int64_t limit_ns) {
  line_ = context_.clock.latest_line();
  limit_ns_ = limit_ns;
  for (std::size_t index = 0; index < words.size();) {
    const std::uint64_t word = read_once(words[index++]);
    const std::uint32_t payload = wire::payload_of(word);
    const Tag tag = wire::tag_of(word);
    if (tag != Tag::Begin && tag != Tag::End) [[unlikely]] {
      const std::size_t count = payload >> wire::kTypeBits;
      if (tag != Tag::Extended || count > words.size() - index) return false;
      const Fields fields = words.subspan(index, count);
      if (!decode_block(word, fields) && !decode_extended(word, fields)) return false;
      index += count;
    } else if (const std::int64_t time = time_of(word); !accept(time)) [[unlikely]] {
      if (time != kBeforeStart) return false;
      last_token_ += static_cast<std::uint64_t>(tag == Tag::Begin);
    } else if (tag == Tag::End) {
      end(last_token_ - payload, time);
    } else if (!begin(payload, time)) {
      return false;
    }
  }
  return true;
}

bool ThreadDecoder::decode_extended(std::uint64_t word, Fields shared) {
  const auto type = static_cast<Type>(wire::low_bits(wire::payload_of(word), wire::kTypeBits));
  if (type == Type::Text) return add_text(wire::time_of(word), shared);
  if (type == Type::Stack) return true;  // It goes on from frames that this reader never had.
  if (type == Type::PythonStack) {
    location_.reset();
    python_stack_.change(wire::time_of(word), shared);
    return true;
  }
  if (shared.size() != wire::fields_of(type)) return false;
  std::array<std::uint64_t, wire::kMaxFields> fields;
  std::ranges::transform(shared, fields.begin(), read_once);

  if (!wire::is_timed(type)) return decode_untimed(type, fields);
  if (type == Type::Arg && wire::time_of(word) == 0) return set_arg(untimed_now(), fields);
  const std::int64_t time = time_of(word);
  if (accept(time)) return decode_timed(type, time, fields);
  last_token_ += type == Type::BeginRange ? 1 : 0;
  return time == kBeforeStart;
}

bool ThreadDecoder::decode_untimed(Type type, Fields fields) {
  if (type == Type::DefineName) return define_name(fields[0], fields[1]);
  if (type == Type::Launch) {
    if (const auto launch = track_.mark_as_launch())
      context_.devices.add_launch(fields[0], fields[1], *launch);
  } else if (type == Type::Work) {
    if (text_.size() != sizeof next_work_) return may_miss_names();
    std::memcpy(&next_work_, text_.data(), sizeof next_work_);
  } else if (type == Type::Members) {
    next_members_ = text_;
  } else if (type == Type::PythonFrame) {
    add_python_frame(fields);
  } else if (type == Type::ForgetNames) {
    descriptions_.clear();
    works_.clear();
    names_.clear();
    key_indexes_.clear();
    keys_.clear();
    has_all_names_ = true;
  } else if (type == Type::InstantArgs) {
    instant_args_.clear();
  } else if (type == Type::NameThread) {
    context_.given_names.emplace_back(static_cast<std::uint32_t>(fields[0]), text_);
  } else if (const std::int64_t time = untimed_now(); time >= 0) {
    context_.events.lose(cause::kTextCut, time);
  }
  return true;
}

bool ThreadDecoder::decode_timed(Type type, std::int64_t time, Fields fields) {
  ProcessEvents& events = context_.events;
  switch (type) {
    case Type::Arg:
      return set_arg(time, fields);
    case Type::Allocate:
    case Type::Memory:
      return decode_memory(time, {.key = fields[0],
                                  .address = fields[1],
                                  .bytes = fields[2],
                                  .details = std::bit_cast<wire::MemoryDetails>(fields[3]),
                                  .stream = type == Type::Memory ? fields[4] : 0});
    case Type::EndToken:
      end(fields[0], time);
      return true;
    case Type::Step:
      events.step(time, fields[0], fields[1] != 0);
      return true;
    case Type::Recording:
      return add_switch(time, fields[0]);
    case Type::Trigger:
      add_trigger(time);
      return true;
    case Type::StackArg:
      add_stack_arg(time, fields[0]);
      return true;
    case Type::MessagePart:
      artifacts_.add_part(fields[0], text_);
      return true;
    case Type::Artifact:
      return artifacts_.finish(events.builder(), events.process(), time, fields[0]);
    case Type::Stall:
      add_stall(time, fields[0]);
      return true;
    case Type::Sample:
      return add_samples(time, fields[0]);
    case Type::UnmatchedEnd:
      events.lose(cause::kUnmatchedEnd, time);
      return true;
    case Type::BeginRange:
      return begin_range(fields[0], time);
    case Type::Autograd:
      add_autograd(time, fields);
      return true;
    case Type::Instant:
    case Type::Counter:
    case Type::Metric:
      break;
    case Type::Activity:
    case Type::LongActivity:
      if (fields[0] >= works_.size() || !works_[fields[0]]) return may_miss_names();
      context_.devices.add_activity(works_[fields[0]], time,
                                    fields.subspan(1, wire::fields_of(type) - 1));
      return true;
    case Type::NodeCaptured:
      context_.devices.add_captured_node(time, fields[0], fields[1],
                                         track_.innermost_name_outside_launches());
      return true;
    default:
      return context_.devices.add_record(type, time, fields, text_);
  }

  const std::optional<store::NameId> name = name_of(fields[0]);
  if (!name) return may_miss_names();
  if (type == Type::Instant) {
    track_.instant(*name, time, fields[1] != 0 ? instant_args_.text() : std::string_view());
  } else if (type == Type::Metric) {
    events.builder().sample(events.process(), *name, time, std::bit_cast<double>(fields[1]));
  } else {
    track_.counter(*name, time, std::bit_cast<double>(fields[1]));
  }
  return true;
}

bool ThreadDecoder::decode_memory(std::int64_t time, const wire::MemoryRecord& record) {
  store::LabelId label{};
  if (record.details.label != 0) {
    const std::optional<store::NameId> name = name_of(record.details.label - 1U);
    if (!name) return may_miss_names();
    label = store::label_of(*name);
  }
  return memory_.add(time, record, label, text_);
}

bool ThreadDecoder::add_text(std::uint64_t header, Fields words) {
  const std::size_t offset = header >> wire::kTextSizeBits;
  const std::size_t size = wire::low_bits(header, wire::kTextSizeBits);
  if (size > words.size_bytes() || offset + size > wire::kMaxTextBytes) return false;
  if (offset == 0) {
    constexpr std::size_t kKeptBytes = 4096;
    text_.clear();
    if (text_.capacity() > kKeptBytes) text_.shrink_to_fit();
  } else if (offset != text_.size()) {
    return may_miss_names();
  }
  text_.append(reinterpret_cast<const char*>(words.data()), size);
  return true;
}

bool ThreadDecoder::define_name(std::uint64_t slot, std::uint64_t kind) {
  if (slot >= wire::kNameSlots) return false;
  if (kind >= wire::kDescribedKind) {
    std::optional<Description> description =
        read_description(context_.events.builder(), kind, text_, next_members_);
    if (!description) return may_miss_names();
    if (slot >= descriptions_.size()) descriptions_.resize(std::bit_ceil(slot + 1));
    descriptions_[slot] = std::make_unique<const Description>(std::move(*description));
    return true;
  }
  if (kind >= wire::kWorkKind) {
    if (slot >= works_.size()) works_.resize(std::bit_ceil(slot + 1));
    works_[slot] = context_.devices.define_work(kind - wire::kWorkKind, next_work_, text_);
    return works_[slot] != nullptr;
  }
  if (kind == wire::kKeyKind) {
    if (slot >= key_indexes_.size()) key_indexes_.resize(std::bit_ceil(slot + 1), kUndefined);
    if (keys_.size() >= wire::kNameSlots) return false;
    key_indexes_[slot] = static_cast<std::uint32_t>(keys_.size());
    keys_.push_back(json_string(text_) + ':');
    return true;
  }
  if (slot >= names_.size()) names_.resize(std::bit_ceil(slot + 1), kUndefined);
  names_[slot] = store::number(context_.events.builder().intern(text_, checked_kind(kind)));
  return true;
}

bool ThreadDecoder::set_arg(std::int64_t time, Fields fields) {
  const std::uint64_t token = fields[0];
  const auto header = std::bit_cast<wire::ArgHeader>(fields[1]);
  const std::string* key = key_of(header.key);
  if (key == nullptr) return may_miss_names();
  tree::Arg arg{.key = *key, .append = header.append != 0};
  if (header.type == PROF_ARG_LABEL) {
    const std::string* label = key_of(fields[2]);
    if (label == nullptr) return may_miss_names();
    arg.value = {label->data(), label->size() - 1};
  } else if (format_value(header.type, fields[2])) {
    arg.value = value_;
  } else {
    return false;
  }
  if (time >= 0 || token == 0) put_arg(time, token, arg);
  return true;
}

void ThreadDecoder::put_arg(std::int64_t time, std::uint64_t token, const tree::Arg& arg) {
  tree::ArgList* args = token == 0 ? &instant_args_ : track_.args_of(token);
  if (args == nullptr) {
    context_.events.set_arg(token, time, arg);
  } else if (!args->set(arg)) {
    context_.events.lose(cause::kTooManyArgs, std::max<std::int64_t>(time, 0));
  }
}

// As text, since the ids of frames do not outlast a cut or an export.
void ThreadDecoder::add_stack_arg(std::int64_t time, std::uint64_t token) {
  const store::SiteId site = stack_.site_under({});
  const auto text = context_.stack_texts.get(site, [&] {
    std::string list;
    for (const Frame& frame : context_.events.builder().sites().describe(site).stack) {
      // With debug information, the inlined call of the API is a frame too.
      if (list.empty() &&
          (frame.file.ends_with("prof/prof.h") || frame.file.ends_with("prof/prof.hpp")))
        continue;
      append_json_string(list += list.empty() ? "" : ",", frame.label());
    }
    return std::make_shared<const std::string>('[' + list + ']');
  });
  put_arg(time, token, {.key = "\"stack\":", .value = *text});
}

void ThreadDecoder::add_trigger(std::int64_t time) {
  tree::TraceBuilder& builder = context_.events.builder();
  track_.instant(builder.intern("trigger"), time, "\"reason\":" + json_string(text_));
  builder.trigger({time, text_});
}

bool ThreadDecoder::format_value(std::uint16_t type, std::uint64_t bits) {
  value_.clear();
  switch (type) {
    case PROF_ARG_INT:
      append_json_number(value_, static_cast<std::int64_t>(bits));
      return true;
    case PROF_ARG_UINT:
      append_json_number(value_, bits);
      return true;
    case PROF_ARG_DOUBLE:
      append_json_number(value_, std::bit_cast<double>(bits));
      return true;
    case PROF_ARG_BOOL:
      value_ = bits != 0 ? "true" : "false";
      return true;
    case PROF_ARG_STRING:
      append_json_string(value_, text_);
      return true;
    case PROF_ARG_INTS:
      value_ += '[';
      for (std::size_t offset = 0; offset + sizeof(std::int64_t) <= text_.size();
           offset += sizeof(std::int64_t)) {
        std::int64_t item = 0;
        std::memcpy(&item, text_.data() + offset, sizeof item);
        if (offset != 0) value_ += ',';
        append_json_number(value_, item);
      }
      value_ += ']';
      return true;
    default:
      return false;
  }
}

bool ThreadDecoder::add_samples(std::int64_t time, std::uint64_t count) {
  // A timer misses more than this only while its thread blocks signals, and is elsewhere.
  constexpr std::uint64_t kMostAtOnce = 100;
  if (count > UINT32_MAX) return false;
  if (count > kMostAtOnce) {
    context_.events.lose(cause::kSamplesDropped, time, static_cast<std::int64_t>(count - 1));
    count = 1;
  }
  const auto tid = static_cast<std::uint32_t>(track_.track().tid.value_or(0));
  for (const store::FrameId stack = stack_.sampled_stack(); count > 0; --count) {
    context_.events.builder().add_sample(context_.events.process(), tid, header_name_,
                                         {.time = time, .stack = stack});
  }
  return true;
}

bool ThreadDecoder::add_switch(std::int64_t time, std::uint64_t change) {
  const bool is_of_profiler = change == wire::kProfilerStarted;
  if (is_of_profiler && context_.reader == wire::Reader::Profiler) context_.events.resume(time);
  if (!is_of_profiler && context_.reader == wire::Reader::Run)
    context_.note_switch(time, change != 0);
  return change <= wire::kProfilerStarted;
}

void DecoderContext::note_switch(std::int64_t time, bool is_on) {
  if (recorded.includes(time) == is_on) return;
  recorded.change(time, is_on);
  if (is_on) events.resume(time);
  events.builder().sample(events.process(), events.builder().intern(kRecordingCounter), time,
                          is_on ? 1 : 0);
}

// As a span of its own, so that the wait is not the self time of the scope around it.
void ThreadDecoder::add_stall(std::int64_t end, std::uint64_t ticks) {
  const std::int64_t start = context_.clock.to_ns(base_ticks_ - std::min(ticks, base_ticks_));
  const store::NameId name = context_.events.builder().intern(tree::kStallName, Kind::Overhead);
  if (track_.begin(name, std::min(start, end), last_token_, store::Row::kStall))
    track_.end_innermost(end);
}

}  // namespace prof::drain
