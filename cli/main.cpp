// Parses the command line, and turns errors into exit statuses.
#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <prof/file_exists.hpp>

#include <algorithm>
#include <csignal>
#include <map>
#include <span>

#include "cli/commands.hpp"
#include "cli/control_command.hpp"
#include "cli/diff_command.hpp"
#include "cli/doctor_command.hpp"
#include "cli/help.hpp"
#include "cli/mem/commands.hpp"
#include "cli/merge_command.hpp"
#include "cli/terminal.hpp"
#include "collector/run/run.hpp"

namespace prof::cli {
namespace {

constexpr int kBadInput = 2;

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

template <class Value>
void add_choice(CLI::App& command, const std::string& option, const std::string& placeholder,
                Value& value, const std::string& help, const Choices<Value>& choices) {
  const std::string names =
      CLI::detail::join(choices, [](const auto& choice) { return choice.first; }, ", ");
  const auto choose = [=, &value](const std::string& given) {
    std::string name = CLI::detail::to_lower(given);
    std::ranges::replace(name, '-', '_');
    if (name.ends_with("_ns")) name.resize(name.size() - 3);  // as the JSON keys are spelled
    const auto choice = std::ranges::find(choices, name, &Choices<Value>::value_type::first);
    if (choice == choices.end())
      throw Error(option + " cannot be '" + given + "'; it takes " + names);
    value = choice->second;
  };
  command.add_option_function<std::string>(option, choose, help + ": " + names)
      ->type_name(placeholder);
}

template <class Count>
void add_count(CLI::App& command, const std::string& option, Count& count,
               const std::string& help) {
  const auto set = [=, &count](const std::string& given) {
    if (given.empty() || given.size() > 9 ||
        given.find_first_not_of("0123456789") != std::string::npos) {
      throw Error(option + " cannot be '" + given + "'; it takes a whole number below a billion");
    }
    count = static_cast<std::uint32_t>(std::stoul(given));
  };
  command.add_option_function<std::string>(option, set, help)->type_name("N");
}

CLI::Option* add_text(CLI::App& command, const std::string& option, const std::string& placeholder,
                      std::optional<std::string>& text, const std::string& help) {
  return command
      .add_option_function<std::string>(
          option, [&text](const std::string& given) { text = given; }, help)
      ->type_name(placeholder);
}

Choices<std::optional<std::string>> named(std::span<const char* const> names) {
  Choices<std::optional<std::string>> choices;
  for (const char* name : names) choices.emplace_back(name, name);
  return choices;
}

void add_plugins(CLI::App& command, std::vector<std::string>& plugins) {
  command.add_option("--plugin", plugins, "A device plug-in; may be repeated")
      ->allow_extra_args(false)
      ->type_name("LIB");
}

class CommandLine {
 public:
  CommandLine() {
    app_.footer(help::kProf.examples);
    app_.set_version_flag("--version", "prof " PROF_VERSION);
    app_.get_formatter()->column_width(24);
    app_.get_formatter()->label("REQUIRED", "");
    app_.get_formatter()->label("Positionals", "Arguments");
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.require_subcommand(0, 1);
    add_run();
    add_controls();
    add_info();
    add_doctor();
    add_summary();
    add_tree();
    add_diff();
    add_query();
    add_export();
    add_import();
    add_merge();
    add_mem();
    add_view();
    add_devices();
  }

  int execute(std::vector<std::string> words) {
    // The command's own words are none of the parser's business.
    if (!words.empty() && words.front() == "run") {
      const auto end = std::ranges::find(words, "--");
      if (end != words.end()) run_.command.assign(end + 1, words.end());
      has_separator_ = end != words.end();
      words.erase(end, words.end());
    }
    const std::string command = name_command(words);
    std::ranges::reverse(words);
    try {
      app_.parse(words);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw Error(error.what() + ("; see " + command + " --help"));
    }
    if (!app_.get_subcommands().empty()) return status_;
    std::cerr << app_.help();
    return kBadInput;
  }

