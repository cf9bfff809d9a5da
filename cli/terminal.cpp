#include "cli/terminal.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdlib>

#include "collector/base/system.hpp"
#include "collector/base/text.hpp"
#include "collector/base/units.hpp"

namespace prof::cli {
namespace {

constexpr std::size_t kFlushBytes = 64 << 10;
constexpr std::array kInterrupts{SIGINT, SIGTERM, SIGHUP};

bool progress_is_shown = false;

void hide_progress() {
  if (std::exchange(progress_is_shown, false)) write_all(STDERR_FILENO, "\r\033[K");
}

void throw_if_interrupted() {
  sigset_t pending;
  sigpending(&pending);
  for (const int signal : kInterrupts) {
    if (sigismember(&pending, signal) == 1) throw Interrupted{signal};
  }
}

}  // namespace

std::optional<std::size_t> Output::width() const {
  winsize size{};
  if (ioctl(descriptor_, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  const char* variable = content_ == Content::Report ? std::getenv("COLUMNS") : nullptr;
  std::size_t columns = 0;
  if (variable != nullptr && absl::SimpleAtoi(variable, &columns) && columns > 0) return columns;
  return std::nullopt;
}

Output& Output::operator<<(std::string_view text) {
  buffer_ += text;
  if (buffer_.size() >= kFlushBytes) flush();
  return *this;
}

void Output::flush() {
  hide_progress();
  if (!write_all(descriptor_, buffer_) && descriptor_ == STDOUT_FILENO)
    throw_system_error("cannot write the output");
  buffer_.clear();
}

void print_message(std::string_view text) {
  hide_progress();
  write_all(STDERR_FILENO, fmt::format("prof: {}\n", printable(text)));
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@";
  std::string word = (text.starts_with('-') ? "./" : "") + printable(text);
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  return fmt::format("'{}'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}));
}

ProgressLine::~ProgressLine() { hide_progress(); }

Progress ProgressLine::callback() {
  return [this](std::int64_t done, std::int64_t total) {
    throw_if_interrupted();
    const auto now = std::chrono::steady_clock::now();
    if (now < next_ || isatty(STDERR_FILENO) == 0) return;
    next_ = now + std::chrono::milliseconds(100);
    const std::string amount =
        total > 0 ? fmt::format("{}%", std::min<std::int64_t>(100 * done / total, 99))
                  : count_of(done, "event");
    progress_is_shown = write_all(STDERR_FILENO, fmt::format("\r{}: {}\033[K", activity_, amount));
  };
}

// Blocked, a signal waits until the work has seen it and unwound, and then takes its course.
CatchInterrupts::CatchInterrupts() {
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (const int signal : kInterrupts) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&interrupts, signal);
  }
  sigprocmask(SIG_BLOCK, &interrupts, &mask_before_);
}

CatchInterrupts::~CatchInterrupts() { sigprocmask(SIG_SETMASK, &mask_before_, nullptr); }

}  // namespace prof::cli
