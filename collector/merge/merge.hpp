// Puts several traces on one timeline. docs/ranks.md says how.
#pragma once

#include <prof/model.hpp>

#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace prof::merge {

// What gave an input its place.
enum class Basis : std::uint8_t { Reference, SameClock, Collectives, OwnClock, Start };
std::string_view to_string(Basis basis);

struct Placement {
  std::filesystem::path file;
  std::set<std::int64_t> ranks{};
  std::string host{};
  Basis basis = Basis::Reference;
  std::int64_t start_ns = 0;   // of its trace, in the merged one
  std::int64_t offset_ns = 0;  // how far its clock was ahead of the reference's, at its start
  double drift_ppm = 0;        // how much faster that ran
  std::int64_t matches = 0;    // the collectives that say so
  std::int64_t spread_ns = 0;  // how far apart their ends typically remain
};

struct Options {
  bool replace = false;
  std::optional<std::int64_t> world_size{};  // by default what the traces say
  Progress progress{};
};

struct Report {
  std::vector<Placement> inputs;  // in order of rank
  std::int64_t world_size = 0;
  std::set<std::int64_t> missing_ranks;
  std::vector<std::string> warnings;  // as stored in the trace
};

// The inputs are anything that Trace::open() reads. `output` appears only once it is whole.
Report merge_traces(std::span<const std::filesystem::path> files,
                    const std::filesystem::path& output, const Options& options);

// As in "0-3, 7".
std::string list_ranks(const std::set<std::int64_t>& ranks);

}  // namespace prof::merge