 private:
  // As in "prof mem oom". Throws for a command that there is not.
  std::string name_command(const std::vector<std::string>& words) {
    std::string name = "prof";
    const CLI::App* command = &app_;
    for (const std::string& word : words) {
      if (word.starts_with('-') || command->get_subcommands({}).empty()) break;
      const auto found =
          command->get_subcommands([&](const CLI::App* one) { return one->check_name(word); });
      if (found.empty())
        throw Error(fmt::format("there is no command '{}'; see {} --help", word, name));
      command = found.front();
      name += ' ' + word;
    }
    return name;
  }

  CLI::App& add_command(const std::string& name, const help::Page& page,
                        CLI::App* parent = nullptr) {
    return *(parent != nullptr ? parent : &app_)
                ->add_subcommand(name, page.purpose)
                ->footer(page.examples)
                ->group("Commands");
  }

  CLI::App& add_reader(const std::string& name, const help::Page& page,
                       CLI::App* parent = nullptr) {
    CLI::App& command = add_command(name, page, parent);
    command.add_option("FILE", input_.file, "The trace")->required()->type_name("");
    add_text(command, "--range", "A:B", input_.range,
             "Only this time, as in 1.5s:2s, 10s: or :300ms");
    command.add_flag("--json", input_.json, "Print one JSON document");
    return command;
  }

  void add_run() {
    CLI::App& command = *add_command("run", help::kRun).prefix_command();
    add_text(command, "-o,--output", "FILE", run_.output, "Where to save it (default: a new name)");
    command.add_flag("-f,--force", run_.force, "Replace FILE if it exists");
    add_choice(command, "--level", "LEVEL", run_.level, "Detail to record",
               {{"default", Level::Default}, {"operator", Level::Operator}, {"all", Level::All}});
    command.add_flag("--heap", run_.heap, "Record every malloc, new and mmap, with its stack");
    add_text(command, "--heap-sample", "SIZE", run_.heap_sample,
             "As --heap, but a sample every SIZE, such as 512KiB");
    add_count(command, "--sample", run_.sample_hz,
              "CPU samples a second; 0 for none (default: 99)");
    command.get_option("--sample")->type_name("HZ");
    command.add_flag("--python-calls", run_.python_calls, "Record every call of a Python function");
    add_plugins(command, run_.plugins);
    command.add_flag("--no-device", run_.no_device,
                     "Leave CUDA and OpenCL alone, or to another tool");
    add_text(command, "--artifacts", "KINDS", run_.artifacts,
             "Kernel code to keep: all, none, or a list such as source,ptx");
    command.add_flag("--paused", run_.paused,
                     "Wait for prof resume, prof::resume() or cudaProfilerStart()");
    add_text(command, "--delay", "TIME", run_.delay, "Start recording after this, such as 30s");
    add_text(command, "--duration", "TIME", run_.duration,
             "Record for this long; the command runs on");
    add_text(command, "--steps", "A:B", run_.steps, "Record steps A up to, but not including, B");
    add_text(command, "--keep-last", "SIZE", run_.keep_last,
             "Keep only the end, in a file under SIZE, such as 500MB");
    add_text(command, "--slow-step", "TIME", run_.slow_step,
             "With that, save the time around any longer step");
    add_count(command, "--max-windows", run_.max_windows,
              "With that, the most that triggers may save (default: 10)");
    command.add_flag("-q,--quiet", run_.quiet, "Print only warnings and verdicts at the end");
    command.callback([this, &command] {
      std::vector<std::string> words = command.remaining();
      if (!words.empty() && words.front().starts_with('-')) throw CLI::ExtrasError({words.front()});
      if (!words.empty() && has_separator_) words.emplace_back("--");
      run_.command.insert(run_.command.begin(), words.begin(), words.end());
      status_ = run(run_);
    });
  }

  void add_controls() {
    const auto add = [this](const std::string& name, const help::Page& page,
                            run::Command order) -> CLI::App& {
      CLI::App& command = add_command(name, page);
      command.add_option("FILE", input_.file, "The trace that prof run is recording")
          ->required()
          ->type_name("");
      return *command.callback([this, order] { control(order, input_.file, reason_); });
    };
    add("pause", help::kPause, run::Command::Pause);
    add("resume", help::kResume, run::Command::Resume);
    add("trigger", help::kTrigger, run::Command::Trigger)
        .add_option("REASON", reason_, "To note in the window")
        ->type_name("");
  }

