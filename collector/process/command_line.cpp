#include "collector/process/command_line.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <vector>

namespace prof::process {
namespace {

namespace fs = std::filesystem;

bool is_name_character(char c) {
  return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '_';
}

// A value has no end that could be trusted without parsing it as a shell would, so the rest of
// the argument goes.
std::string without_assigned_values(const std::string& argument) {
  for (std::size_t equals = argument.find('='); equals != std::string::npos;
       equals = argument.find('=', equals + 1)) {
    std::size_t name = equals;
    while (name > 0 && is_name_character(argument[name - 1])) --name;
    const bool is_option = name > 0 && argument[name - 1] == '-';
    if (name != equals && !is_option) return argument.substr(0, equals) + "=...";
  }
  return argument;
}

}  // namespace

std::string program_name(std::span<const std::string> arguments) {
  return arguments.empty() ? "" : fs::path(arguments.front()).filename().string();
}

std::string name_with_file(std::span<const std::string> arguments, pid_t pid) {
  constexpr std::size_t kMaxExamined = 64;
  const fs::path folder = fmt::format("/proc/{}/cwd", pid);
  for (std::size_t index = 1; index < std::min(arguments.size(), kMaxExamined); ++index) {
    std::error_code ignored;
    if (arguments[index].starts_with('-') ||
        !fs::is_regular_file(folder / arguments[index], ignored))
      continue;
    return fmt::format("{} {}", program_name(arguments), program_name(arguments.subspan(index)));
  }
  return program_name(arguments);
}

std::string without_environment(std::span<const std::string> arguments,
                                const char* const* environment) {
  // Shorter values, such as "1" or "root", turn up in arguments by chance.
  constexpr std::size_t kShortestValue = 6;
  std::vector<std::pair<std::string, std::string>> names_by_value;
  for (; *environment != nullptr; ++environment) {
    const std::string_view variable = *environment;
    const std::size_t equals = variable.find('=');
    if (equals == std::string_view::npos || variable.size() - equals <= kShortestValue) continue;
    names_by_value.emplace_back(variable.substr(equals + 1),
                                fmt::format("${}", variable.substr(0, equals)));
  }
  std::string line = program_name(arguments);
  for (const std::string& argument : arguments.subspan(1)) {
    const std::string text = without_assigned_values(absl::StrReplaceAll(argument, names_by_value));
    line += text.empty() || text.find(' ') != std::string::npos ? fmt::format(" '{}'", text)
                                                                : ' ' + text;
  }
  return line;
}

}  // namespace prof::process
