// What a process says once, and a Profiler that starts later still needs: artifacts, and the
// reasons why devices are not traced.
#pragma once

#include <string>

namespace prof::devices {

// From now on things are kept under `prof run` too.
void expect_profiler();
bool expects_profiler();

// Both send it now, if anything records. A message replaces the one that had its key.
void keep_warning(const std::string& text);
// The one with `needed_key` is kept for at least as long.
void keep_message(const std::string& key, std::string message, const std::string& needed_key);

// Sends everything again, if a reader is new.
void repeat_keepsakes();

}  // namespace prof::devices