  void add_info() {
    CLI::App& command = add_reader("info", help::kInfo);
    command.add_flag("--check", check_, "Read the whole file, to find any damage");
    command.callback([this] { info(input_, check_); });
  }

  void add_doctor() {
    CLI::App& command = add_reader("doctor", help::kDoctor);
    add_count(command, "--top", doctor_.top,
              "Scopes and owners to show; 0 for all (default: 5, or 10 with --json)");
    add_count(command, "--steps", doctor_.steps,
              "Steps to show; 0 for all (default: 10, or 10,000 with --json)");
    command.add_flag("--launched-only", doctor_.launched_only,
                     "Leave out device work whose launch is not in the trace");
    command.callback([this] { examine(input_, doctor_); });
  }

  void add_summary() {
    CLI::App& command = add_reader("summary", help::kSummary);
    add_choice(command, "--view", "VIEW", summary_.view, "What to list",
               {{"spans", View::Spans},
                {"scopes", View::Scopes},
                {"kinds", View::Kinds},
                {"phases", View::Phases},
                {"operators", View::Operators},
                {"overlap", View::Overlap},
                {"memory", View::Memory},
                {"samples", View::Samples},
                {"processes", View::Processes},
                {"kernels", View::Kernels},
                {"transfers", View::Transfers},
                {"devices", View::Devices},
                {"executor", View::Executor},
                {"precision", View::Precision},
                {"artifacts", View::Artifacts}});
    command
        .add_option("--class", summary_.classes,
                    "For the executor view, a scope's class; may be repeated")
        ->allow_extra_args(false)
        ->type_name("NAME=CLASS");
    add_choice(command, "--sort", "KEY", summary_.sort, "Order",
               {{"total", SortKey::Total},
                {"self", SortKey::Self},
                {"calls", SortKey::Calls},
                {"min", SortKey::Min},
                {"max", SortKey::Max},
                {"mean", SortKey::Mean},
                {"p50", SortKey::P50},
                {"p99", SortKey::P99},
                {"share", SortKey::Total},
                {"device", SortKey::Device},
                {"name", SortKey::Name},
                {"first", SortKey::First}});
    add_count(command, "--top", summary_.top,
              "Rows to show; 0 for all (default: 25, or all with --json)");
    command.callback([this] { summary(input_, summary_); });
  }

  void add_tree() {
    CLI::App& command = add_reader("tree", help::kTree);
    add_count(command, "--depth", tree_.depth, "Levels to show");
    add_count(command, "--top", tree_.top,
              "Paths to show; 0 for all (default: 60, or all with --json)");
    command.add_flag("--bottom-up", tree_.bottom_up, "Names by self time, each above its callers");
    command.callback([this] { tree(input_, tree_); });
  }

  void add_diff() {
    CLI::App& command = add_command("diff", help::kDiff);
    command.add_option("OLD", diff_.before.file, "The trace before")->required()->type_name("");
    command.add_option("NEW", diff_.after.file, "The trace after")->required()->type_name("");
    add_text(command, "--fail-above", "PERCENT", diff_.fail_above,
             "End with status 1 if a name's time or a peak grew by more");
    command.add_flag("--whole", diff_.whole, "Compare totals, even where there are steps")
        ->excludes(add_text(command, "--step", "NAME", diff_.step,
                            "Take the spans of this name for the steps"));
    add_text(command, "--range", "A:B", diff_.range, "Only this time of each, as in 10s:");
    add_text(command, "--old-range", "A:B", diff_.before.range, "The same for OLD alone");
    add_text(command, "--new-range", "A:B", diff_.after.range, "The same for NEW alone");
    add_count(command, "--top", diff_.top,
              "Changes to show each way; 0 for all (default: 10, or all with --json)");
    command.add_flag("--markdown", diff_.markdown, "Print Markdown, for a pull request")
        ->excludes(command.add_flag("--json", diff_.json, "Print one JSON document"));
    command.callback([this] { status_ = compare_runs(diff_); });
  }

