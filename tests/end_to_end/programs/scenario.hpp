// The programs that the end-to-end tests run, as one: scenarios NAME [COUNT]
#pragma once

#include <prof/prof.hpp>

#include <cstdint>

namespace scenario {

using Body = void (*)(std::int64_t count);

bool add(const char* name, Body body) noexcept;

// Prints a line at once.
void say(const char* line);
// Returns when the test sends a line, or closes standard input.
void await_line();
// Records `count` scopes named "work".
void work(std::int64_t count);

}  // namespace scenario

#define SCENARIO(name)                                        \
  void run_##name(std::int64_t count);                        \
  const bool added_##name = scenario::add(#name, run_##name); \
  void run_##name([[maybe_unused]] std::int64_t count)
