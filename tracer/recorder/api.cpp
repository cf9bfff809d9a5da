// The entry points for programs, and for a Profiler.
#include <unistd.h>

#include "tracer/recorder/chunk_supply.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/recorder/listeners.hpp"
#include "tracer/recorder/mirror.hpp"
#include "tracer/recorder/thread_slot.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::recorder {
namespace {

template <class Begin>
prof_token begin_if_wanted(std::string_view name, prof_kind kind, prof_level level, Begin begin) {
  const std::uint32_t wanted = prof_detail_switches_for(kind, level) &
                               ~std::uint32_t{PROF_DETAIL_MIRROR | PROF_DETAIL_STALE};
  const prof_token mirrored = mirror::push(name, level);
  return mirrored | (prof_detail_is_on(wanted) != 0 ? record(begin) : 0);
}

// These say what a span is, and are no details.
bool is_identity(const prof_arg& arg) {
  const std::string_view key(arg.key, arg.key_size);
  return key == "op_id" || key == "micro_batch";
}

void choose(bool on) {
  if (this_thread.busy || !has_left_parent()) return;
  if (!on && prof_detail_is_on(PROF_DETAIL_STEPS) != 0)
    prof_detail_announce(wire::Moment::LastCall);
  if (!process.choose(on)) return;
  record([=](ThreadWriter& writer) { return writer.write_timed(wire::Type::Recording, {on}); });
  if (on) prof_detail_announce(wire::Moment::Start);
}

void end_step(StepSource source) {
  if (this_thread.busy || !has_left_parent() || !process.takes_step_from(source)) return;
  const std::uint64_t step = process.count_step();
  if (prof_detail_is_on(PROF_DETAIL_STEPS) != 0)
    record([=](ThreadWriter& writer) {
      return writer.write_timed(wire::Type::Step, {step, source == StepSource::Framework});
    });
  if (const std::optional<bool> on = process.switch_after(step + 1)) choose(*on);
  // Not where the pause was seen to end, which may have been inside an allocator.
  if (process.take_resumed()) prof_detail_announce(wire::Moment::Start);
  announce_step();
}

}  // namespace
}  // namespace prof::recorder

namespace mirror = prof::recorder::mirror;
using prof::recorder::process;
using prof::recorder::record;
using prof::recorder::ThreadWriter;
using prof::wire::Type;

PROF_DETAIL_API uint32_t prof_detail_refresh() {
  using namespace prof::recorder;
  if (this_thread.busy || ProcessRecorder::is_locked_by_this_thread() || !has_left_parent())
    return 0;
  this_thread.busy = true;
  const std::uint32_t switches = process.refresh();
  this_thread.busy = false;
  return switches;
}

PROF_DETAIL_API prof_token prof_detail_begin_static(uint32_t* site, const char* name,
                                                    prof_kind kind, prof_level level) {
  const std::string_view text = name != nullptr ? name : "";
  return prof::recorder::begin_if_wanted(text, kind, level, [=](ThreadWriter& writer) {
    return writer.begin_static(site, text, kind);
  });
}

PROF_DETAIL_API prof_token prof_detail_begin_named(const char* name, size_t size, prof_kind kind,
                                                   prof_level level) {
  return prof::recorder::begin_if_wanted({name, size}, kind, level, [=](ThreadWriter& writer) {
    return writer.begin_scope({name, size}, kind);
  });
}

[[gnu::flatten]] PROF_DETAIL_API prof_token prof_record_scope(const char* name, size_t size,
                                                              prof_kind kind) {
  return record([=](ThreadWriter& writer) { return writer.begin_scope({name, size}, kind); });
}

PROF_DETAIL_API prof_token prof_record_range(const char* name, size_t size, prof_kind kind) {
  return record([=](ThreadWriter& writer) { return writer.begin_range({name, size}, kind); });
}

PROF_DETAIL_API void prof_record_end(prof_token token) {
  const prof_token own = mirror::unmarked(token);
  if (own != 0) record([=](ThreadWriter& writer) { return writer.end(own); });
  if (own != token) mirror::pop();
}

