#include <unistd.h>

#include "cli/commands.hpp"
#include "collector/base/system.hpp"

namespace prof::cli {

void view(const viewer::Arguments& arguments) {
  const std::filesystem::path program =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "prof-view";
  if (!std::filesystem::exists(program)) {
    throw Error(
        "this build has no viewer, since it was made without Qt 6. Install Qt (qt6-base-dev and "
        "qt6-qpa-plugins on Debian) and then prof again, or use prof export for ui.perfetto.dev");
  }
  std::vector<std::string> words{program};
  for (const auto& [key, field] : viewer::kArgumentKeys) {
    if (const std::optional<std::string>& value = arguments.*field) words.push_back(key + *value);
  }
  if (arguments.force) words.emplace_back(viewer::kForceWord);
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  execv(program.c_str(), pointers.data());
  throw_system_error("cannot start " + program.string());
}

}  // namespace prof::cli
