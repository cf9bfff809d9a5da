#include "cli/control_command.hpp"

#include "cli/terminal.hpp"
#include "collector/store/catalog.hpp"
#include "collector/store/trace_file.hpp"

namespace prof::cli {

void control(run::Command command, const std::string& file, const std::string& reason) {
  // Until a run that was given another format ends, it records beside that name.
  std::error_code ignored;
  const std::string beside = file + ".profdb";
  const std::string path = std::filesystem::exists(beside, ignored) ? beside : file;
  const std::string socket = store::read_control_socket(store::open_trace_file(path, path));
  print_message(run::send_command(socket, file, command, reason));
}

}  // namespace prof::cli
