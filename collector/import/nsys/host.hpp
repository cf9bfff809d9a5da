// What an export has from the program's threads.
#pragma once

#include "collector/import/nsys/session.hpp"

namespace prof::import::nsys {

void read_nvtx(Session& session);
// Those of CUDA, its libraries, MPI and the OS, and the profiler's own work.
void read_calls(Session& session);

}  // namespace prof::import::nsys
