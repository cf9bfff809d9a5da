#pragma once

#include <prof/model.hpp>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <string_view>

namespace prof::cli {

// Standard output or standard error, buffered.
class Output {
 public:
  // Data is never fitted to a width that COLUMNS gives a file or a pipe.
  enum class Content : std::uint8_t { Report, Data };

  explicit Output(int descriptor, Content content = Content::Report)
      : descriptor_(descriptor), content_(content) {}

  // In columns. Empty where there is no limit.
  [[nodiscard]] std::optional<std::size_t> width() const;

  Output& operator<<(std::string_view text);
  // Must be called at the end. Throws if standard output cannot be written.
  void flush();

 private:
  int descriptor_;
  Content content_;
  std::string buffer_;
};

// One line on standard error, after "prof: ".
void print_message(std::string_view text);

// As one word of a shell command.
std::string shell_word(std::string_view text);

// Shows how far long work is, on a terminal, and takes the line away afterwards.
class ProgressLine {
 public:
  explicit ProgressLine(std::string activity) : activity_(std::move(activity)) {}
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Refers to this object. It throws Interrupted once a CatchInterrupts has caught a signal.
  Progress callback();

 private:
  std::string activity_;
  std::chrono::steady_clock::time_point next_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
};

struct Interrupted {
  int signal;
};

// Lets work that has a half-written file unwind before Ctrl-C ends the process.
class CatchInterrupts {
 public:
  CatchInterrupts();
  ~CatchInterrupts();
  CatchInterrupts(const CatchInterrupts&) = delete;
  CatchInterrupts& operator=(const CatchInterrupts&) = delete;

 private:
  sigset_t mask_before_{};
};

}  // namespace prof::cli
