// Tells changes from noise, and finds the names and paths that are responsible.
#pragma once

#include "collector/diff/figures.hpp"

namespace prof::diff {

struct Question {
  Quantity quantity{};
  std::string_view whole;  // its name
  std::optional<double> fail_above;
  // A change is too small to matter beside this, or beside the whole if that is larger.
  double scale = 0;
  bool has_phase_track = false;  // whose spans cover the time of others once more
};

Comparison compare(const SharedPaths& shared, const Figures& before, const Figures& after,
                   const Question& question);

}  // namespace prof::diff
