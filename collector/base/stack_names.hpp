// The functions of frames that stand for something other than a call.
#pragma once

#include <string_view>

namespace prof::stack_name {

constexpr std::string_view kCut = "[cut]";  // outermost, where the callers are not known
constexpr std::string_view kUnknown = "[unknown]";
constexpr std::string_view kKernel = "[kernel]";
constexpr std::string_view kProf = "[prof]";  // the work of recording, in the program

}  // namespace prof::stack_name
