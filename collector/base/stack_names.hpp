// The functions of frames that stand for something other than a call.
#pragma once

#include <string_view>

namespace prof::stack_name {

constexpr std::string_view kCut = "[cut]";  // outermost, where the callers are not known
constexpr std::string_view kUnknown = "[unknown]";
constexpr std::string_view kKernel = "[kernel]";

}  // namespace prof::stack_name
