// Command lines as a trace keeps them. People pass traces around, and a shell puts the values of
// variables, secrets among them, into arguments.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>

namespace prof::process {

std::string program_name(std::span<const std::string> arguments);

// The program's name, and that of the first argument that is a file: "cc1plus main.cpp".
std::string name_with_file(std::span<const std::string> arguments,
                           std::span<const std::string> environment, pid_t pid);

// The whole line, with "NAME=..." for each assignment in capitals or after `env`, and "$NAME" for
// the value of each variable.
std::string without_environment(std::span<const std::string> arguments,
                                std::span<const std::string> environment);

}  // namespace prof::process
