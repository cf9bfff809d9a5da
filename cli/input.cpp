#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"
#include "collector/base/units.hpp"

namespace prof::cli {

Trace Input::open() const {
  const TimeRange window = range ? parse_range(*range) : TimeRange{};
  const Trace trace = [this] {
    const CatchInterrupts interrupts;
    return Trace::open(file, ProgressLine("Importing").callback());
  }();
  const TimeRange extent = trace.extent();
  if (window.start_ns > extent.end_ns || window.end_ns <= extent.start_ns) {
    throw Error(fmt::format("the range is outside the trace, which runs from {} to {}",
                            format_duration(extent.start_ns), format_duration(extent.end_ns)));
  }
  return trace.window(window);
}

}  // namespace prof::cli
