#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "viewer/model/outline.hpp"

namespace prof::viewer {

// Where each part of an outline is, from top to bottom, as the user folds, pins and filters.
class TrackList {
 public:
  struct Entry {
    const Section* section = nullptr;
    const Group* group = nullptr;  // null for the section's own heading
    bool is_folded = false;
    bool is_pinned = false;
    int top = 0;
    int height = 0;

    [[nodiscard]] std::uint64_t key() const { return group != nullptr ? group->key : section->key; }
    [[nodiscard]] int bottom() const { return top + height; }
  };
  // A row that is drawn. A folded group has a few thin ones.
  struct Row {
    Source source;
    int top = 0;
    int height = 0;
  };
  struct Place {
    bool is_pinned = false;
    int top = 0;
    int height = 0;
  };

  explicit TrackList(int row_height) : row_height_(row_height) {}

  // What was folded or pinned stays so.
  void set_outline(std::shared_ptr<const Outline> outline);
  // Keeps the groups with this in their title or their section's.
  void set_filter(const QString& text);
  void toggle_fold(std::uint64_t key);
  void fold_all(bool folded);
  void toggle_pin(std::uint64_t key);
  // Opens whatever hides the track, other than the filter.
  void unfold(TrackId track);

  // The pinned groups have a list of their own.
  [[nodiscard]] int height(bool pinned) const;
  [[nodiscard]] std::span<const Entry> entries_between(bool pinned, int top, int bottom) const;
  [[nodiscard]] std::vector<Row> rows_between(const Entry& entry, int top, int bottom) const;
  // Of the lane, or of what it is folded into. Empty if the filter hides it.
  [[nodiscard]] std::optional<Place> place_of(TrackId track, LaneId lane) const;

 private:
  [[nodiscard]] bool is_folded(const Section& section) const;
  [[nodiscard]] int height_of(const Group& group, bool folded) const;
  void add(const Section& section, const Group* group);
  void lay_out();

  int row_height_;
  std::shared_ptr<const Outline> outline_ = std::make_shared<Outline>();
  QString filter_;
  std::set<std::uint64_t> toggled_;  // folded, or for a section that starts so, opened
  std::set<std::uint64_t> pinned_keys_;
  std::vector<Entry> entries_;
  std::vector<Entry> pinned_;
  std::map<TrackId, Entry> shown_in_;
};

}  // namespace prof::viewer
