// Marks what a C++17 program is doing, for `prof run` or a prof::Profiler. Link prof::tracer.
//
//   PROF_SCOPE("forward");                              // a constant name: the fastest form
//   prof::Scope op(node.name, prof::Kind::Operator);    // a name known only at run time
//   op.arg("rows", 64);
//
// With no recording under way each call is one predictable branch. With PROF_DISABLE defined it
// is nothing, and the library is not needed. Any thread may call; a signal handler may not.
// All text is copied.
#pragma once

#include <prof/prof.h>
#include <prof/kind.hpp>

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <utility>

namespace prof {

// Files built with and without PROF_DISABLE must not share inline definitions.
#ifdef PROF_DISABLE
inline namespace api_disabled {
#else
inline namespace api {
#endif

// A view of any string. Unlike std::string_view it takes a null pointer, as empty text.
class Text : public std::string_view {
 public:
  Text(const char* text) noexcept : std::string_view(text != nullptr ? text : "") {}
  template <class String, std::enable_if_t<std::is_convertible_v<const String&, std::string_view> &&
                                               !std::is_convertible_v<const String&, const char*>,
                                           int> = 0>
  Text(const String& text) noexcept : std::string_view(text) {}
};

// A view of a contiguous list of int64_t, such as a shape.
class Ints {
 public:
  Ints(const std::int64_t* data, std::size_t size) noexcept : data_(data), size_(size) {}
  Ints(const std::initializer_list<std::int64_t>& list) noexcept
      : Ints(std::data(list), list.size()) {}
  template <class List,
            std::enable_if_t<std::is_convertible_v<decltype(std::data(std::declval<const List&>())),
                                                   const std::int64_t*>,
                             int> = 0>
  Ints(const List& list) noexcept : Ints(std::data(list), std::size(list)) {}

  [[nodiscard]] const std::int64_t* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  const std::int64_t* data_;
  std::size_t size_;
};

// A key with a number, a bool, text or a list of integers. It only views its text and list.
class Arg {
 public:
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Arg(Text key, Number value) noexcept : Arg(key, from_number(value)) {}
  Arg(Text key, Text value) noexcept
      : Arg(key, prof_detail_arg(nullptr, PROF_ARG_STRING, 0, value.data(), value.size())) {}
  Arg(Text key, Ints values) noexcept
      : Arg(key, prof_ints(nullptr, values.data(), values.size())) {}

  [[nodiscard]] const prof_arg& c_arg() const noexcept { return arg_; }

 private:
  Arg(Text key, prof_arg value) noexcept : arg_(value) {
    arg_.key = key.data();
    arg_.key_size = key.size();
  }

  template <class Number>
  static prof_arg from_number(Number value) noexcept {
    if constexpr (std::is_same_v<Number, bool>) {
      return prof_bool(nullptr, value);
    } else if constexpr (std::is_floating_point_v<Number>) {
      return prof_double(nullptr, static_cast<double>(value));
    } else if constexpr (std::is_signed_v<Number>) {
      return prof_int(nullptr, value);
    } else {
      return prof_uint(nullptr, value);
    }
  }

  prof_arg arg_;
};

// Whether spans of this level are recorded now. Use it to skip building costly names.
inline bool enabled(Level level = Level::Default) noexcept {
  return prof_enabled(static_cast<prof_level>(level)) != 0;
}

// The same for arguments, inputs and stacks, which a Profiler can leave out.
inline bool details_enabled() noexcept { return prof_details_enabled() != 0; }

// What Scope and Range have in common: it ends when destroyed, or earlier by end().
class OpenSpan {
 public:
  OpenSpan(const OpenSpan&) = delete;
  OpenSpan& operator=(const OpenSpan&) = delete;

  // A second value for a key replaces the first.
  template <class Value>
  void arg(Text key, const Value& value) const noexcept {
    if (token_ != 0) prof_set_arg(token_, Arg(key, value).c_arg());
  }
  void arg(Text key, Ints values) const noexcept { arg<Ints>(key, values); }

  // Describes an operator's next input, in the lists `inputs`, `dtypes` and `shapes`.
  void input(Text name, Text dtype, Ints shape) const noexcept {
    if (token_ == 0) return;
    prof_append_arg(token_, prof_detail_arg("inputs", PROF_ARG_LABEL, 0, name.data(), name.size()));
    prof_append_arg(token_,
                    prof_detail_arg("dtypes", PROF_ARG_LABEL, 0, dtype.data(), dtype.size()));
    prof_append_arg(token_, Arg("shapes", shape).c_arg());
  }

  // Adds the native call stack, as the list `stack`.
  [[gnu::always_inline]] void stack() const noexcept { prof_add_stack(token_); }

  // A second call does nothing.
  void end() noexcept { prof_end(std::exchange(token_, 0)); }

 protected:
  explicit OpenSpan(prof_token token) noexcept : token_(token) {}
  OpenSpan(OpenSpan&& other) noexcept : token_(std::exchange(other.token_, 0)) {}
  OpenSpan& operator=(OpenSpan&& other) noexcept {
    prof_end(std::exchange(token_, std::exchange(other.token_, 0)));
    return *this;
  }
  ~OpenSpan() { end(); }

 private:
  prof_token token_;
};

// A span that nests in the scope that is open on this thread, and should end on this thread.
class Scope : public OpenSpan {
 public:
  [[nodiscard]] explicit Scope(Text name, Kind kind = Kind::Scope,
                               Level level = Level::Default) noexcept
      : OpenSpan(prof_detail_scope(name.data(), name.size(), static_cast<prof_kind>(kind),
                                   static_cast<prof_level>(level))) {}
};

// An operator with the id of its node in the graph, which its cost is added up by.
class OperatorScope : public Scope {
 public:
  [[nodiscard]] OperatorScope(Text name, std::int64_t id, Level level = Level::Default) noexcept
      : Scope(name, Kind::Operator, level) {
    arg("op_id", id);
  }
};

// A job of a pipeline schedule, such as "forward", on one micro-batch.
class JobScope : public Scope {
 public:
  [[nodiscard]] JobScope(Text type, std::int64_t micro_batch) noexcept : Scope(type, Kind::Job) {
    arg("micro_batch", micro_batch);
  }
};

// A span that nests in nothing. Move it to the thread that ends it.
class Range : public OpenSpan {
 public:
  Range() noexcept : OpenSpan(0) {}
  [[nodiscard]] explicit Range(Text name, Kind kind = Kind::Scope,
                               Level level = Level::Default) noexcept
      : OpenSpan(enabled(level) ? PROF_DETAIL_CALL(prof_record_range, name.data(), name.size(),
                                                   static_cast<prof_kind>(kind))
                                : 0) {}
};

// Marks a moment: prof::instant("checkpoint", {{"epoch", 3}}).
inline void instant(Text name, std::initializer_list<Arg> args = {}) noexcept {
  static_assert(sizeof(Arg) == sizeof(prof_arg) && std::is_standard_layout_v<Arg>);
  if (!enabled()) return;
  PROF_DETAIL_CALL(prof_record_instant, name.data(), name.size(),
                   reinterpret_cast<const prof_arg*>(args.begin()), args.size());
}

template <class Number>
void counter(Text name, const Number& value) noexcept {
  if (!enabled()) return;
  PROF_DETAIL_CALL(prof_record_counter, name.data(), name.size(), static_cast<double>(value));
}

// The state of a cache of tuned kernels. Reports show the latest for each `name`.
inline void tuning_cache(const char* name, std::uint64_t size, std::uint64_t hits,
                         std::uint64_t misses) noexcept {
  prof_tuning_cache(name, size, hits, misses);
}

// Ends the step that began at the previous call, or at the process's first event. It is a call even
// with no recording, since steps are counted and move a Profiler's schedule on.
inline void step() noexcept { prof_step(); }

// Marks a moment that matters. A recording with `--keep-last` saves the time around it.
inline void trigger(Text reason) noexcept {
  if (!PROF_DETAIL_IS_ON(PROF_DETAIL_STEPS)) return;
  PROF_DETAIL_CALL(prof_record_trigger, reason.data(), reason.size());
}

// For this process, under `prof run --paused`. Otherwise they do nothing.
inline void resume() noexcept { prof_resume(); }
inline void pause() noexcept { prof_pause(); }

// Names the calling thread, for later recordings too.
inline void thread_name(Text name) noexcept {
  PROF_DETAIL_CALL(prof_record_thread_name, 0, name.data(), name.size());
}

}  // namespace api
}  // namespace prof
