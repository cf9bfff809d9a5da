#include "collector/diff/compare.hpp"

#include <algorithm>
#include <cmath>

#include "collector/analysis/path_totals.hpp"

namespace prof::diff {
namespace {

using store::PathTotals;

constexpr double kLeastGrowth = 0.05;  // runs drift by a few percent, which no spread shows
constexpr double kLeastShare = 0.005;
constexpr double kLeastShareInTree = 0.0001;

Figure figure_at(const std::vector<Figure>& figures, std::size_t index) {
  return index < figures.size() ? figures[index] : Figure{};
}

double real(auto number) { return static_cast<double>(number); }

class Comparer {
 public:
  Comparer(const SharedPaths& shared, const Figures& before, const Figures& after,
           const Question& question)
      : shared_(shared),
        nodes_(shared.paths().nodes()),
        before_(before),
        after_(after),
        question_(question),
        scale_(std::max({question.scale, before.whole.value, after.whole.value})),
        is_outermost_(analysis::outermost_paths(shared.paths())) {}

  Comparison compare() {
    add_up_parts();
    Comparison result{.quantity = question_.quantity,
                      .whole = change_of(before_.whole, after_.whole)};
    result.whole.name = question_.whole;
    result.whole.kind = Kind::Step;
    judge(result.whole, parts_.front());
    result.whole.fails = is_past_gate(result.whole);
    for (std::size_t path = 0; path < nodes_.size(); ++path) {
      judge(paths_.emplace_back(
                change_of(figure_at(before_.paths, path), figure_at(after_.paths, path))),
            parts_[path]);
    }
    list_names(result);
    list_paths(result);
    return result;
  }

 private:
  // The sum of the figures of a span's own time and of all the own times under it.
  struct Parts {
    double before = 0;
    double after = 0;

    void add(const Parts& other) {
      before += other.before;
      after += other.after;
    }
  };

  void add_up_parts() {
    parts_.resize(nodes_.size());
    for (std::size_t path = nodes_.size(); path-- > 0;) {
      const Change self =
          change_of(figure_at(before_.selves, path), figure_at(after_.selves, path));
      parts_[path].add({real(self.before.value), real(self.after.value)});
      if (path >= PathTotals::kFirstNode && !is_covering(name_of(path)))
        parts_[store::number(nodes_[path].parent)].add(parts_[path]);
    }
  }

  // A busy machine interrupts a long span in every step, but seldom each of its short parts. So a
  // difference counts only as far as the parts bear it out, and the rest is noise.
  void judge(Change& change, const Parts& parts) const {
    const double sign = change.difference() > 0 ? 1 : -1;
    const double size = sign * real(change.difference());
    double sure = size;
    if (parts.before > 0 && parts.after > 0) {
      const double scale = std::max(real(change.before.value) / parts.before, 1.0);
      sure = std::clamp(sign * (parts.after - parts.before) * scale, 0.0, size);
    }
    if (size > real(change.noise) && sure > least_change_of(change))
      change.trend = sign > 0 ? Trend::Worse : Trend::Better;
    change.noise = std::max<std::int64_t>(change.noise, std::llround(size - sure));
    change.own = std::llround(sign * sure);
  }

  [[nodiscard]] double least_change_of(const Change& change) const {
    const double growth = std::min(kLeastGrowth, question_.fail_above.value_or(kLeastGrowth));
    return std::max(growth * real(change.before.value), scale_ * kLeastShare);
  }
  // While `own` still includes the changes under it.
  [[nodiscard]] bool is_past_gate(const Change& change) const {
    return change.trend == Trend::Worse && change.before.value > 0 &&
           real(change.own) > real(change.before.value) * question_.fail_above.value_or(HUGE_VAL);
  }

  // What is in only some steps is spread over all. Unless the runs clearly differ in how many,
  // both get the same share, so that where a run happened to stop is no change.
  [[nodiscard]] Change change_of(const Figure& before, const Figure& after) const {
    double share_before = real(before.steps) / real(before_.steps);
    double share_after = real(after.steps) / real(after_.steps);
    const double pooled = real(before.steps + after.steps) / real(before_.steps + after_.steps);
    const double chance =
        3 * std::sqrt(pooled * (1 - pooled) * (1 / real(before_.steps) + 1 / real(after_.steps)));
    const double gap = std::abs(share_after - share_before);
    const bool is_as_frequent = gap <= chance && gap < 1;
    const bool is_in_both = before.steps > 0 && after.steps > 0;
    if (is_as_frequent && is_in_both) share_before = share_after = pooled;
    const auto amount_of = [](const Figure& figure, double share) {
      constexpr double kLargest = 0x1p62;
      return Amount{std::llround(std::min(figure.value * share, kLargest)),
                    std::llround(std::min(figure.mean, kLargest)), figure.calls};
    };
    Change change{
        .before = amount_of(before, share_before),
        .after = amount_of(after, share_after),
        .noise = std::llround(std::hypot(before.noise * share_before, after.noise * share_after)),
        .evidence = after.evidence};
    if (is_as_frequent && !is_in_both) change.noise = std::abs(change.difference());
    return change;
  }

  [[nodiscard]] std::size_t name_of(std::size_t path) const {
    return store::number(nodes_[path].name);
  }
  [[nodiscard]] bool is_covering(std::size_t name) const {
    const Kind kind = shared_.names()[name].kind;
    return question_.has_phase_track && (kind == Kind::Forward || kind == Kind::Backward);
  }
  // Nearly all device work is under the same few runtime calls.
  [[nodiscard]] bool can_be_blamed(std::size_t name) const {
    return question_.quantity == Quantity::HostTime || shared_.names()[name].kind != Kind::Runtime;
  }

