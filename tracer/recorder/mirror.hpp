// Passes scopes on to another tool, whose functions libprof-devices has given.
#pragma once

#include <prof/types.h>

#include <string_view>

namespace prof::recorder::mirror {

// No recorded token has it, so the inline end leaves a token that does to the library.
constexpr prof_token kMark = prof_token{1} << 63;

// Returns kMark if it has, and otherwise 0.
prof_token push(std::string_view name, prof_level level);
void pop();

constexpr prof_token unmarked(prof_token token) { return token & ~kMark; }

}  // namespace prof::recorder::mirror
