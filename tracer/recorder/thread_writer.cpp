#include "tracer/recorder/thread_writer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "tracer/recorder/own_pages.hpp"

namespace prof::recorder {
namespace {

using wire::Type;
using Fields = std::initializer_list<std::uint64_t>;

}  // namespace

ThreadWriter::~ThreadWriter() {
  if (stack_ != nullptr) unmap_pages(stack_, sizeof *stack_);
}

prof_token ThreadWriter::begin_static(std::uint32_t* site, std::string_view name, prof_kind kind) {
  std::uint32_t number = wire::payload_of(__atomic_load_n(site, __ATOMIC_ACQUIRE));
  if (number == 0) number = process.register_site(site, name, kind);
  return number != 0 ? begin(number) : begin_scope(name, kind);
}

prof_token ThreadWriter::begin_apart(std::optional<std::uint32_t> name) {
  return name && write_timed(Type::BeginRange, {*name}) ? ++prof_detail_thread.last_token : 0;
}

bool ThreadWriter::end(prof_token token) {
  const std::optional<std::uint64_t> time = chunk_.reserve_end(2);
  if (time) write(Type::EndToken, {&token, 1}, *time);
  return time.has_value();
}

[[gnu::flatten]] bool ThreadWriter::arg(prof_token token, const prof_arg& arg) {
  std::optional<std::uint32_t> key;
  std::optional<std::uint32_t> label = 0;
  // Defining the label can make the cache start afresh, without the key.
  do {
    key = number_of({arg.key, arg.key_size}, wire::kKeyKind);
    const std::uint32_t starts_before = names_.starts();
    if (arg.type == PROF_ARG_LABEL)
      label = number_of({static_cast<const char*>(arg.data), arg.size}, wire::kKeyKind);
    if (!key || !label) return false;
    if (names_.starts() != starts_before) key.reset();
  } while (!key);
  const std::uint64_t bits = arg.type == PROF_ARG_LABEL ? *label : arg.bits;
  if (arg.type == PROF_ARG_STRING || arg.type == PROF_ARG_INTS) {
    const std::size_t bytes = arg.size * (arg.type == PROF_ARG_INTS ? sizeof(std::int64_t) : 1);
    if (!write_text({static_cast<const char*>(arg.data), bytes})) return false;
  }
  const auto header = std::bit_cast<std::uint64_t>(
      wire::ArgHeader{.key = *key,
                      .type = static_cast<std::uint16_t>(arg.type),
                      .append = static_cast<std::uint16_t>(arg.append != 0)});
  // Only a span that another thread may have begun needs a time, to order the argument after it.
  const bool began_here = (prof_detail_thread.last_token - token) >> PROF_DETAIL_PAYLOAD_BITS == 0;
  return token == 0 || began_here ? write_untimed(Type::Arg, {token, header, bits})
                                  : write_timed(Type::Arg, {token, header, bits});
}

bool ThreadWriter::instant(std::string_view name, std::span<const prof_arg> args) {
  if (!args.empty() && !write_untimed(Type::InstantArgs, {})) return false;
  if (!std::ranges::all_of(args, [this](const prof_arg& one) { return arg(0, one); })) return false;
  const std::optional<std::uint32_t> number = number_of(name, PROF_KIND_SCOPE);
  return number && write_timed(Type::Instant, {*number, args.size()});
}

bool ThreadWriter::counter(Type type, std::string_view name, double value) {
  const std::optional<std::uint32_t> number = number_of(name, PROF_KIND_SCOPE);
  return number && write_timed(type, {*number, std::bit_cast<std::uint64_t>(value)});
}

bool ThreadWriter::name_other_thread(std::uint32_t tid, std::string_view name) {
  return write_text(name) && write_untimed(Type::NameThread, {tid});
}

bool ThreadWriter::activity(std::uint32_t source, const prof_activity& activity) {
  const std::string_view name = activity.name != nullptr ? activity.name : "";
  const std::uint32_t kind = wire::kWorkKind + source;
  // By content: a vendor may reuse a name's address for another.
  const std::uint64_t hash =
      (hash_of(name, kind) + 2 * XXH3_64bits(&activity.work, sizeof activity.work)) | 1;
  if (!is_defined(names_.find(hash)) && !define(name, kind, hash, &activity.work)) return false;
  const std::uint64_t work = names_.find(hash);
  const prof_activity& a = activity;
  if ((a.queued_ns | a.submitted_ns | a.completed_ns | a.bytes | a.handle | a.graph_node) == 0) {
    return write_timed(Type::Activity, {work, a.correlation, a.start_ns, a.end_ns});
  }
  return write_timed(Type::LongActivity,
                     {work, a.correlation, a.start_ns, a.end_ns, a.queued_ns, a.submitted_ns,
                      a.completed_ns, a.bytes, a.handle, a.graph_node});
}

bool ThreadWriter::device_record(Type type, const std::uint64_t* fields, std::string_view text) {
  if (text.data() != nullptr && !write_text(text)) return false;
  const std::span<const std::uint64_t> all(fields, wire::fields_of(type));
  std::optional<std::uint64_t> time = 0;
  if (wire::is_timed(type)) {
    time = chunk_.reserve_timed(words_for(all));
  } else if (!chunk_.reserve(words_for(all))) {
    return false;
  }
  if (time) write(type, all, *time);
  return time.has_value();
}

bool ThreadWriter::memory(wire::MemoryRecord record, std::string_view label) {
  if (record.details.op == wire::MemoryOp::Action) {
    if (!write_text(label)) return false;
  } else if (!label.empty()) {
    const std::optional<std::uint32_t> number = number_of(label, PROF_KIND_SCOPE);
    if (!number) return false;
    record.details.label = static_cast<std::uint16_t>(*number + 1);
  }
  const auto words =
      std::bit_cast<std::array<std::uint64_t, wire::fields_of(Type::Memory)>>(record);
  return write_timed(Type::Memory, {words[0], words[1], words[2], words[3], words[4]});
}

bool ThreadWriter::stack(const unwind::Registers& from) {
  if (stack_ == nullptr) [[unlikely]] {
    stack_ = static_cast<ThreadStack*>(map_pages(sizeof *stack_));
    if (stack_ == nullptr) return false;
  }
  const std::uint32_t generation = process.name_generation();
  if (std::exchange(stack_generation_, generation) != generation) frames_sent_ = 0;
  const std::size_t kept = stack_->update(from);
  const std::span<const std::uint64_t> frames = stack_->frames();
  if (kept == frames.size() && kept == frames_sent_) return true;
  frames_sent_ = std::min(frames_sent_, kept);
  const bool is_sent = write_frames(Type::Stack, frames_sent_, frames.subspan(frames_sent_));
  frames_sent_ = is_sent ? frames.size() : 0;
  return is_sent;
}

[[gnu::flatten]] bool ThreadWriter::write_frames(Type type, std::size_t kept,
                                                 std::span<const std::uint64_t> frames) {
  do {
    if (!chunk_.reserve(2)) return false;
    const std::size_t count = std::min<std::size_t>(frames.size(), chunk_.room() - 1);
    write(type, frames.first(count), kept);
    kept += count;
    frames = frames.subspan(count);
  } while (!frames.empty());
  return true;
}

void ThreadWriter::leave_parent() {
  chunk_.abandon();
  name_generation_.reset();
}

bool ThreadWriter::define(std::string_view name, std::uint32_t kind, std::uint64_t hash,
                          const prof_work* work) {
  const std::uint32_t generation = process.name_generation();
  if (names_.is_full() || name_generation_ != generation) {
    if (!write_untimed(Type::ForgetNames, {})) return false;
    names_.clear();
    name_generation_ = generation;
  }
  if (work != nullptr && !(write_text({reinterpret_cast<const char*>(work), sizeof *work}) &&
                           write_untimed(Type::Work, {}))) {
    return false;
  }
  const std::uint32_t slot = names_.find(hash);
  if (!write_text(name) || !write_untimed(Type::DefineName, {slot, kind})) return false;
  names_.fill(slot, hash);
  return true;
}

bool ThreadWriter::define(const wire::Description& description, std::uint64_t hash) {
  const std::uint32_t kind =
      wire::kDescribedKind + description.kind + (description.is_located ? wire::kLocatedKind : 0);
  // Half of an object would be taken for damage.
  const bool is_cut = description.args.size() > wire::kMaxTextBytes;
  return (!is_cut || write_untimed(Type::TextCut, {})) &&
         write_text(is_cut ? "" : description.args) && write_untimed(Type::Members, {}) &&
         define(description.name, kind, hash);
}

bool ThreadWriter::write_untimed(Type type, Fields fields) {
  if (!chunk_.reserve(words_for(fields))) return false;
  write(type, fields, 0);
  return true;
}

// Text goes in as many pieces as it takes, so its size does not depend on which chunks are free.
bool ThreadWriter::write_text(std::string_view text) {
  if (text.size() > wire::kMaxTextBytes && !write_untimed(Type::TextCut, {})) return false;
  const std::size_t size = std::min(text.size(), wire::kMaxTextBytes);
  std::size_t offset = 0;
  do {
    if (!chunk_.reserve(2)) return false;
    const std::size_t bytes = std::min(size - offset, (chunk_.room() - 1) * sizeof(std::uint64_t));
    const auto words = static_cast<std::uint32_t>((bytes + 7) / 8);
    std::uint64_t* word = ThreadChunk::next_word();
    *word = wire::make_extended(Type::Text, words, offset << wire::kTextSizeBits | bytes);
    std::copy_n(text.data() + offset, bytes, reinterpret_cast<char*>(word + 1));
    ThreadChunk::publish(words + 1);
    offset += bytes;
  } while (offset < size);
  return true;
}

}  // namespace prof::recorder
