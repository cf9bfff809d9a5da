#include "collector/import/chrome/importer.hpp"
namespace prof::import::chrome {
std::int64_t import_trace_events(const Source&, tree::TraceBuilder&) {
  throw Error("trace-event JSON is not read yet");
}
}  // namespace prof::import::chrome
