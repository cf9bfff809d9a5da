#include "cli/control_command.hpp"

#include "cli/terminal.hpp"
#include "collector/store/catalog.hpp"
#include "collector/store/trace_file.hpp"

namespace prof::cli {

void control(run::Command command, const std::string& file, const std::string& reason) {
  const std::string socket = store::read_control_socket(store::open_trace_file(file, file));
  print_message(run::send_command(socket, file, command, reason));
}

}  // namespace prof::cli
