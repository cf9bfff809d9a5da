#include "collector/import/chrome/pairs.hpp"

#include <cstring>

#include "tracer/wire/hash.hpp"

namespace prof::import::chrome {
namespace {

constexpr std::size_t kSorterBytes = 48 << 20;
constexpr std::size_t kMaxOpenBytes = 64 << 20;
constexpr std::ptrdiff_t kNamesLookedAt = 64;

std::uint64_t hash_of(std::initializer_list<std::string_view> parts) {
  std::uint64_t hash = 0;
  for (const std::string_view part : parts)
    hash = XXH3_64bits_withSeed(part.data(), part.size(), hash + 1);
  return hash;
}

// The end's value wins where both have a key.
void merge_args(std::string& args, std::string_view more) {
  if (args.empty() || more.empty()) {
    args += more;
    return;
  }
  const auto object = [](std::string_view members) {
    return Json::parse('{' + std::string(members) + '}', nullptr, false);
  };
  Json merged = object(args);
  const Json later = object(more);
  if (!merged.is_object() || !later.is_object() ||
      std::ranges::none_of(later.items(),
                           [&](const auto& item) { return merged.contains(item.key()); })) {
    args.append(1, ',').append(more);
    return;
  }
  merged.update(later);
  const std::string text = dump(merged);
  args = text.substr(1, text.size() - 2);
}

}  // namespace

Pairs::Pairs(const Source& source, Context& context)
    : context_(context), sorter_(source.scratch_folder, kSorterBytes) {}

void Pairs::add(const Half& half, std::string_view args) {
  sorter_.add({half.span.start, 0}, {reinterpret_cast<const char*>(&half), sizeof half}, args);
}

void Pairs::begin(const Event& event, const Timeline::Span& span, std::string_view args) {
  add({.key = hash_of({event.pid, event.tid}), .span = span, .is_begin = true}, args);
}

void Pairs::end(const Event& event) {
  Reading reading;
  reading.copy_args(event);
  add({.key = hash_of({event.pid, event.tid}),
       .span = {.track = context_.catalog.thread(event), .start = event.time.value_or(0)}},
      reading.args);
}

void Pairs::add_async(const Event& event, store::NameId name, std::string_view args) {
  const bool is_nestable = event.phase == 'b' || event.phase == 'e';
  const std::string_view group = event.category.empty() ? "async" : event.category;
  add({.key = hash_of({event.is_id_global ? "" : event.pid, event.category, event.id_scope,
                       event.id, is_nestable ? "" : event.name}),
       .span = {.track = context_.catalog.async(event, group),
                .name = name,
                .start = event.time.value_or(0)},
       .nested_track = context_.catalog.async(event, group, Timeline::Layout::Nested),
       .is_begin = event.phase == 'b' || event.phase == 'S',
       .is_async = true,
       .has_name = !event.name.empty()},
      args);
}

void Pairs::emit(Open& open, std::int64_t end) {
  Timeline::Span& span = open.half.span;
  span.end = end;
  if (end == Timeline::kNever) span.flags |= store::Row::kUnfinished;
  if (open.half.is_nested) span.track = open.half.nested_track;
  context_.timeline.add_span(span, open.args);
}

void Pairs::close(const Half& end, std::string_view args) {
  const auto found = open_.find(end.key);
  std::vector<Open> none;
  std::vector<Open>& stack = found != open_.end() ? found->second : none;
  const auto last = stack.rbegin() + std::min(kNamesLookedAt, std::ssize(stack));
  const auto open = std::find_if(stack.rbegin(), last, [&](const Open& one) {
    return !end.has_name || one.half.span.name == end.span.name;
  });
  if (open == last && end.is_async) {
    // It began before the recording, and its end is still a moment with a name.
    return context_.timeline.add_instant(end.span.track, end.span.name, end.span.start, args);
  }
  if (open == last) {
    Unmatched& unmatched = unmatched_[end.span.track];
    if (unmatched.count++ == 0) unmatched.first_time = end.span.start;
    return context_.timeline.reach(end.span.track, end.span.start);
  }
  open_bytes_ -= sizeof(Open) + open->args.size();
  merge_args(open->args, args);
  emit(*open, end.span.start);
  stack.erase(std::next(open).base());
  if (stack.empty()) open_.erase(found);
}

void Pairs::give_up_open() {
  std::vector<Open*> all;
  for (auto& [key, stack] : open_) {
    for (Open& open : stack) all.push_back(&open);
  }
  // The table's own order differs from run to run.
  std::ranges::stable_sort(all, {}, [](const Open* open) { return open->half.key; });
  for (Open* open : all) emit(*open, Timeline::kNever);
  open_.clear();
  open_bytes_ = 0;
}

std::map<TrackRef, Pairs::Unmatched> Pairs::finish() {
  bool has_given_up = false;
  sorter_.drain([&](const Sorter::Key&, std::string_view record) {
    Half half{};
    std::memcpy(&half, record.data(), sizeof half);
    record.remove_prefix(sizeof half);
    if (!half.is_begin) return close(half, record);
    open_bytes_ += sizeof(Open) + record.size();
    if (open_bytes_ > kMaxOpenBytes) {
      give_up_open();
      open_bytes_ = sizeof(Open) + record.size();
      has_given_up = true;
    }
    std::vector<Open>& stack = open_[half.key];
    if (half.is_async && !stack.empty()) half.is_nested = stack.back().half.is_nested = true;
    stack.push_back({half, std::string(record)});
  });
  give_up_open();
  if (has_given_up)
    context_.builder.warn(
        "too many ranges were open at once, so some that did end are shown as unfinished");
  return std::move(unmatched_);
}

}  // namespace prof::import::chrome