  void add_query() {
    CLI::App& command = add_reader("query", help::kQuery);
    command.add_option("SQL", sql_, "One statement, or - to read it from standard input")
        ->required()
        ->type_name("");
    command.callback([this] { query(input_, sql_); });
  }

  void add_export() {
    CLI::App& command = add_reader("export", help::kExport);
    command
        .add_option("-o,--output", output_, "Ends in .json, .json.gz, .sqlite, .folded or .profdb")
        ->required()
        ->type_name("OUT");
    command.add_flag("-f,--force", export_.replace, "Replace OUT if it exists");
    add_choice(command, "--stacks", "WHAT", export_.stacks, "What a .folded file counts",
               {{"samples", Stacks::Samples},
                {"spans", Stacks::Spans},
                {"peak", Stacks::Peak},
                {"leaked", Stacks::Leaked},
                {"allocated", Stacks::Allocated}});
    add_text(command, "--allocator", "NAME", export_.allocator,
             "For the last three, only this one");
    command
        .add_flag("--artifacts", exports_artifacts_, "Write the kernels' code, to the folder OUT")
        ->excludes("--stacks", "--allocator", "--range");
    command.callback([this] {
      if (!exports_artifacts_ && !output_.ends_with('/'))
        return export_to(input_, output_, export_);
      export_artifacts_to(input_, output_, export_.replace);
    });
  }

  void add_import() {
    CLI::App& command = add_reader("import", help::kImport);
    command.get_option("--range")->group("");  // It only says which command does that.
    command.add_option("-o,--output", output_, "Ends in .profdb")->required()->type_name("OUT");
    command.add_flag("-f,--force", force_, "Replace OUT if it exists");
    command.callback([this] { import_to(input_, output_, force_); });
  }

  void add_merge() {
    CLI::App& command = add_command("merge", help::kMerge);
    command.add_option("FILE", merge_.files, "The traces")->required()->type_name("");
    command.add_option("-o,--output", merge_.output, "Ends in .profdb")
        ->required()
        ->type_name("OUT");
    command.add_flag("-f,--force", merge_.force, "Replace OUT if it exists");
    add_count(command, "--world-size", merge_.world_size,
              "Ranks in the job (default: what the traces say)");
    command.add_flag("--json", merge_.json, "Print one JSON document");
    command.callback([this] { merge_files(merge_); });
  }

  void add_mem() {
    CLI::App& parent = *add_command("mem", help::kMem).require_subcommand(1);
    const auto add = [&](const std::string& name, const help::Page& page, mem::Report report,
                         const std::string& top) -> CLI::App& {
      CLI::App& command = add_reader(name, page, &parent);
      add_text(command, "--allocator", "NAME", mem_.allocator,
               "Only this one, or those of a place such as cuda:0");
      if (!top.empty()) add_count(command, "--top", mem_.top, top + "; 0 for all");
      return *command.callback([this, report] { mem::run(report, input_, mem_); });
    };
    add("stats", help::kMemStats, mem::stats, "Allocators and anomalies to list");
    add("peak", help::kMemPeak, mem::peak, "Sites to show");
    add("leaks", help::kMemLeaks, mem::leaks, "Sites to show");
    add_choice(add("sites", help::kMemSites, mem::sites, "Sites to show"), "--sort", "KEY",
               mem_.activity, "Order",
               {{"allocations", ActivityKey::Allocations},
                {"bytes", ActivityKey::Bytes},
                {"temporary", ActivityKey::Temporary}});

    CLI::App& blocks = add("blocks", help::kMemBlocks, mem::blocks, "Blocks and segments to show");
    add_text(blocks, "--at", "TIME", mem_.at, "A time, peak, or oom (default: the end)");
    add_choice(blocks, "--show", "WHICH", mem_.show, "Blocks",
               {{"all", PROF_BLOCKS_ALL},
                {"used", PROF_BLOCKS_USED},
                {"free", PROF_BLOCKS_FREE},
                {"small", PROF_BLOCKS_SMALL},
                {"large", PROF_BLOCKS_LARGE}});
    add_text(blocks, "--pool", "NAME", mem_.pool, "Only this pool");
    add_choice(blocks, "--sort", "KEY", mem_.largest_first, "Order",
               {{"address", false}, {"size", true}});

    add("log", help::kMemLog, mem::log, "Events to show");
    add("oom", help::kMemOom, mem::oom, "Failures to explain for each allocator");

    CLI::App& what_if = add("whatif", help::kMemWhatIf, mem::what_if, "");
    Choices<std::optional<Policy>> policies;
    for (const Policy policy : kPolicies) policies.emplace_back(to_string(policy), policy);
    add_choice(what_if, "--policy", "NAME", mem_.policy, "Only one", policies);
    add_text(what_if, "--capacity", "SIZE", mem_.capacity,
             "The most that may be reserved, or none");
    add_text(what_if, "--segment", "SIZE", mem_.segment,
             "Segments are multiples of this (default: as recorded)");
    add_text(what_if, "--split-limit", "SIZE", mem_.split_limit,
             "Larger blocks are never split (default: 4 x that); for torch, max_split_size_mb");
  }

