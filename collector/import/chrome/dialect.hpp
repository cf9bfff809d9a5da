// What one producer means by its categories, names and arguments.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "collector/base/json_report.hpp"
#include "collector/import/chrome/catalog.hpp"
#include "collector/import/chrome/memory_notes.hpp"

namespace prof::import::chrome {

struct Context {
  tree::TraceBuilder& builder;
  Timeline& timeline;
  Catalog& catalog;
  MemoryNotes& memory;
  std::optional<std::int64_t> origin{};  // of the trace's time, if it is not the first event
  std::int64_t end = 0;                  // of the trace, if it is after the last event
  bool has_late_names = false;

  // For metadata that changes how its process's events are read.
  void rely_on(const Event& metadata) { has_late_names |= catalog.party(metadata.pid).spans > 0; }
};

// How a span or an instant is to be stored. It starts as a scope with the event's name.
struct Reading {
  std::string_view name;
  Kind kind = Kind::Scope;
  std::optional<TrackRef> track{};     // by default the event's thread
  std::optional<std::int64_t> time{};  // where the dialect knows it better
  std::optional<std::uint64_t> correlation{};
  unsigned flags = 0;
  std::optional<std::uint16_t> depth{};
  bool is_left_out = false;
  bool is_instant = false;  // though its phase is that of a span
  std::string args;         // JSON members. A dialect that takes the event must fill them in

  void copy_args(const Event& event) {
    for (const Arg& arg : event.args) append_arg(args, arg);
  }
};

// A file need not say whose it is before its events, so each event is offered to each dialect.
class Dialect {
 public:
  explicit Dialect(Context& context) : context_(context) {}
  virtual ~Dialect() = default;
  Dialect(const Dialect&) = delete;
  Dialect& operator=(const Dialect&) = delete;

  // A member beside "traceEvents". It may throw a Json::exception, and is then left out.
  virtual void read_header(std::string_view /*key*/, const Json& /*value*/) {}
  // After the catalog has read it.
  virtual void read_metadata(const Event& /*event*/) {}
  // For every other phase. Returns true if it takes the event. The end of a pair is not offered.
  virtual bool read(const Event& event, Reading& reading) = 0;
  // Before the catalog is finished.
  virtual void finish() {}

 protected:
  Context& context_;  // NOLINT(readability-identifier-naming): as private members are named.
};

std::unique_ptr<Dialect> own_export_dialect(Context& context);
std::unique_ptr<Dialect> paddle_dialect(Context& context);
std::unique_ptr<Dialect> onnx_runtime_dialect(Context& context);
std::unique_ptr<Dialect> xla_dialect(Context& context);
std::unique_ptr<Dialect> tensorflow1_dialect(Context& context);
std::unique_ptr<Dialect> kineto_dialect(Context& context);
std::unique_ptr<Dialect> clang_dialect(Context& context);

// Kineto's "[memory]" and "[OutOfMemory]", and our "[segment]", without their allocator.
std::optional<MemoryNote> read_memory_note(const Event& event);

}  // namespace prof::import::chrome
