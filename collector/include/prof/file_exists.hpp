#pragma once

#include <prof/error.hpp>

#include <string>
#include <string_view>

namespace prof {

// Something is in the way of an output, and replacing it was not asked for.
class FileExists : public Error {
 public:
  // As in "run.profdb exists".
  explicit FileExists(const std::string& problem)
      : Error(problem + "; choose another name, or overwrite it with " + std::string(kOption)) {}

  // The message of any error, for a front end that has its own name for the option.
  static std::string explain(const std::exception& error, std::string_view option) {
    std::string message = error.what();
    if (dynamic_cast<const FileExists*>(&error) != nullptr)
      message.replace(message.size() - kOption.size(), kOption.size(), option);
    return message;
  }

 private:
  static constexpr std::string_view kOption = "the option replace";
};

}  // namespace prof
