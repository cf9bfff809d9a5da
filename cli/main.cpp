// Parses the command line, and turns errors into exit statuses.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <csignal>
#include <map>

#include "cli/commands.hpp"
#include "cli/help.hpp"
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
    add_info();
    add_summary();
    add_tree();
    add_query();
    add_export();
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
    if (!words.empty() && !words.front().starts_with('-') &&
        app_.get_subcommands(
                [&](const CLI::App* command) { return command->check_name(words.front()); })
            .empty()) {
      throw Error("there is no command '" + words.front() + "'; see prof --help");
    }
    std::ranges::reverse(words);
    try {
      app_.parse(words);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const std::string command =
          app_.get_subcommands().empty() ? "" : app_.get_subcommands().front()->get_name() + " ";
      throw Error(error.what() + ("; see prof " + command + "--help"));
    }
    if (!app_.get_subcommands().empty()) return status_;
    std::cerr << app_.help();
    return kBadInput;
  }

 private:
  CLI::App& add_command(const std::string& name, const help::Page& page) {
    return *app_.add_subcommand(name, page.purpose)->footer(page.examples)->group("Commands");
  }

  CLI::App& add_reader(const std::string& name, const help::Page& page) {
    CLI::App& command = add_command(name, page);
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
    add_plugins(command, run_.plugins);
    command.add_flag("--no-device", run_.no_device,
                     "Leave CUDA and OpenCL alone, or to another tool");
    command.add_flag("--paused", run_.paused,
                     "Record only from cudaProfilerStart() to cudaProfilerStop()");
    command.add_flag("-q,--quiet", run_.quiet, "Print only warnings at the end");
    command.callback([this, &command] {
      std::vector<std::string> words = command.remaining();
      if (!words.empty() && words.front().starts_with('-')) throw CLI::ExtrasError({words.front()});
      if (!words.empty() && has_separator_) words.emplace_back("--");
      run_.command.insert(run_.command.begin(), words.begin(), words.end());
      status_ = run(run_);
    });
  }

  void add_info() {
    CLI::App& command = add_reader("info", help::kInfo);
    command.add_flag("--check", check_, "Read the whole file, to find any damage");
    command.callback([this] { info(input_, check_); });
  }

  void add_summary() {
    CLI::App& command = add_reader("summary", help::kSummary);
    add_choice(command, "--view", "VIEW", summary_.view, "What to list",
               {{"spans", View::Spans},
                {"processes", View::Processes},
                {"kernels", View::Kernels},
                {"transfers", View::Transfers},
                {"devices", View::Devices}});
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
    command.callback([this] { tree(input_, tree_); });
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
    command.add_option("-o,--output", output_, "Ends in .json, .json.gz, .sqlite or .profdb")
        ->required()
        ->type_name("OUT");
    command.add_flag("-f,--force", force_, "Replace OUT if it exists");
    command.callback([this] { export_to(input_, output_, force_); });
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
  SummaryArguments summary_;
  TreeArguments tree_;
  DevicesArguments devices_;
  std::string sql_;
  std::string output_;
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
    prof::cli::print_message(error.what());
    return is_run ? RunError::kOwnFailure : prof::cli::kBadInput;
  } catch (const prof::cli::Interrupted& interrupted) {
    return 128 + interrupted.signal;
  }
}
