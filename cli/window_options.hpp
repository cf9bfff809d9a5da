// The options of `prof run` that say when, and how much, it records. Each throws an Error that
// names the option.
#pragma once

#include "cli/commands.hpp"
#include "collector/run/run.hpp"

namespace prof::cli {

run::Windows windows_of(const RunArguments& arguments);
drain::KeepLast keep_last_of(const RunArguments& arguments);
std::optional<std::string> artifacts_of(const RunArguments& arguments);

// For a run whose window never opened.
std::string explain_nothing_recorded(const RunArguments& arguments);

}  // namespace prof::cli