  void add_view() {
    CLI::App& command = add_command("view", help::kView);
    add_text(command, "FILE", "", view_.file, "The trace");
    add_text(command, "--range", "A:B", view_.range, "Show and select this time, as in 1.5s:2s");
    add_choice(command, "--tab", "NAME", view_.tab, "The panel to show", named(viewer::kTabNames));
    add_text(command, "--diff", "OLD", view_.baseline, "Compare FILE with this older trace")
        ->needs("FILE");
    add_text(command, "--find", "TEXT", view_.find,
             "Select the longest span with this in its name");
    add_text(command, "--at", "TIME", view_.at, "Put the cursor here");
    add_choice(command, "--theme", "NAME", view_.theme, "Colours", named(viewer::kThemeNames));
    add_text(command, "--size", "WxH", view_.size, "Of the window, as in 1920x1080");
    CLI::Option* screenshot = add_text(command, "--screenshot", "OUT.png", view_.screenshot,
                                       "Save a picture and exit; needs no display");
    screenshot->needs("FILE");
    command.add_flag("-f,--force", view_.force, "Replace OUT.png if it exists")->needs(screenshot);
    command.callback([this] { view(view_); });
  }

  void add_devices() {
    CLI::App& command = add_command("devices", help::kDevices);
    add_text(command, "DEVICE", "", devices_.name,
             "One to describe in full, such as gpu:0 or opencl:1");
    add_plugins(command, devices_.plugins);
    command.add_flag("--json", devices_.json, "Print one JSON document");
    command.callback([this] { list_devices(devices_); });
  }

  CLI::App app_{help::kProf.purpose, "prof"};
  Input input_;
  RunArguments run_;
  DoctorArguments doctor_;
  SummaryArguments summary_;
  TreeArguments tree_;
  DiffArguments diff_;
  viewer::Arguments view_;
  DevicesArguments devices_;
  mem::Arguments mem_;
  MergeArguments merge_;
  ExportOptions export_;
  std::string sql_;
  std::string output_;
  std::string reason_ = "prof trigger";
  bool exports_artifacts_ = false;
  bool has_separator_ = false;
  bool check_ = false;
  bool force_ = false;
  int status_ = 0;
};

}  // namespace
}  // namespace prof::cli

int main(int argc, char** argv) {
  using prof::run::RunError;
  const bool is_run = argc > 1 && std::string_view(argv[1]) == "run";
  try {
    return prof::cli::CommandLine().execute({argv + 1, argv + argc});
  } catch (const RunError& error) {
    prof::cli::print_message(error.what());
    return error.status();
  } catch (const std::exception& error) {
    prof::cli::print_message(prof::FileExists::explain(error, "--force"));
    return is_run ? RunError::kOwnFailure : prof::cli::kBadInput;
  } catch (const prof::cli::Interrupted& interrupted) {
    return 128 + interrupted.signal;
  }
}
