#pragma once

#include "collector/drain/recording.hpp"
#include "collector/run/control.hpp"
#include "collector/run/listener.hpp"

namespace prof::run {

// Pauses and resumes a run: by the clock, and on command.
class WindowKeeper {
 public:
  WindowKeeper(const RunOptions& options, drain::Recording& recording, Listener& listener,
               const Poller& poller);

  // Returns the time by which it wants to be called again.
  std::int64_t work();

  [[nodiscard]] bool has_paused() const { return has_paused_; }

 private:
  void note_pause();
  void switch_to(bool is_on);
  std::string obey(Command command, const std::string& text);

  drain::Recording& recording_;
  Listener& listener_;
  ControlSocket control_;
  bool keeps_last_;
  bool has_heap_;
  bool has_paused_ = false;
  std::optional<std::int64_t> duration_ns_;
  std::int64_t resume_at_ = INT64_MAX;
  std::int64_t pause_at_ = INT64_MAX;
};

}  // namespace prof::run
