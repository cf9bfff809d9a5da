// What tools written for the traces of PyTorch's Kineto look for.
#pragma once

#include <prof/memory_model.hpp>

#include <string_view>
#include <vector>

#include "collector/base/json_report.hpp"
#include "collector/store/memory_row.hpp"

namespace prof::exporters {

// The keys beside "traceEvents".
Json kineto_header(const std::vector<Process>& processes, const std::vector<Device>& devices);

// A block's events are "[memory]", and a failure is "[OutOfMemory]". Kineto has none for segments.
std::string_view memory_event_name(MemoryEventType type);
// The JSON members that all of an allocator's events have, and those of one event.
std::string memory_members(const AllocatorInfo& allocator);
void append_memory_members(std::string& out, const MemoryEvent& event, const store::MemoryRow& row);

}  // namespace prof::exporters
