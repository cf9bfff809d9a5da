#pragma once

#include <linux/filter.h>

#include <span>

namespace prof::preload {

// Whether, with some arguments, the filter kills or signals for a system call that recording makes.
// One that only fails does no harm.
bool forbids_recording(std::span<const sock_filter> filter);

}  // namespace prof::preload
