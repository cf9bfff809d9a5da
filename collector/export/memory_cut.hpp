#pragma once

#include <functional>

#include "collector/store/memory_reader.hpp"
#include "collector/store/store_writer.hpp"
#include "collector/trace/view.hpp"

namespace prof::exporters {

// What a MemoryBuilder must restate to make the view's part of an allocator's log: what was live at
// its start, and then its events and incidents in order.
void walk_memory_log(const trace::View& view, AllocatorId allocator,
                     const std::function<void(const store::MemoryRow&)>& visit_row,
                     const std::function<void(const store::StoredIncident&)>& visit_incident);

// Copies each allocator's events in the view's window, after the blocks that were live at its
// start, and then the samples, which share their frames. `renamed` gives a name's id in the new
// trace.
void copy_memory_and_samples(const trace::View& view, store::StoreWriter& store,
                             const std::function<store::NameId(store::NameId)>& renamed,
                             trace::ProgressMeter& meter);

}  // namespace prof::exporters
