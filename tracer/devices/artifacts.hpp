#pragma once

#include <prof/artifacts.h>

#include <cstddef>

namespace prof::devices {

// For prof_host.wants_artifact.
bool wants_from_plugin(prof_artifact_kind kind, std::size_t size);

}  // namespace prof::devices
