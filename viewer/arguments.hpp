// What `prof view` was asked for. It parses the command line, and hands this to prof-view.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>

namespace prof::viewer {

inline constexpr std::array kTabNames{"summary", "tree", "flame",  "memory",
                                      "sql",     "info", "doctor", "diff"};
inline constexpr std::array kThemeNames{"light", "dark"};

struct Arguments {
  std::optional<std::string> file;
  std::optional<std::string> range;
  std::optional<std::string> tab;
  std::optional<std::string> baseline;
  std::optional<std::string> find;
  std::optional<std::string> at;
  std::optional<std::string> theme;
  std::optional<std::string> size;
  std::optional<std::string> screenshot;
  bool force = false;
};

// Each that is given travels as one word, KEY=VALUE.
inline constexpr std::array<std::pair<const char*, std::optional<std::string> Arguments::*>, 9>
    kArgumentKeys{{
        {"file=", &Arguments::file},
        {"range=", &Arguments::range},
        {"tab=", &Arguments::tab},
        {"diff=", &Arguments::baseline},
        {"find=", &Arguments::find},
        {"at=", &Arguments::at},
        {"theme=", &Arguments::theme},
        {"size=", &Arguments::size},
        {"screenshot=", &Arguments::screenshot},
    }};
constexpr const char* kForceWord = "force";

}  // namespace prof::viewer
