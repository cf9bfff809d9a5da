#include "cli/window_options.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <prof/artifacts.h>

#include "collector/base/units.hpp"

namespace prof::cli {
namespace {

template <class Parse>
auto value_of(std::string_view option, const std::string& given, Parse parse) {
  try {
    return parse(given);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", option, error.what()));
  }
}

std::int64_t positive_time(std::string_view option, const std::string& given) {
  const std::int64_t ns = value_of(option, given, parse_time);
  if (ns <= 0) throw Error(fmt::format("{} takes a time above 0", option));
  return ns;
}

run::Windows::Steps parse_steps(const std::string& given) {
  const std::vector<std::string> ends = absl::StrSplit(given, ':');
  run::Windows::Steps steps{.first = 0, .end = UINT64_MAX};
  if (ends.size() != 2 || (!ends[0].empty() && !absl::SimpleAtoi(ends[0], &steps.first)) ||
      (!ends[1].empty() && !absl::SimpleAtoi(ends[1], &steps.end)) || steps.first >= steps.end) {
    throw Error("--steps cannot be '" + given +
                "'; it takes A:B, as in 10:13 for steps 10, 11 and 12, or 10: or :3");
  }
  return steps;
}

}  // namespace

run::Windows windows_of(const RunArguments& arguments) {
  if (arguments.steps && (arguments.paused || arguments.delay || arguments.duration))
    throw Error(
        "--steps says when to record by itself; it takes no --paused, --delay or --duration");
  run::Windows windows{.is_paused = arguments.paused};
  if (arguments.delay) windows.delay_ns = value_of("--delay", *arguments.delay, parse_time);
  if (arguments.duration) windows.duration_ns = positive_time("--duration", *arguments.duration);
  if (arguments.steps) windows.steps = parse_steps(*arguments.steps);
  return windows;
}

drain::KeepLast keep_last_of(const RunArguments& arguments) {
  if (!arguments.keep_last && (arguments.slow_step || arguments.max_windows))
    throw Error("--slow-step and --max-windows are for a run with --keep-last");
  drain::KeepLast keep_last;
  if (arguments.slow_step)
    keep_last.slow_step_ns = positive_time("--slow-step", *arguments.slow_step);
  if (arguments.max_windows) keep_last.max_windows = *arguments.max_windows;
  if (!arguments.keep_last) return keep_last;
  return value_of("--keep-last", *arguments.keep_last, [&](const std::string& given) {
    keep_last.bytes = std::max<std::uint64_t>(parse_size(given), 1);
    keep_last.check();
    return keep_last;
  });
}

std::optional<std::string> artifacts_of(const RunArguments& arguments) {
  if (!arguments.artifacts) return std::nullopt;
  std::vector<std::string> known;
  for (unsigned kind = 0; const char* name = prof_artifact_kind_name(kind); ++kind)
    known.emplace_back(name);
  std::vector<std::string> kinds = absl::StrSplit(absl::AsciiStrToLower(*arguments.artifacts), ',');
  for (std::string& kind : kinds) {
    absl::StripAsciiWhitespace(&kind);
    if (std::ranges::count(known, kind) == 0 &&
        (kinds.size() > 1 || (kind != "all" && kind != "none")))
      throw Error(fmt::format("--artifacts cannot have '{}'; it takes all, none, or some of {}",
                              kind, fmt::join(known, ",")));
  }
  return fmt::format("{}", fmt::join(kinds, ","));
}

std::string explain_nothing_recorded(const RunArguments& arguments) {
  if (arguments.steps)
    return "no process reached the first step of --steps; steps are calls of prof::step(), or of a "
           "PyTorch optimizer";
  if (arguments.delay) return "the command ended before --delay did, so none of it was recorded";
  return "the run was paused, and nothing resumed it: not prof resume, prof::resume() or "
         "cudaProfilerStart()";
}

}  // namespace prof::cli
