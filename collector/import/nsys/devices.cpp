#include "collector/import/nsys/devices.hpp"

#include <array>
#include <cstring>

namespace prof::import::nsys {
namespace {

using drain::add_member;

// In the order of the export's ENUM_ tables, which older exports lack.
constexpr std::array kMemoryKinds{PROF_MEMORY_PAGEABLE, PROF_MEMORY_PINNED,  PROF_MEMORY_DEVICE,
                                  PROF_MEMORY_ARRAY,    PROF_MEMORY_MANAGED, PROF_MEMORY_DEVICE,
                                  PROF_MEMORY_MANAGED};
constexpr std::array kDirections{
    PROF_DIRECTION_UNKNOWN, PROF_HOST_TO_DEVICE,   PROF_DEVICE_TO_HOST,   PROF_HOST_TO_DEVICE,
    PROF_DEVICE_TO_HOST,    PROF_DEVICE_TO_DEVICE, PROF_DEVICE_TO_DEVICE, PROF_DEVICE_TO_DEVICE,
    PROF_DEVICE_TO_DEVICE,  PROF_HOST_TO_HOST,     PROF_PEER_TO_PEER,     PROF_HOST_TO_DEVICE,
    PROF_DEVICE_TO_HOST,    PROF_DEVICE_TO_DEVICE};
constexpr std::array kMigrationCauses{"unknown",     "prefetch", "page fault",
                                      "speculation", "eviction", "access counters"};
constexpr std::int64_t kFirstUnifiedCopy = 11;
constexpr std::int64_t kDeviceStatic = 5;
constexpr std::int64_t kManagedStatic = 6;
constexpr std::uint32_t kInvalidId = UINT32_MAX;

struct MemoryNote {
  prof_work work;
  std::uint64_t address;
  std::uint64_t bytes;
};

template <class Value, std::size_t kSize>
Value look_up(const std::array<Value, kSize>& values, std::optional<std::int64_t> index,
              Value otherwise = {}) {
  return index && *index >= 0 && *index < std::ssize(values)
             ? values[static_cast<std::size_t>(*index)]
             : otherwise;
}

// Not from syncType, by which older exports call a wait for the whole device one for an event.
std::string_view wait_name(std::uint32_t stream, std::uint32_t event) {
  if (event != 0) return stream != 0 ? "Stream Wait Event" : "Event Sync";
  return stream != 0 ? "Stream Sync" : "Context Sync";
}

prof_work work_of(TableRows& row, prof_work_kind kind) {
  prof_work work{};
  work.kind = kind;
  work.device = row.number<std::uint32_t>("deviceId");
  work.context = row.number<std::uint32_t>("contextId");
  work.stream = row.number<std::uint32_t>("streamId");
  work.graph = row.number<std::uint32_t>("graphId");
  return work;
}

void read_launch_configuration(TableRows& row, const prof_device_info* gpu, prof_work& work) {
  const auto count = [&](const char* column) { return row.number<std::uint32_t>(column); };
  std::ranges::copy(std::array{count("gridX"), count("gridY"), count("gridZ")}, work.grid);
  std::ranges::copy(std::array{count("blockX"), count("blockY"), count("blockZ")}, work.block);
  work.static_shared_bytes = count("staticSharedMemory");
  work.dynamic_shared_bytes = count("dynamicSharedMemory");
  work.registers_per_thread = count("registersPerThread");
  work.local_bytes_per_thread = count("localMemoryPerThread");
  if (gpu == nullptr || gpu->sm_count <= 0 || gpu->warp_size <= 0) return;
  const auto volume = [](const auto& sides) {
    return static_cast<float>(sides[0]) * static_cast<float>(sides[1]) *
           static_cast<float>(sides[2]);
  };
  work.blocks_per_sm = volume(work.grid) / static_cast<float>(gpu->sm_count);
  work.warps_per_sm =
      work.blocks_per_sm * std::ceil(volume(work.block) / static_cast<float>(gpu->warp_size));
}

}  // namespace

void Devices::read() {
  read_kernels();
  read_transfers();
  read_graphs();
  read_waits();
  read_memory();
}

Timeline::TrackRef Devices::track_of(TableRows& row, const prof_work& work) {
  const Process& process = session_.process(row.number<std::int64_t>("globalPid"));
  std::optional<std::int64_t> stream;
  if (!drain::is_moment(work)) stream = work.stream;
  const auto [entry, is_new] = tracks_.try_emplace({process.id, work.device, stream});
  if (!is_new) return entry->second;
  drain::DeviceSource& source =
      sources_.try_emplace(process.id, session_.builder(), process.id, 0).first->second;
  source.set_type("cuda");
  if (const prof_device_info* gpu = gpus_.find(process.pid, work.device))
    source.describe(work.device, *gpu);
  Track track = drain::track_of(source.device(work.device), stream);
  if (!stream) {
    // Only on a stream can a wait be the child of its call.
    track.kind = TrackKind::Stream;
    track.name += " waits";
  }
  return entry->second = session_.add_track(std::move(track), Timeline::Layout::Flat);
}

void Devices::add_work(TableRows& row, const prof_work& work, store::NameId name) {
  std::optional<Timeline::Span> span = session_.span_of(row);
  if (!span) return;
  span->track = track_of(row, work);
  span->name = name;
  span->correlation = correlation_of(row);
  span->flags |= store::Row::kOnDevice;
  std::string args = drain::args_of(work);
  drain::add_bytes(args, row.number<std::uint64_t>("bytes"),
                   span->end != Timeline::kNever ? span->end - span->start : 0);
  if (const auto cause = row.find("migrationCause"))
    add_member(args, "migration cause", look_up(kMigrationCauses, cause, kMigrationCauses[0]));
  session_.timeline().add_span(*span, args);
}

void Devices::read_kernels() {
  store::Memo<std::int64_t, store::NameId> names;
  for (TableRows row = session_.rows("CUPTI_ACTIVITY_KIND_KERNEL"); row.next();) {
    prof_work work = work_of(row, PROF_WORK_KERNEL);
    device_of_context_[{row.number<std::int64_t>("globalPid"), work.context}] = work.device;
    read_launch_configuration(
        row, gpus_.find(session_.process(row.number<std::int64_t>("globalPid")).pid, work.device),
        work);
    std::optional<std::int64_t> id;
    for (const char* column : {"demangledName", "mangledName", "shortName"}) {
      if (!id) id = row.find(column);
    }
    add_work(row, work, names.get(id.value_or(-1), [&] {
      const std::string name = session_.string(id);
      return session_.builder().intern(name.empty() ? "unknown" : drain::name_of(work, name),
                                       Kind::Kernel);
    }));
  }
}

void Devices::read_transfers() {
  const auto add = [this](TableRows& row, const prof_work& work) {
    add_work(row, work, session_.builder().intern(drain::name_of(work, {}), drain::kind_of(work)));
  };
  for (TableRows row = session_.rows("CUPTI_ACTIVITY_KIND_MEMCPY"); row.next();) {
    prof_work work = work_of(row, PROF_WORK_COPY);
    work.direction = look_up(kDirections, row.find("copyKind"));
    // A migration of unified memory does not give the kinds of its ends.
    const bool is_migration =
        work.direction != PROF_DIRECTION_UNKNOWN && row.number("copyKind") >= kFirstUnifiedCopy;
    const prof_memory_kind otherwise = is_migration ? PROF_MEMORY_MANAGED : PROF_MEMORY_UNKNOWN;
    work.source = look_up(kMemoryKinds, row.find("srcKind"), otherwise);
    work.target = look_up(kMemoryKinds, row.find("dstKind"), otherwise);
    add(row, work);
  }
  for (TableRows row = session_.rows("CUPTI_ACTIVITY_KIND_MEMSET"); row.next();) {
    prof_work work = work_of(row, PROF_WORK_FILL);
    work.target = look_up(kMemoryKinds, row.find("memKind"));
    work.fill_value = row.number<std::uint32_t>("value");
    add(row, work);
  }
}

// By default a graph is traced as a whole, and its kernels are not in the export.
void Devices::read_graphs() {
  for (TableRows row = session_.rows("CUPTI_ACTIVITY_KIND_GRAPH_TRACE"); row.next();) {
    add_work(row, work_of(row, PROF_WORK_KERNEL),
             session_.builder().intern("CUDA graph", Kind::Kernel));
  }
}

void Devices::read_waits() {
  for (TableRows row = session_.rows("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"); row.next();) {
    std::optional<Timeline::Span> span = session_.span_of(row);
    if (!span) continue;
    prof_work work = work_of(row, PROF_WORK_WAIT);
    const auto valid = [](std::uint32_t id) { return id != kInvalidId ? id : 0; };
    work.stream = valid(work.stream);
    // Some exports give every wait device 0.
    if (const auto known =
            device_of_context_.find({row.number<std::int64_t>("globalPid"), work.context});
        known != device_of_context_.end())
      work.device = known->second;
    const std::uint32_t event = valid(row.number<std::uint32_t>("eventId"));
    span->track = track_of(row, work);
    span->correlation = correlation_of(row);
    span->name = session_.builder().intern(wait_name(work.stream, event), Kind::DeviceWait);
    std::string args = drain::args_of(work);
    if (event != 0) add_member(args, "event", event);
    session_.timeline().add_span(*span, args);
  }
}

void Devices::read_memory() {
  for (TableRows row = session_.rows("CUDA_GPU_MEMORY_USAGE_EVENTS"); row.next();) {
    // A module's variables would all look like leaks.
    const std::optional<std::int64_t> kind = row.find("memKind");
    if (kind == kDeviceStatic || kind == kManagedStatic || !row.find("address")) continue;
    MemoryNote note{.work = work_of(row, row.number("memoryOperationType") == 0 ? PROF_WORK_ALLOCATE
                                                                                : PROF_WORK_FREE),
                    .address = row.number<std::uint64_t>("address"),
                    .bytes = row.number<std::uint64_t>("bytes")};
    note.work.target = look_up(kMemoryKinds, kind);
    session_.timeline().add_note(track_of(row, note.work), row.required("start"),
                                 {reinterpret_cast<const char*>(&note), sizeof note},
                                 correlation_of(row));
  }
}

void Devices::add_memory(std::int64_t time, ProcessId process, const store::Origin& origin,
                         std::string_view note) {
  MemoryNote memory{};
  std::memcpy(&memory, note.data(), sizeof memory);
  sources_.at(process).add_memory(
      memory.work,
      {.time = time, .address = memory.address, .bytes = memory.bytes, .origin = origin});
}

}  // namespace prof::import::nsys
