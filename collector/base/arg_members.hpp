// Single values out of a span's arguments, with no parser. `members` is a JSON object without its
// braces, and a `key` has its quotes and its colon.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace prof {

constexpr std::string_view kOperatorIdKey = R"("op_id":)";
// A backward operator has the number of the forward one that it is the gradient of.
constexpr std::string_view kSequenceKey = R"("sequence":)";
constexpr std::string_view kForwardSequenceKey = R"("forward_sequence":)";

// Where the member starts, apart from any in a nested object, or npos.
std::size_t find_member(std::string_view members, std::string_view key);
// From the start of its value to the end of `members`. Empty if there is none.
std::string_view after_key(std::string_view members, std::string_view key);
std::optional<std::int64_t> integer_member(std::string_view members, std::string_view key);

}  // namespace prof
