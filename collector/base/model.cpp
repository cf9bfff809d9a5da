#include <fmt/format.h>
#include <prof/model.hpp>

#include <ostream>

#include "collector/base/text.hpp"

namespace prof {

std::string_view to_string(TrackKind kind) {
  switch (kind) {
    case TrackKind::Thread:
      return "thread";
    case TrackKind::Stream:
      return "stream";
    case TrackKind::Step:
      return "step";
    case TrackKind::Async:
      return "async";
  }
  return "unknown";
}

std::ostream& operator<<(std::ostream& out, const Span& span) {
  return out << fmt::format("{} {} #{} track={} start={}ns duration={}ns self={}ns args={}{}",
                            to_string(span.kind), json_string(span.name),
                            static_cast<std::uint64_t>(span.id),
                            static_cast<std::uint32_t>(span.track), span.start_ns, span.duration_ns,
                            span.self_ns, printable(span.args), span.finished ? "" : " unfinished");
}

}  // namespace prof
