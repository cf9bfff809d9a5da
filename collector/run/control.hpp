// How `prof pause`, `prof resume` and `prof trigger` reach a `prof run`.
#pragma once

#include <prof/error.hpp>

#include <functional>
#include <string>
#include <vector>

#include "collector/base/poller.hpp"

namespace prof::run {

enum class Command : char { Pause = 'p', Resume = 'r', Trigger = 't' };

// A command cannot be obeyed, and the recording goes on.
class Refusal : public Error {
 public:
  using Error::Error;
};

class ControlSocket {
 public:
  // Returns the answer, or throws it as a Refusal.
  using Obey = std::function<std::string(Command, const std::string& text)>;

  explicit ControlSocket(const Poller& poller);

  [[nodiscard]] const std::string& name() const { return name_; }
  // Never waits. Only prof's own user and root are heard.
  void serve(const Obey& obey);

 private:
  const Poller& poller_;
  std::string name_;
  Descriptor socket_;
  std::vector<Descriptor> callers_;
};

// Waits for the answer, and returns or throws it. `trace` is the recording's name in messages.
std::string send_command(const std::string& socket_name, const std::string& trace, Command command,
                         const std::string& text);

}  // namespace prof::run
