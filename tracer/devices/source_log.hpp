// The one file that all attached source can go to.
#pragma once

#include <string>
#include <string_view>

namespace prof::devices {

// An empty path closes it. Both warn if the file cannot be written.
bool open_source_log(const std::string& path);
void log_source(std::string_view device, std::string_view group, std::string_view source);

}  // namespace prof::devices
