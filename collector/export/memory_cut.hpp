#pragma once

#include <functional>

#include "collector/store/store_writer.hpp"
#include "collector/trace/view.hpp"

namespace prof::exporters {

// Copies each allocator's events in the view's window, after the blocks that were live at its
// start. `renamed` gives a name's id in the new trace.
void copy_memory(const trace::View& view, store::StoreWriter& store,
                 const std::function<store::NameId(store::NameId)>& renamed,
                 trace::ProgressMeter& meter);

}  // namespace prof::exporters
