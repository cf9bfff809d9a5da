#pragma once

#include <map>

#include "collector/drain/device_source.hpp"
#include "collector/import/nsys/gpus.hpp"
#include "collector/import/nsys/session.hpp"

namespace prof::import::nsys {

// What an export has from its GPUs, named as a recording would have it.
class Devices {
 public:
  explicit Devices(Session& session) : session_(session), gpus_(session) {}

  void read();
  // The timeline's NoteReader.
  void add_memory(std::int64_t time, ProcessId process, const store::Origin& origin,
                  std::string_view note);

 private:
  Timeline::TrackRef track_of(TableRows& row, const prof_work& work);
  void add_work(TableRows& row, const prof_work& work, store::NameId name);
  void read_kernels();
  void read_transfers();
  void read_graphs();
  void read_waits();
  void read_memory();

  Session& session_;
  Gpus gpus_;
  std::map<ProcessId, drain::DeviceSource> sources_;
  // By process and context.
  absl::flat_hash_map<std::pair<std::int64_t, std::uint32_t>, std::uint32_t> device_of_context_;
  // By process, device and stream.
  absl::flat_hash_map<std::tuple<ProcessId, std::uint32_t, std::optional<std::int64_t>>,
                      Timeline::TrackRef>
      tracks_;
};

}  // namespace prof::import::nsys
