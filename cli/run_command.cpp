#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <prof/export.hpp>

#include "cli/commands.hpp"
#include "cli/mem/commands.hpp"
#include "cli/reports.hpp"
#include "cli/sample_view.hpp"
#include "cli/window_options.hpp"
#include "collector/base/output_file.hpp"
#include "collector/base/units.hpp"
#include "collector/run/run.hpp"

namespace prof::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kRowsAtTheEnd = 8;
// Fewer say little about where the time went.
constexpr std::int64_t kSamplesWorthShowing = 10;

std::optional<std::uint64_t> heap_interval(const RunArguments& arguments) {
  if (!arguments.heap_sample)
    return arguments.heap ? std::optional<std::uint64_t>(0) : std::nullopt;
  const std::uint64_t bytes = parse_size(*arguments.heap_sample);
  if (bytes == 0 || bytes > 1 << 30)
    throw Error("--heap-sample takes from 1 byte to 1GiB; --heap records every allocation");
  return bytes;
}

void print_next_steps(Output& out, const fs::path& file, const Trace& trace, bool has_spans) {
  const std::string word = shell_word(file.string());
  const auto suggest = [&](const std::string& command, std::string_view purpose) {
    out << fmt::format("  {:<{}}  # {}\n", command, word.size() + 28, purpose);
  };
  out << "\nNext:\n";
  switch (format_of(file)) {
    case Format::Profdb:
      suggest("prof summary " + word, has_spans ? "totals by name" : "processes by CPU time");
      suggest("prof tree " + word, has_spans ? "totals by call path" : "which started which");
      if (count_samples(trace) > 0)
        suggest(fmt::format("prof summary {} --view samples", word), "CPU time by function");
      if (!trace.devices().empty())
        suggest(fmt::format("prof summary {} --view kernels", word), "or transfers, or devices");
      if (std::ranges::any_of(trace.allocators(), &AllocatorInfo::failures)) {
        suggest(fmt::format("prof mem blocks {} --at oom", word), "the blocks at the failure");
        suggest("prof mem whatif " + word, "other policies and capacities");
      } else if (!trace.allocators().empty()) {
        suggest("prof mem stats " + word, "or peak, leaks, or sites");
      }
      suggest(fmt::format("prof export {} -o trace.json", word), "for ui.perfetto.dev");
      break;
    case Format::Folded:
      suggest("flamegraph.pl " + word, "or open it in speedscope");
      break;
    case Format::Sqlite:
      suggest("sqlite3 " + word, "see .tables");
      break;
    default:
      out << fmt::format("  open {} in ui.perfetto.dev\n", word);
  }
}

void print_closing_report(const Trace& trace, const fs::path& file) {
  const TraceInfo info = trace.info();
  const std::vector<Process> processes = trace.processes();
  Output out(STDERR_FILENO);
  out << "\n";
  out.flush();
  print_message(fmt::format("{} in {} over {}, saved in {} ({})", count_of(info.spans, "span"),
                            count_of(std::ssize(processes), "process", "processes"),
                            format_duration(info.duration_ns), file.string(), size_of_file(file)));
  if (!processes.empty() && processes.front().signal) {
    print_message(
        fmt::format("{} was ended by {}", processes.front().name, describe_end(processes.front())));
  }
  print_caveats(trace);
  out << "\n";
  const Summary summary = summarize(trace, {.top = kRowsAtTheEnd});
  // Any program may have these, and they say little of where its time went.
  const bool has_spans = std::ranges::any_of(summary.rows, [](const SummaryRow& row) {
    return row.kind != Kind::Overhead && row.kind != Kind::GarbageCollection;
  });
  if (!has_spans) {
    print_busiest_processes(out, processes, kRowsAtTheEnd);
    print_remainder(out, kRowsAtTheEnd, processes.size(), "processes", "");
    if (count_samples(trace) >= kSamplesWorthShowing) {
      out << "\n";
      print_samples(out, summarize_samples(trace, {.sort = SortKey::Self, .top = kRowsAtTheEnd}));
    }
  }
  if (info.spans > info.stalls) {
    print_summary(out << (has_spans ? "" : "\n"), summary);
    print_remainder(out, kRowsAtTheEnd, summary.names, "names", "");
  }
  mem::print_verdicts(out, trace);
  print_next_steps(out, file, trace, has_spans);
  out.flush();
}

