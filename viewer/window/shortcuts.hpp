#pragma once

#include "viewer/model/sheet.hpp"

namespace prof::viewer {

// All of them, and what the timeline's signs mean.
Sheet shortcuts_sheet();
// The first few, for the details pane while nothing is selected.
Sheet first_steps_sheet();

}  // namespace prof::viewer