PROF_DETAIL_API void prof_detail_call_arg(prof_token call, const prof_arg* arg) {
  if (call != 0) record([=](ThreadWriter& writer) { return writer.arg(call, *arg); });
}

PROF_DETAIL_API void prof_record_arg(prof_token token, const prof_arg* arg) {
  if (process.keeps_details() || prof::recorder::is_identity(*arg))
    prof_detail_call_arg(mirror::unmarked(token), arg);
}

PROF_DETAIL_API void prof_record_stack(prof_token token) {
  const prof::unwind::Registers from = prof::wire::caller();
  const prof_token own = mirror::unmarked(token);
  if (own == 0 || !process.keeps_details()) return;
  record([&](ThreadWriter& writer) {
    return writer.stack(from) && writer.write_timed(Type::StackArg, {own});
  });
}

PROF_DETAIL_API void prof_record_instant(const char* name, size_t size, const prof_arg* args,
                                         size_t count) {
  record([=](ThreadWriter& writer) { return writer.instant({name, size}, {args, count}); });
}

PROF_DETAIL_API void prof_record_counter(const char* name, size_t size, double value) {
  record([=](ThreadWriter& writer) { return writer.counter(Type::Counter, {name, size}, value); });
}

PROF_DETAIL_API void prof_detail_metric(const char* name, size_t size, double value) {
  record([=](ThreadWriter& writer) { return writer.counter(Type::Metric, {name, size}, value); });
}

PROF_DETAIL_API void prof_record_step() {
  prof::recorder::end_step(prof::recorder::StepSource::Program);
}

PROF_DETAIL_API void prof_detail_implied_step() {
  prof::recorder::end_step(prof::recorder::StepSource::Framework);
}

PROF_DETAIL_API void prof_detail_forget_step_source() { process.forget_step_source(); }

PROF_DETAIL_API void prof_record_trigger(const char* reason, size_t size) {
  record([=](ThreadWriter& writer) {
    return writer.device_record(Type::Trigger, nullptr, {size != 0 ? reason : "", size});
  });
}

PROF_DETAIL_API void prof_record_switch(int on) {
  if (process.obeys_program()) prof::recorder::choose(on != 0);
}

PROF_DETAIL_API void prof_record_unmatched_end() {
  record([](ThreadWriter& writer) { return writer.write_timed(Type::UnmatchedEnd, {}); });
}

PROF_DETAIL_API void prof_record_thread_name(uint32_t tid, const char* name, size_t size) {
  if (tid != 0 && tid != static_cast<uint32_t>(gettid())) {
    record([=](ThreadWriter& writer) { return writer.name_other_thread(tid, {name, size}); });
    return;
  }
  prof::recorder::with_writer([=](ThreadWriter& writer) {
    writer.chunk().rename({name, size});
    return true;
  });
}

PROF_DETAIL_API int prof_detail_attach(uint32_t version, prof::wire::ClockKind clock,
                                       prof::wire::Attachment* attachment) {
  if (version != prof::wire::kVersion) return EPROTO;
  return process.attach_profiler(clock, *attachment);
}

PROF_DETAIL_API void prof_detail_set_switches(uint32_t switches) {
  process.set_profiler_switches(switches);
}

PROF_DETAIL_API void prof_detail_detach() { process.detach(prof::wire::Reader::Profiler); }

PROF_DETAIL_API void prof_detail_mute_thread() { prof::recorder::this_thread.busy = true; }

PROF_DETAIL_API bool prof_detail_is_attached() { return process.is_recording(); }
PROF_DETAIL_API uint32_t prof_detail_generation() { return process.name_generation(); }
PROF_DETAIL_API uint32_t prof_detail_run_switches() { return process.run_switches(); }

PROF_DETAIL_API bool prof_detail_await_commit() {
  const prof::recorder::Guest guest;
  return prof::recorder::await_commit(prof::wire::Reader::Profiler);
}