// A format that cannot be written bit by bit is converted at the end. Until then the recording
// is a .profdb beside it, which is what remains if anything goes wrong.
void finish(const run::RunResult& result, const std::optional<fs::path>& converted,
            const RunArguments& arguments) {
  if (!result.recorded_all) {
    print_message(
        fmt::format("{} holds the run only until the recording stopped", result.trace.string()));
    return;
  }
  const Trace trace = Trace::open(result.trace);
  if (!result.was_ever_on) print_message(explain_nothing_recorded(arguments));
  if (!result.sampling_problem.empty() && !arguments.quiet)
    print_message(explain_no_samples(result.sampling_problem));
  if (converted) {
    export_with_progress(trace, *converted, {.replace = arguments.force});
    fs::remove(result.trace);
  }
  if (!arguments.quiet) return print_closing_report(trace, converted.value_or(result.trace));
  for (const std::string& warning : trace.info().warnings) print_message(warning);
  Output out(STDERR_FILENO);
  mem::print_verdicts(out, trace);
  out.flush();
}

}  // namespace

fs::path library_folder() {
  std::error_code unknown;
  return fs::read_symlink("/proc/self/exe", unknown).parent_path() / PROF_BIN_TO_LIB;
}

std::vector<fs::path> plugin_paths(const std::vector<std::string>& given) {
  std::vector<fs::path> paths(given.size());
  std::ranges::transform(given, paths.begin(),
                         [](const std::string& path) { return fs::current_path() / path; });
  return paths;
}

int run(const RunArguments& arguments) {
  if (arguments.no_device && !arguments.plugins.empty())
    throw Error("--no-device and --plugin contradict each other");
  if (arguments.command.empty())
    throw Error("there is no command to run; try: prof run -- COMMAND");
  if (arguments.sample_hz > run::kMaxSampleHz)
    throw Error(fmt::format("--sample takes up to {} samples a second", run::kMaxSampleHz));
  run::RunOptions options{
      .command = arguments.command,
      .output = arguments.output ? fs::path(run::expand_placeholders(*arguments.output))
                                 : fs::path(arguments.command.front()).filename(),
      .pick_name = !arguments.output,
      .replace = arguments.force,
      .level = arguments.level,
      .windows = windows_of(arguments),
      .keep_last = keep_last_of(arguments),
      .artifacts = artifacts_of(arguments),
      .traces_devices = !arguments.no_device,
      .python_calls = arguments.python_calls,
      .heap = heap_interval(arguments),
      .sample_hz = arguments.sample_hz,
      .plugins = plugin_paths(arguments.plugins),
      .library_folder = library_folder(),
      .on_failure = [](const std::string& reason) {
        print_message(fmt::format("{}. The recording has stopped; the program runs on.", reason));
      }};
  std::optional<fs::path> converted;
  if (arguments.output && format_of(options.output) != Format::Profdb) {
    if (arguments.keep_last)
      throw Error("--keep-last records to a .profdb; prof export converts that");
    converted =
        OutputFile(options.output, arguments.force).path();  // Refuses now, not after the run.
    options.pick_name = true;
  }

  const run::RunResult result = run::run_command(options);
  // From here on the command's status must come through, whatever happens to the report.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    finish(result, converted, arguments);
  } catch (const std::exception& error) {
    print_message(fmt::format("{}. The recording is in {}", error.what(), result.trace.string()));
  }
  // A shell ends its script at Ctrl-C only if the command died of it. Its $? is 130 either way.
  if (result.died_of_ctrl_c && getsid(0) != getpid()) std::raise(SIGINT);
  return result.exit_status;
}

}  // namespace prof::cli
