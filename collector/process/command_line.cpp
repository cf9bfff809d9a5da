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

// Where a shell's word ends, quotes included.
std::size_t end_of_word(std::string_view script, std::size_t index) {
  for (char quote = 0; index < script.size(); ++index) {
    const char c = script[index];
    if (c == '\\') {
      ++index;
    } else if (quote != 0) {
      quote = c == quote ? '\0' : quote;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == ' ' || c == ';' || c == '\n') {
      break;
    }
  }
  return std::min(index, script.size());
}

// Variables are told from options such as lr=0.1 by their capitals.
std::string without_assigned_values(std::string text, bool is_script, bool any_name) {
  for (std::size_t equals = text.find('='); equals != std::string::npos;
       equals = text.find('=', equals + 1)) {
    std::size_t start = equals;
    while (start > 0 && is_name_character(text[start - 1])) --start;
    const std::string name = text.substr(start, equals - start);
    const bool is_variable = name.size() > 1 && name == absl::AsciiStrToUpper(name) &&
                             (start == 0 || text[start - 1] != '-');
    if (!is_variable && !any_name) continue;
    text.replace(equals + 1,
                 is_script ? end_of_word(text, equals + 1) - equals - 1 : std::string::npos, "...");
  }
  return text;
}

// Each value with "$NAME". Shorter ones, such as "1" or "root", turn up in arguments by chance.
std::vector<std::pair<std::string, std::string>> names_by_value(
    std::span<const std::string> environment) {
  constexpr std::size_t kShortestValue = 6;
  std::vector<std::pair<std::string, std::string>> names;
  for (const std::string& variable : environment) {
    const std::size_t equals = variable.find('=');
    if (equals == std::string::npos || variable.size() - equals <= kShortestValue) continue;
    names.emplace_back(variable.substr(equals + 1), fmt::format("${}", variable.substr(0, equals)));
  }
  return names;
}

}  // namespace

std::string program_name(std::span<const std::string> arguments) {
  return arguments.empty() ? "" : fs::path(arguments.front()).filename().string();
}

std::string name_with_file(std::span<const std::string> arguments,
                           std::span<const std::string> environment, pid_t pid) {
  constexpr std::size_t kMaxExamined = 64;
  const fs::path folder = fmt::format("/proc/{}/cwd", pid);
  for (std::size_t index = 1; index < std::min(arguments.size(), kMaxExamined); ++index) {
    std::error_code ignored;
    if (arguments[index].starts_with('-') ||
        !fs::is_regular_file(folder / arguments[index], ignored))
      continue;
    return fmt::format("{} {}", program_name(arguments),
                       fs::path(absl::StrReplaceAll(arguments[index], names_by_value(environment)))
                           .filename()
                           .string());
  }
  return program_name(arguments);
}

std::string without_environment(std::span<const std::string> arguments,
                                std::span<const std::string> environment) {
  const auto names = names_by_value(environment);
  std::string line = program_name(arguments);
  bool is_after_env = line == "env";
  for (std::size_t index = 1; index < arguments.size(); ++index) {
    const std::string& argument = arguments[index];
    is_after_env = argument == "env" ||
                   (is_after_env && (argument.starts_with('-') || argument.contains('=')));
    const bool is_script =
        arguments[index - 1].starts_with('-') && arguments[index - 1].ends_with('c');
    const std::string text =
        without_assigned_values(absl::StrReplaceAll(argument, names), is_script, is_after_env);
    line += text.empty() || text.contains(' ') ? fmt::format(" '{}'", text) : ' ' + text;
  }
  return line;
}

}  // namespace prof::process
