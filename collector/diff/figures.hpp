// From a number for each step to one figure and its noise, on call paths that both runs share.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "collector/diff/steps.hpp"
#include "collector/store/paths.hpp"

namespace prof::diff {

class SharedPaths {
 public:
  static constexpr std::size_t kMostPaths = 100'000;

  struct Name {
    std::string text;  // as the later run has it
    Kind kind{};
  };

  // Names that differ only in an address are the same.
  store::PathId child(store::PathId parent, std::string_view text, Kind kind);

  [[nodiscard]] const store::PathTotals& paths() const { return paths_; }
  [[nodiscard]] const std::vector<Name>& names() const { return names_; }

 private:
  store::PathTotals paths_{2 * kMostPaths};
  std::vector<Name> names_;
  absl::flat_hash_map<std::pair<std::string, Kind>, store::NameId> ids_;
};

struct Figure {
  // These two are of the steps that have any.
  double value = 0;
  double noise = 0;
  double mean = 0;
  double calls = 0;
  std::size_t steps = 0;
  TimeRange evidence{};
};

// One run's. Those past the end of a list are 0.
struct Figures {
  std::size_t steps = 0;
  Figure whole;
  std::vector<Figure> paths;
  std::vector<Figure> names;
  // Of host time by step: each path without its children, and the root without any scope.
  std::vector<Figure> selves;
};

// What one run has on each path in each step.
class Ledger {
 public:
  explicit Ledger(const Steps& steps) : steps_(steps.all()) {}

  // The root stands for the whole.
  void add(store::PathId path, std::size_t slot, std::int64_t amount, std::int64_t calls) {
    Entry& entry = entry_of(entries_, store::number(path));
    entry.amounts[slot] += amount;
    entry.calls += calls;
  }
  // For amounts that do not yet include those under them.
  void add_to_ancestors(const SharedPaths& shared);

  // Where amounts are estimated from samples, each sample stands for a `grain`.
  [[nodiscard]] Figures figures(const SharedPaths& shared, double grain = 0) const;
  // `in_scopes` is the part of each step that is not the root's own.
  [[nodiscard]] std::vector<Figure> selves(const SharedPaths& shared,
                                           const std::vector<std::int64_t>& in_scopes) const;

 private:
  struct Entry {
    std::vector<std::int64_t> amounts;
    std::int64_t calls = 0;
  };

  Entry& entry_of(std::vector<Entry>& entries, std::size_t index) const {
    if (index >= entries.size()) entries.resize(index + 1);
    if (entries[index].amounts.empty()) entries[index].amounts.resize(steps_.size());
    return entries[index];
  }
  [[nodiscard]] Figure figure_of(const Entry& entry, double grain) const;

  std::span<const Steps::Step> steps_;
  std::vector<Entry> entries_;
};

}  // namespace prof::diff
