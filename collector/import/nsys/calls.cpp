#include <array>

#include "collector/drain/work.hpp"
#include "collector/import/nsys/host.hpp"

namespace prof::import::nsys {
namespace {

struct CallTable {
  const char* name;
  Kind kind;
  std::string_view category{};
  const char* name_column = "nameId";
};

constexpr std::array<CallTable, 11> kCallTables{{
    {"MPI_COLLECTIVES_EVENTS", Kind::Communication, "mpi", "textId"},
    {"MPI_P2P_EVENTS", Kind::Communication, "mpi", "textId"},
    {"MPI_START_WAIT_EVENTS", Kind::Communication, "mpi", "textId"},
    {"MPI_OTHER_EVENTS", Kind::Communication, "mpi", "textId"},
    {"CUDNN_EVENTS", Kind::Scope, "cudnn"},
    {"CUBLAS_EVENTS", Kind::Scope, "cublas"},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", Kind::Runtime},
    {"CUPTI_ACTIVITY_KIND_DRIVER", Kind::Runtime},
    {"OSRT_API", Kind::Scope, "os"},
    {"PROFILER_OVERHEAD", Kind::Overhead},
    {"CUPTI_ACTIVITY_KIND_OVERHEAD", Kind::Overhead},
}};

// CUPTI adds the release that brought the call, as in cudaLaunchKernel_v7000. The _v2 of
// cuMemAlloc_v2 is part of its name.
std::string_view without_version(std::string_view name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  const bool has_version = last != std::string_view::npos && name.size() - last > 4 &&
                           name.substr(0, last + 1).ends_with("_v");
  return has_version ? name.substr(0, last - 1) : name;
}

void read_table(Session& session, const CallTable& table) {
  store::Memo<std::int64_t, store::NameId> names;
  std::string args;
  for (TableRows row = session.rows(table.name); row.next();) {
    std::optional<Timeline::Span> span = session.span_of(row);
    if (!span) continue;
    const std::int64_t id = row.find(table.name_column).value_or(-1);
    span->name = names.get(id, [&] {
      const std::string name = session.string(id);
      return session.builder().intern(name.empty() ? "unknown" : without_version(name), table.kind);
    });
    const std::int64_t thread = row.number("globalTid");
    args.clear();
    if (!table.category.empty()) drain::add_member(args, "category", table.category);
    if (table.kind == Kind::Runtime) {
      span->correlation = correlation_of(row);
      if (const std::int64_t status = row.number("returnValue"); status != 0)
        drain::add_member(args, "error", status);
    }
    // It is timed apart from the calls, and need not nest with them.
    if (table.kind == Kind::Overhead) drain::add_member(args, "tid", Session::tid_of(thread));
    span->track = table.kind == Kind::Overhead ? session.async_track(thread, "nsys tracing")
                                               : session.thread(thread);
    session.timeline().add_span(*span, args);
  }
}

}  // namespace

void read_calls(Session& session) {
  for (const CallTable& table : kCallTables) read_table(session, table);
}

}  // namespace prof::import::nsys
