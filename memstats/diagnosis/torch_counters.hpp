// What a trace's counters say of one of PyTorch's caching allocators, whatever the trace's window.
#pragma once

#include <prof/trace.hpp>

#include <optional>

#include "memstats/torch/settings.hpp"

namespace prof::memstats::torch {

// The latest until then. Each is PyTorch's default where the trace does not say.
Settings settings_at(const Trace& trace, const AllocatorInfo& allocator, std::int64_t time_ns);

// At the failure of that time.
std::optional<std::uint64_t> device_free_bytes(const Trace& trace, const AllocatorInfo& allocator,
                                               std::int64_t time_ns);

}  // namespace prof::memstats::torch
