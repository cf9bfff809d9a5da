// The other libraries of prof that follow a recording. tracer/wire has the calls that add them.
#pragma once

namespace prof::recorder {

void announce_step();

}  // namespace prof::recorder
