#include "collector/store/catalog.hpp"

#include <algorithm>

#include "collector/store/format.hpp"

namespace prof::store {

std::vector<Process> read_processes(const sqlite::Database& database) {
  std::vector<Process> processes;
  sqlite::Rows row = database.query(
      "SELECT id, parent, pid, name, command, host, rank, start_ns, end_ns, running, exit_code,"
      " signal, cpu_ns, peak_resident_bytes, read_bytes, written_bytes FROM process ORDER BY id");
  while (row.next()) {
    processes.push_back({.id = row.as<ProcessId>(0),
                         .parent = row.as<ProcessId>(1),
                         .pid = row.integer(2),
                         .name = row.text(3),
                         .command = row.text(4),
                         .host = row.text(5),
                         .rank = row.optional_integer(6),
                         .start_ns = row.integer(7),
                         .end_ns = row.integer(8),
                         .running = row.as<bool>(9),
                         .exit_code = row.optional_integer(10),
                         .signal = row.optional_integer(11),
                         .cpu_ns = row.integer(12),
                         .peak_resident_bytes = row.integer(13),
                         .read_bytes = row.integer(14),
                         .written_bytes = row.integer(15)});
  }
  return processes;
}

std::vector<Device> read_devices(const sqlite::Database& database) {
  std::vector<Device> devices;
  sqlite::Rows row =
      database.query("SELECT id, process, type, ordinal, name, properties FROM device ORDER BY id");
  while (row.next()) {
    devices.push_back({.id = row.as<DeviceId>(0),
                       .process = row.as<ProcessId>(1),
                       .type = row.text(2),
                       .ordinal = row.integer(3),
                       .name = row.text(4),
                       .properties = row.text(5)});
  }
  return devices;
}

std::vector<Track> read_tracks(const sqlite::Database& database) {
  std::vector<Track> tracks;
  sqlite::Rows row =
      database.query("SELECT id, process, kind, name, tid, device FROM track ORDER BY id");
  while (row.next()) {
    tracks.push_back({.id = row.as<TrackId>(0),
                      .process = row.as<ProcessId>(1),
                      .kind = row.as<TrackKind>(2),
                      .name = row.text(3),
                      .tid = row.optional_integer(4),
                      .device = row.as<DeviceId>(5)});
  }
  return tracks;
}

std::vector<AllocatorInfo> read_allocators(const sqlite::Database& database) {
  std::vector<AllocatorInfo> allocators;
  for (sqlite::Rows row = database.query("SELECT * FROM allocator ORDER BY id"); row.next();) {
    allocators.push_back({.id = row.as<AllocatorId>(0),
                          .process = row.as<ProcessId>(1),
                          .name = row.text(2),
                          .place = row.text(3),
                          .is_driver = row.as<bool>(4),
                          .capacity_bytes = row.as<std::uint64_t>(5),
                          .offloaded_bytes = row.as<std::uint64_t>(6),
                          .warm_up_end_ns = row.integer(7),
                          .destroyed_ns = row.optional_integer(8),
                          .events = std::clamp<std::int64_t>(row.integer(9), 0, kMaxTimeNs),
                          .failures = row.integer(10),
                          .anomalies = row.integer(11),
                          .sample_bytes = row.as<std::uint64_t>(12)});
  }
  return allocators;
}

std::vector<Loss> read_losses(const sqlite::Database& database) {
  std::vector<Loss> losses;
  sqlite::Rows row =
      database.query("SELECT process, cause, count, time_ns FROM loss ORDER BY rowid");
  while (row.next()) {
    losses.push_back({.process = row.as<ProcessId>(0),
                      .cause = row.text(1),
                      .count = row.integer(2),
                      .time_ns = row.integer(3)});
  }
  return losses;
}

std::vector<std::string> read_warnings(const sqlite::Database& database) {
  std::vector<std::string> warnings;
  sqlite::Rows row = database.query("SELECT text FROM warning ORDER BY rowid");
  while (row.next()) warnings.push_back(row.text(0));
  return warnings;
}

std::map<std::string, std::string> read_properties(const sqlite::Database& database) {
  std::map<std::string, std::string> properties;
  sqlite::Rows row =
      database.query("SELECT key, value FROM property WHERE key != ?", kControlProperty);
  while (row.next()) properties[row.text(0)] = row.text(1);
  return properties;
}

std::string read_control_socket(const sqlite::Database& database) {
  sqlite::Rows row = database.query("SELECT value FROM property WHERE key = ?", kControlProperty);
  return row.next() ? row.text(0) : "";
}

}  // namespace prof::store
