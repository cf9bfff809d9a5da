#pragma once

#include <string>

#include "collector/run/control.hpp"

namespace prof::cli {

// `prof pause`, `prof resume` and `prof trigger`. Returns once the run has obeyed.
void control(run::Command command, const std::string& file, const std::string& reason);

}  // namespace prof::cli
