#include "collector/import/nsys/importer.hpp"

#include "collector/import/nsys/devices.hpp"
#include "collector/import/nsys/host.hpp"

namespace prof::import::nsys {
namespace {

// Such as events that were dropped, or tracing that could not start.
void read_diagnostics(Session& session) {
  constexpr std::int64_t kWarning = 2;
  constexpr std::int64_t kError = 3;
  for (TableRows row = session.rows("DIAGNOSTIC_EVENT"); row.next();) {
    const std::int64_t severity = row.number("severity");
    if (severity == kWarning || severity == kError)
      session.builder().warn("Nsight Systems said: " + row.text("text"));
  }
}

void set_properties(Session& session) {
  const std::int64_t origin = session.timeline().origin();
  session.builder().set_property("source", "nsys");
  session.builder().set_property("origin_ns", std::to_string(origin));
  for (TableRows row = session.rows("TARGET_INFO_SESSION_START_TIME"); row.next();) {
    // With --ts-normalize, times count from the epoch already.
    const std::int64_t start = row.number("utcEpochNs");
    if (start <= 0 || start > Timeline::kMaxTime) continue;
    session.builder().set_property("start_unix_ns",
                                   std::to_string(origin > start / 2 ? origin : start + origin));
  }
}

}  // namespace

// An export can be limited to some tables.
bool is_export(const sqlite::Database& database) {
  return std::ranges::any_of(
      std::array{"StringIds", "NVTX_EVENTS", "CUPTI_ACTIVITY_KIND_KERNEL",
                 "CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_RUNTIME"},
      [&](const char* table) { return has_table(database, table); });
}

std::int64_t import_export(const Source& source, tree::TraceBuilder& builder) {
  Session session(source, builder);
  Devices devices(session);
  read_nvtx(session);
  read_calls(session);
  devices.read();
  read_diagnostics(session);
  const std::int64_t end = session.build(std::bind_front(&Devices::add_memory, &devices));
  set_properties(session);
  return end;
}

}  // namespace prof::import::nsys
