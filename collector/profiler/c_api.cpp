// <prof/profiler.h>, on the C++ interface.
#include <fmt/format.h>
#include <prof/profiler.h>
#include <prof/export.hpp>
#include <prof/nodes.hpp>
#include <prof/profiler.hpp>
#include <prof/query.hpp>
#include <prof/summary.hpp>

#include <array>
#include <cstring>
#include <span>

struct prof_profiler : prof::Profiler {
  using prof::Profiler::Profiler;
};
struct prof_trace : prof::Trace {};

namespace prof {
namespace {

thread_local std::array<char, 1024> last_error;

template <class Action>
int guarded(const Action& action) noexcept {
  try {
    action();
    return 0;
  } catch (const std::exception& error) {
    std::strncpy(last_error.data(), error.what(), last_error.size() - 1);
    return -1;
  }
}

// So that one failure, which gave NULL, does not lead to a crash.
template <class Object>
Object& given(Object* object) {
  if (object == nullptr) throw Error("a null pointer was given");
  return *object;
}

const char* text_of(const char* text) { return &given(text); }

ProfilerOptions options_from(const prof_profiler_options& c) {
  ProfilerOptions options{.output = c.output != nullptr ? c.output : "",
                          .level = static_cast<Level>(c.level),
                          .replace = c.replace != 0,
                          .host = (c.without & PROF_WITHOUT_HOST) == 0,
                          .devices = (c.without & PROF_WITHOUT_DEVICES) == 0,
                          .memory = (c.without & PROF_WITHOUT_MEMORY) == 0,
                          .details = (c.without & PROF_WITHOUT_DETAILS) == 0,
                          .keep_last = c.keep_last_bytes,
                          .slow_step = std::chrono::nanoseconds(c.slow_step_ns)};
  for (const char* plugin : std::span(c.plugins, c.plugin_count))
    options.plugins.emplace_back(text_of(plugin));
  if (c.device_timeout_ms != 0)
    options.device_timeout = std::chrono::milliseconds(c.device_timeout_ms);
  if (c.max_windows != 0) options.max_windows = c.max_windows;
  const prof_schedule& steps = c.schedule;
  if ((steps.skip | steps.closed | steps.warm_up | steps.record | steps.repeat) != 0)
    options.schedule = {steps.skip, steps.closed, steps.warm_up, steps.record, steps.repeat};
  if (c.on_result != nullptr) {
    options.on_result = [call = c.on_result, context = c.context](const Trace& trace) {
      const prof_trace result{trace};
      call(context, &result);
    };
  }
  return options;
}

class NodeText {
 public:
  prof_node to_c(const Node& node, std::size_t depth) {
    name_ = node.name();
    args_ = node.args_json();
    prof_node c{.type = static_cast<prof_node_type>(node.type()),
                .kind = static_cast<prof_kind>(node.kind()),
                .depth = static_cast<std::uint32_t>(depth),
                .finished = node.finished() ? 1 : 0,
                .name = name_.c_str(),
                .args = args_.c_str(),
                .id = static_cast<std::uint64_t>(node.id()),
                .parent = static_cast<std::uint64_t>(node.parent_id()),
                .start_ns = node.start_ns(),
                .end_ns = node.end_ns(),
                .self_ns = node.self_ns(),
                .pid = node.process().pid,
                .tid = node.track().tid.value_or(0),
                .place = ""};
    if (c.type != PROF_NODE_MEMORY) return c;
    const MemoryEvent event = node.memory_event();
    c.place = node.allocator().place.c_str();
    c.address = event.address;
    c.change_bytes = event.change_bytes();
    c.allocated_bytes = event.allocated_bytes;
    c.reserved_bytes = event.reserved_bytes;
    c.peak_allocated_bytes = event.peak_allocated_bytes;
    c.peak_reserved_bytes = event.peak_reserved_bytes;
    return c;
  }