  // For each path, the differences of the nearest paths under it that `explains` picks.
  [[nodiscard]] std::vector<std::int64_t> explained_under(auto explains) const {
    std::vector<std::int64_t> under(nodes_.size());
    for (std::size_t path = nodes_.size(); path-- > PathTotals::kFirstNode;) {
      under[store::number(nodes_[path].parent)] +=
          explains(path) && !is_covering(name_of(path)) ? paths_[path].own : under[path];
    }
    return under;
  }

  // The same for each name, and last for the whole.
  [[nodiscard]] std::vector<std::int64_t> explained_by_names(const std::vector<Change>& names,
                                                             auto explains) const {
    const std::vector<std::int64_t> under = explained_under(
        [&](std::size_t path) { return is_outermost_[path] && explains(names[name_of(path)]); });
    std::vector<std::int64_t> explained(shared_.names().size());
    for (std::size_t path = PathTotals::kFirstNode; path < nodes_.size(); ++path) {
      if (is_covering(name_of(path))) {
        explained[name_of(path)] = under.front();
      } else if (is_outermost_[path]) {
        explained[name_of(path)] += under[path];
      }
    }
    explained.push_back(under.front());
    return explained;
  }

  [[nodiscard]] bool is_responsible(const Change& change, std::int64_t explained) const {
    const double sign = change.trend == Trend::Worse ? 1 : -1;
    const double enough = std::max(real(change.noise), least_change_of(change));
    return change.trend != Trend::Same &&
           sign * real(change.own - explained) >= std::min(sign * real(change.own) / 2, enough);
  }

  void set_name(Change& change, std::size_t name) const {
    change.name = shared_.names()[name].text;
    change.kind = shared_.names()[name].kind;
  }

  void list_names(Comparison& result) const {
    const bool is_time = question_.quantity != Quantity::PeakMemory;
    std::vector<Parts> parts(shared_.names().size());
    for (std::size_t path = PathTotals::kFirstNode; path < nodes_.size(); ++path) {
      if (is_outermost_[path])
        parts[name_of(path)].add(parts_[is_covering(name_of(path)) ? 0 : path]);
    }
    std::vector<Change> names;
    for (std::size_t name = 0; name < shared_.names().size(); ++name) {
      Change& change = names.emplace_back(
          change_of(figure_at(before_.names, name), figure_at(after_.names, name)));
      if (can_be_blamed(name)) judge(change, parts[name]);
      if (change.trend != Trend::Same) set_name(change, name);
      // Who holds memory at the peak turns on the moment of the peak.
      change.fails = is_time && is_past_gate(change);
    }
    const std::vector<std::int64_t> by_changes =
        explained_by_names(names, [](const Change& one) { return one.trend != Trend::Same; });
    const std::vector<std::int64_t> by_failures =
        explained_by_names(names, [](const Change& one) { return one.fails; });
    if (is_time) names.push_back(result.whole);
    for (std::size_t name = 0; name < names.size(); ++name) {
      Change& change = names[name];
      // A failure is left out only for the sake of others.
      const bool is_listed = is_responsible(change, by_changes[name]) ||
                             (change.fails && 2 * by_failures[name] <= change.own);
      change.own -= by_changes[name];
      if (is_listed) result.names.push_back(std::move(change));
    }
    std::ranges::stable_sort(result.names, std::greater(), &Change::responsibility);
  }

  void list_paths(Comparison& result) const {
    const std::vector<std::int64_t> explained = explained_under([&](std::size_t path) {
      return paths_[path].trend != Trend::Same && can_be_blamed(name_of(path));
    });
    std::vector<bool> is_kept(nodes_.size());
    for (std::size_t path = nodes_.size(); path-- > PathTotals::kFirstNode;) {
      if (is_kept[path] || real(std::max(paths_[path].before.value, paths_[path].after.value)) >
                               scale_ * kLeastShareInTree) {
        is_kept[path] = is_kept[store::number(nodes_[path].parent)] = true;
      }
    }
    std::vector<std::optional<std::size_t>> places(nodes_.size());
    for (std::size_t path = PathTotals::kFirstNode; path < nodes_.size(); ++path) {
      if (!is_kept[path]) continue;
      const std::size_t name = name_of(path);
      const std::int64_t under = explained[is_covering(name) ? 0 : path];
      if (can_be_blamed(name) && is_responsible(paths_[path], under))
        result.paths.push_back(result.tree.size());
      places[path] = result.tree.size();
      Change& change = result.tree.emplace_back(paths_[path]);
      set_name(change, name);
      change.own -= under;
      change.parent = places[store::number(nodes_[path].parent)];
    }
    std::ranges::stable_sort(result.paths, std::greater(),
                             [&](std::size_t node) { return result.tree[node].responsibility(); });
  }

  const SharedPaths& shared_;
  const std::vector<PathTotals::Node>& nodes_;
  const Figures& before_;
  const Figures& after_;
  const Question& question_;
  double scale_;
  std::vector<bool> is_outermost_;
  std::vector<Parts> parts_;
  std::vector<Change> paths_;
};

}  // namespace

Comparison compare(const SharedPaths& shared, const Figures& before, const Figures& after,
                   const Question& question) {
  return Comparer(shared, before, after, question).compare();
}

}  // namespace prof::diff
