#include "collector/drain/work.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "collector/symbols/demangle.hpp"

namespace prof::drain {
namespace {

constexpr std::array kMemoryNames{"Unknown", "Pageable", "Pinned", "Device",
                                  "Array",   "Managed",  "Mapped"};
constexpr std::array kDirectionNames{"Unknown", "HtoD", "DtoH", "DtoD", "HtoH", "PtoP"};

const char* name_in(std::span<const char* const> names, std::uint32_t index) {
  return names[index < names.size() ? index : 0];
}

double rounded(double value) { return std::round(value * 1000) / 1000; }

void add_kernel_members(std::string& args, const prof_work& work) {
  if (work.grid[0] != 0)
    args += fmt::format(R"(,"grid":[{},{},{}])", work.grid[0], work.grid[1], work.grid[2]);
  if (work.block[0] != 0)
    args += fmt::format(R"(,"block":[{},{},{}])", work.block[0], work.block[1], work.block[2]);
  if (work.program != 0) add_member(args, "program", work.program);
  // A device that does not tell the registers does not tell these, and 0 would be a claim.
  if ((work.registers_per_thread | work.static_shared_bytes | work.dynamic_shared_bytes |
       work.local_bytes_per_thread) != 0) {
    add_member(args, "registers per thread", work.registers_per_thread);
    add_member(args, "shared memory",
               std::int64_t{work.static_shared_bytes} + work.dynamic_shared_bytes);
    add_member(args, "static shared memory", work.static_shared_bytes);
    add_member(args, "dynamic shared memory", work.dynamic_shared_bytes);
    add_member(args, "local memory per thread", work.local_bytes_per_thread);
  }
  if (work.blocks_per_sm > 0) add_member(args, "blocks per SM", rounded(work.blocks_per_sm));
  if (work.warps_per_sm > 0) add_member(args, "warps per SM", rounded(work.warps_per_sm));
  if (work.occupancy > 0)
    add_member(args, "theoretical occupancy %", rounded(100.0 * work.occupancy));
  if (work.achievable_occupancy > 0)
    add_member(args, "est. achieved occupancy %", std::round(100.0 * work.achievable_occupancy));
}

}  // namespace

std::string memory_value(std::uint32_t kind) {
  return absl::AsciiStrToLower(name_in(kMemoryNames, kind));
}

bool is_moment(const prof_work& work) { return work.kind >= PROF_WORK_WAIT; }

Kind kind_of(const prof_work& work) {
  constexpr std::array kKinds{Kind::Kernel, Kind::Memcpy, Kind::Memset, Kind::Overhead};
  return is_moment(work) ? Kind::Scope : kKinds[work.kind];
}

std::string name_of(const prof_work& work, const std::string& given) {
  switch (work.kind) {
    case PROF_WORK_COPY:
      return fmt::format("Memcpy {} ({} -> {})", name_in(kDirectionNames, work.direction),
                         name_in(kMemoryNames, work.source), name_in(kMemoryNames, work.target));
    case PROF_WORK_FILL:
      return fmt::format("Memset ({})", name_in(kMemoryNames, work.target));
    default:
      return symbols::demangled(given);
  }
}

std::string args_of(const prof_work& work) {
  std::string args;
  if (work.kind == PROF_WORK_OVERHEAD) return args;
  add_member(args, "device", work.device);
  if (work.context != 0) add_member(args, "context", work.context);
  if (work.stream != 0 || !is_moment(work)) add_member(args, "stream", work.stream);
  if (work.graph != 0) add_member(args, "graph id", work.graph);
  if (work.kind == PROF_WORK_KERNEL) add_kernel_members(args, work);
  if (work.kind == PROF_WORK_COPY) {
    add_member(args, "direction", name_in(kDirectionNames, work.direction));
    add_member(args, "source", memory_value(work.source));
  }
  if (work.kind == PROF_WORK_COPY || work.kind == PROF_WORK_FILL)
    add_member(args, "target", memory_value(work.target));
  if (work.kind == PROF_WORK_FILL) add_member(args, "value", work.fill_value);
  return args;
}

void add_bytes(std::string& args, std::uint64_t bytes, std::int64_t duration_ns) {
  if (bytes == 0) return;
  add_member(args, "bytes", bytes);
  if (duration_ns > 0) {
    add_member(args, "memory bandwidth (GB/s)",
               rounded(static_cast<double>(bytes) / static_cast<double>(duration_ns)));
  }
}

Track track_of(const Device& device, std::optional<std::int64_t> stream) {
  return {.process = device.process,
          .kind = stream ? TrackKind::Stream : TrackKind::Async,
          .name = stream ? fmt::format("{} stream {}", device.label(), *stream) : device.label(),
          .tid = stream,
          .device = device.id};
}

}  // namespace prof::drain
