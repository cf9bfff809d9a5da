// The layout of a .profdb file. docs/format.md explains it.
#pragma once

#include <prof/error.hpp>

#include <cstdint>

namespace prof::store {

constexpr std::uint32_t kApplicationId = 0x70726f66;  // "prof"
constexpr std::uint32_t kFormatVersion = 1;

// A lane takes ids in aligned blocks of this many, and a chunk lies within one block.
constexpr std::uint64_t kChunkRows = 8192;

// Times stay far enough from the ends of int64_t that their differences do too.
constexpr std::int64_t kMaxTimeNs = std::int64_t{1} << 61;

// The property that names the socket at which `prof run` takes commands, while it records.
constexpr const char* kControlProperty = "control_socket";

constexpr const char* kSchema = R"sql(
CREATE TABLE state(
  complete, start_ns, end_ns, last_chunk, names, tracks, spans, unfinished_spans, instants,
  counter_samples, stalls, stall_ns, device_spans, launch_lag_ns, keeps_last, paths BLOB);
INSERT INTO state VALUES(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, NULL);
CREATE TABLE property(key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE warning(text TEXT);
CREATE TABLE loss(process, cause TEXT, count, time_ns);
CREATE TABLE process(
  id INTEGER PRIMARY KEY, parent, pid, name TEXT, command TEXT, host TEXT, rank, start_ns, end_ns,
  running, exit_code, signal, cpu_ns, peak_resident_bytes, read_bytes, written_bytes);
CREATE TABLE device(id INTEGER PRIMARY KEY, process, type TEXT, ordinal, name TEXT, properties TEXT);
CREATE TABLE track(id INTEGER PRIMARY KEY, process, kind, name TEXT, tid, device);
CREATE TABLE lane(id INTEGER PRIMARY KEY, process, track, kind, depth, name);
CREATE INDEX lane_by_track ON lane(track, depth);
CREATE TABLE chunk(
  lane, position, first_id, count, start_ns, end_ns, data, min_name, max_name, name_bits,
  PRIMARY KEY(lane, position)) WITHOUT ROWID;
CREATE UNIQUE INDEX chunk_by_id ON chunk(first_id);
CREATE TABLE chunk_data(id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE zoom(lane, level, position, shift, cells BLOB, UNIQUE(lane, level, position));
CREATE TABLE tail(id INTEGER PRIMARY KEY, open, data BLOB);
CREATE TABLE name_page(first_name INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE total_page(page INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE allocator(
  id INTEGER PRIMARY KEY, process, name TEXT, place TEXT, is_driver, capacity_bytes,
  offloaded_bytes, warm_up_end_ns, destroyed_ns, events, failures, anomalies, sample_bytes);
CREATE TABLE site(id INTEGER PRIMARY KEY, parent, name, is_tag, stack);
CREATE TABLE frame_page(first_frame INTEGER PRIMARY KEY, count, data BLOB);
CREATE TABLE sample_chunk(position INTEGER PRIMARY KEY, count, start_ns, end_ns, data BLOB);
CREATE TABLE sampled_track(track INTEGER PRIMARY KEY);
CREATE TABLE memory_chunk(
  allocator, position, end_ns, peak_allocated, peak_reserved, data BLOB,
  UNIQUE(allocator, position));
CREATE INDEX memory_time ON memory_chunk(allocator, end_ns, position);
CREATE INDEX memory_peak ON memory_chunk(allocator, position, end_ns, peak_allocated, peak_reserved);
CREATE TABLE memory_sites(allocator, position, data BLOB, UNIQUE(allocator, position));
CREATE TABLE memory_checkpoint(
  allocator, position, page, data BLOB, UNIQUE(allocator, position, page));
CREATE TABLE memory_incident(
  allocator, sequence, time_ns, kind TEXT, track, span, site, address, bytes, args TEXT);
CREATE INDEX incident_by_allocator ON memory_incident(allocator);
CREATE TABLE kernel_group(
  id INTEGER PRIMARY KEY, process, device TEXT, name TEXT, time_ns, hash TEXT, architecture TEXT,
  kernels TEXT, cache, is_handwritten, program, UNIQUE(process, device, name));
CREATE TABLE artifact(
  id INTEGER PRIMARY KEY, kernel_group, kind, stage TEXT, form, bytes, failure TEXT, command TEXT,
  data BLOB, UNIQUE(kernel_group, kind, stage, form));
)sql";

// Thrown where stored bytes make no sense. The reader adds the file's name.
class Corrupt : public Error {
 public:
  using Error::Error;
};

}  // namespace prof::store
