// Reads the small tables that describe a trace's events.
#pragma once

#include <prof/memory_model.hpp>

#include <map>
#include <string>
#include <vector>

#include "collector/base/sqlite.hpp"

namespace prof::store {

// In order of id.
std::vector<Process> read_processes(const sqlite::Database& database);
std::vector<Device> read_devices(const sqlite::Database& database);
std::vector<Track> read_tracks(const sqlite::Database& database);
std::vector<AllocatorInfo> read_allocators(const sqlite::Database& database);

std::vector<Loss> read_losses(const sqlite::Database& database);
std::vector<std::string> read_warnings(const sqlite::Database& database);
std::map<std::string, std::string> read_properties(const sqlite::Database& database);
// Empty unless `prof run` is recording it, or was until it was killed.
std::string read_control_socket(const sqlite::Database& database);

}  // namespace prof::store