 private:
  std::string name_;
  std::string args_;
};

// With no recursion: scopes can be nested deeper than a stack allows.
template <class Visit>
void walk(const Trace& trace, const Visit& visit) {
  NodeText text;
  std::vector<Nodes::Iterator> path{NodeTree(trace).roots().begin()};
  while (!path.empty()) {
    if (path.back() == Nodes::end()) {
      path.pop_back();
      if (!path.empty()) ++path.back();
      continue;
    }
    if (!visit(text.to_c(*path.back(), path.size() - 1))) return;
    path.push_back(path.back()->children().begin());
  }
}

std::optional<std::string> text_of(const Query::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return fmt::to_string(*real);
  if (const auto* text = std::get_if<std::string_view>(&value)) return std::string(*text);
  const auto* blob = std::get_if<std::span<const std::byte>>(&value);
  if (blob == nullptr) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(blob->data()), blob->size());
}

}  // namespace
}  // namespace prof

using prof::given;
using prof::guarded;

const char* prof_last_error() { return prof::last_error.data(); }

prof_profiler* prof_profiler_create(const prof_profiler_options* options) {
  prof_profiler* profiler = nullptr;
  guarded([&] {
    profiler = new prof_profiler(
        prof::options_from(options != nullptr ? *options : prof_profiler_options{}));
  });
  return profiler;
}

void prof_profiler_destroy(prof_profiler* profiler) { delete profiler; }
int prof_profiler_prepare(prof_profiler* profiler) {
  return guarded([=] { given(profiler).prepare(); });
}
int prof_profiler_start(prof_profiler* profiler) {
  return guarded([=] { given(profiler).start(); });
}
void prof_profiler_reset(prof_profiler* profiler) {
  guarded([=] { given(profiler).reset(); });
}
int prof_profiler_is_active(const prof_profiler* profiler) {
  return profiler != nullptr && profiler->active() ? 1 : 0;
}

int prof_profiler_stop(prof_profiler* profiler, prof_trace** trace) {
  if (trace != nullptr) *trace = nullptr;
  return guarded([=] {
    const prof::Trace result = given(profiler).stop();
    if (trace != nullptr) *trace = new prof_trace{result};
  });
}

prof_trace* prof_trace_open(const char* path) {
  prof_trace* trace = nullptr;
  guarded([&] { trace = new prof_trace{prof::Trace::open(prof::text_of(path))}; });
  return trace;
}

void prof_trace_close(prof_trace* trace) { delete trace; }
const char* prof_trace_path(const prof_trace* trace) {
  return trace != nullptr ? trace->path().c_str() : "";
}

int prof_trace_save(const prof_trace* trace, const char* path, int replace) {
  return guarded(
      [=] { prof::export_trace(given(trace), prof::text_of(path), {.replace = replace != 0}); });
}

int prof_trace_walk(const prof_trace* trace, int (*visit)(void*, const prof_node*), void* context) {
  return guarded([=] {
    prof::walk(given(trace), [=](const prof_node& node) { return visit(context, &node) == 0; });
  });
}

int prof_trace_summarize(const prof_trace* trace, int (*visit)(void*, const prof_summary_row*),
                         void* context) {
  return guarded([=] {
    for (const prof::SummaryRow& row : prof::summarize(given(trace)).rows) {
      const prof_summary_row c{row.name.c_str(), static_cast<prof_kind>(row.kind),
                               row.calls,        row.total_ns,
                               row.self_ns,      row.min_ns,
                               row.max_ns,       row.mean_ns,
                               row.p50_ns,       row.p99_ns,
                               row.device_ns};
      if (visit(context, &c) != 0) return;
    }
  });
}

int prof_trace_query(const prof_trace* trace, const char* sql,
                     int (*visit)(void*, size_t, const char* const*), void* context) {
  return guarded([=] {
    prof::Query query(given(trace), prof::text_of(sql));
    std::vector<std::optional<std::string>> texts(query.columns().size());
    std::vector<const char*> values(texts.size());
    while (query.next()) {
      for (std::size_t column = 0; column < texts.size(); ++column) {
        const std::optional<std::string>& text = texts[column] = prof::text_of(query.value(column));
        values[column] = text ? text->c_str() : nullptr;
      }
      if (visit(context, values.size(), values.data()) != 0) return;
    }
  });
}
