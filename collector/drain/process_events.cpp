#include "collector/drain/process_events.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collector/base/units.hpp"
#include "tracer/wire/records.hpp"

namespace prof::drain {
namespace {

using tree::TrackBuilder;

constexpr std::size_t kMaxRetiredWithOpenSpans = 10'000;

}  // namespace

TrackBuilder& ProcessEvents::add_thread(std::uint32_t tid, bool is_aside) {
  TrackBuilder& added =
      is_aside ? builder_.add_track({.process = process_, .kind = TrackKind::Thread, .tid = tid})
               : builder_.add_thread(process_, tid);
  threads_.emplace(added.track().id, &added);
  return added;
}

void ProcessEvents::retire_thread(TrackBuilder& track, std::int64_t time) {
  if (track.has_open_spans() && retired_.size() < kMaxRetiredWithOpenSpans) {
    retired_.insert(track.track().id);
    return;
  }
  threads_.erase(track.track().id);
  builder_.close_track(track, time);
}

void ProcessEvents::begin_range(store::NameId name, std::int64_t time, std::uint64_t token,
                                std::string_view args) {
  waiting_.push_back({.time = time, .token = token, .name = name, .type = Type::BeginRange});
  if (!args.empty())
    waiting_.back().arg = std::make_unique<StoredArg>(StoredArg{.value = std::string(args)});
}

void ProcessEvents::end(std::uint64_t token, std::int64_t time) {
  waiting_.push_back({.time = time, .token = token, .type = Type::End});
}

void ProcessEvents::set_arg(std::uint64_t token, std::int64_t time, const tree::Arg& arg) {
  waiting_.push_back(
      {.time = time,
       .token = token,
       .arg = std::make_unique<StoredArg>(StoredArg{
           .key = std::string(arg.key), .value = std::string(arg.value), .append = arg.append}),
       .type = Type::Arg});
}

void ProcessEvents::step(std::int64_t time, std::uint64_t number, bool is_implied) {
  waiting_.push_back(
      {.time = time, .token = number, .type = is_implied ? Type::ImpliedStep : Type::Step});
}

void ProcessEvents::add_to_phase(Kind phase, const PhaseTrack::Operator& one) {
  waiting_.push_back({.time = one.end,
                      .token = static_cast<std::uint64_t>(one.start),
                      .node = one.node,
                      .type = phase == Kind::Forward ? Type::Forward : Type::Backward});
}

void ProcessEvents::load_data(std::int64_t time) {
  waiting_.push_back({.time = time, .type = Type::LoadData});
}

void ProcessEvents::resume(std::int64_t time) {
  waiting_.push_back({.time = time, .type = Type::Resume});
}

void ProcessEvents::apply_before(std::int64_t horizon) { apply(horizon, horizon); }

void ProcessEvents::apply(std::int64_t until, std::int64_t horizon) {
  if (!std::ranges::is_sorted(waiting_, {}, &Event::time)) {
    std::ranges::stable_sort(waiting_, {}, &Event::time);
  }
  auto event = waiting_.begin();
  for (; event != waiting_.end() && event->time < until; ++event) {
    if (apply(*event)) continue;
    // A coarse clock can give an end the time of its begin, on a thread that was read later.
    const auto is_begin_or_later = [&](const Event& other) {
      return other.time != event->time ||
             (other.type == Type::BeginRange && other.token == event->token);
    };
    const auto begin = std::find_if(event, waiting_.end(), is_begin_or_later);
    if (begin != waiting_.end() && begin->time == event->time) {
      std::rotate(event, begin, begin + 1);
      apply(*event);
    } else if (event->type == Type::End && event->time < horizon) {
      count_unmatched(*event);
    }
  }
  waiting_.erase(waiting_.begin(), event);
}

TrackBuilder& ProcessEvents::track(TrackBuilder*& slot, TrackKind kind, const char* name) {
  if (slot == nullptr)
    slot = &builder_.add_track({.process = process_, .kind = kind, .name = name});
  return *slot;
}

template <class Try>
bool ProcessEvents::on_any_track(Try attempt) {
  return (ranges_ != nullptr && attempt(*ranges_)) ||
         std::ranges::any_of(threads_, [&](const auto& thread) { return attempt(*thread.second); });
}

bool ProcessEvents::apply(const Event& event) {
  switch (event.type) {
    case Type::BeginRange:
      apply_begin(event);
      break;
    case Type::Arg:
      return on_any_track([&](TrackBuilder& candidate) {
        tree::ArgList* args = candidate.args_of(event.token);
        if (args != nullptr &&
            !args->set(
                {.key = event.arg->key, .value = event.arg->value, .append = event.arg->append})) {
          lose(cause::kTooManyArgs, event.time);
        }
        return args != nullptr;
      });
    case Type::End:
      return apply_end(event);
    case Type::Step:
    case Type::ImpliedStep:
      apply_step(event.time, event.token, event.type == Type::ImpliedStep);
      break;
    case Type::Resume:
      phases_.end_step();
      resumed_at_ = event.time;
      break;
    case Type::Forward:
      phases_.add_forward({static_cast<std::int64_t>(event.token), event.time, event.node});
      break;
    case Type::Backward:
      phases_.add_backward({static_cast<std::int64_t>(event.token), event.time, event.node});
      break;
    case Type::LoadData:
      phases_.load_data(event.time);
      break;
  }
  return true;
}

void ProcessEvents::apply_begin(const Event& begin) {
  TrackBuilder& ranges = track(ranges_, TrackKind::Async, "ranges");
  if (!ranges.begin_apart(begin.name, begin.time, begin.token)) {
    lose(cause::kTooManyOpen, begin.time);
    note_skipped_begin();
  } else if (begin.arg) {
    ranges.args_of(begin.token)->add(begin.arg->value);
  }
}

bool ProcessEvents::apply_end(const Event& end) {
  TrackBuilder* owner = nullptr;
  if (!on_any_track([&](TrackBuilder& candidate) {
        return (owner = &candidate)->end_out_of_order(end.token, end.time);
      })) {
    return false;
  }
  if (owner == ranges_) return true;
  if (retired_.contains(owner->track().id)) {
    if (owner->has_open_spans()) return true;
    retired_.erase(owner->track().id);
    retire_thread(*owner, end.time);
  } else if (!std::exchange(has_warned_of_moved_scopes_, true)) {
    builder_.warn(
        "a scope ended on another thread than it began on, so later scopes of its first thread may "
        "be shown inside it; use prof::Range for work that moves between threads");
  }
  return true;
}

void ProcessEvents::count_unmatched(const Event& end) {
  if (end.token >= wire::kTokensPerChunk && end.token < first_token_) return;
  if (skipped_begins_ > 0) {
    --skipped_begins_;
  } else {
    lose(cause::kUnmatchedEnd, end.time);
  }
}

void ProcessEvents::apply_step(std::int64_t time, std::uint64_t number, bool is_implied) {
  TrackBuilder& steps = track(steps_, TrackKind::Step, "steps");
  if (!step_name_) step_name_ = builder_.intern("step", Kind::Step);
  const bool follows_last = step_count_ > 0 && number == last_step_ + 1;
  const std::optional<std::int64_t> first_phase = phases_.end_step();
  const std::int64_t first = is_implied ? first_phase.value_or(first_event_) : first_event_;
  const std::int64_t start =
      std::max(steps.last_time(), follows_last ? 0 : std::min(resumed_at_.value_or(first), time));
  last_step_ = number;
  const std::string shown = std::to_string(number - std::min(number, step_options_.first));
  steps.begin(*step_name_, start, ++step_count_);
  steps.args_of(step_count_)->set({.key = "\"step\":", .value = shown});
  steps.end_innermost(time);
  // The first has the program's start in it, and one across a pause is not all there.
  if (follows_last && resumed_at_.value_or(0) <= start && step_options_.slow_ns != 0 &&
      time - start > step_options_.slow_ns)
    builder_.trigger({time, fmt::format("step {} took {}", shown, format_duration(time - start))});
}

void ProcessEvents::close(std::int64_t horizon, std::int64_t time) {
  apply(INT64_MAX, horizon);
  phases_.close(time);
  if (constexpr int kLoop = 3; step_count_ == 0 && phases_.backward_passes() >= kLoop) {
    builder_.warn(
        "there were backward passes but no steps: PyTorch does not mark an optimizer that is "
        "compiled or runs in a hook. Call prof.step() after each update");
  }
  for (const auto& [id, thread] : threads_) builder_.close_track(*thread, time);
  for (TrackBuilder* shared : {ranges_, steps_}) {
    if (shared != nullptr) builder_.close_track(*shared, time);
  }
}

}  // namespace prof::drain
