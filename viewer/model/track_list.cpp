#include "viewer/model/track_list.hpp"

#include <algorithm>

namespace prof::viewer {
namespace {

constexpr int kPadding = 2;  // above and below a group's rows
constexpr int kFoldedRows = 4;
constexpr std::size_t kFewSections = 3;

void toggle(std::set<std::uint64_t>& keys, std::uint64_t key) {
  if (keys.erase(key) == 0) keys.insert(key);
}

}  // namespace

void TrackList::set_outline(std::shared_ptr<const Outline> outline) {
  outline_ = std::move(outline);
  lay_out();
}

void TrackList::set_filter(const QString& text) {
  filter_ = text.trimmed();
  lay_out();
}

void TrackList::toggle_fold(std::uint64_t key) {
  toggle(toggled_, key);
  lay_out();
}

void TrackList::fold_all(bool folded) {
  toggled_.clear();
  for (const Section& section : outline_->sections) {
    if (!folded && is_folded(section)) toggled_.insert(section.key);
    for (const Group& group : section.groups) {
      if (folded) toggled_.insert(group.key);
    }
  }
  lay_out();
}

void TrackList::toggle_pin(std::uint64_t key) {
  toggle(pinned_keys_, key);
  lay_out();
}

void TrackList::unfold(TrackId track) {
  for (auto found = shown_in_.find(track); found != shown_in_.end() && found->second.is_folded;
       found = shown_in_.find(track)) {
    toggle_fold(found->second.key());
  }
}

// A build's hundreds of processes are easier to see without their counters.
bool TrackList::is_folded(const Section& section) const {
  const bool starts_folded = section.has_only_samples && outline_->sections.size() > kFewSections;
  return starts_folded != toggled_.contains(section.key);
}

int TrackList::height_of(const Group& group, bool folded) const {
  if (folded) return row_height_ + 2 * kPadding;
  const Source::Type type = group.rows.front().type;
  const int rows = static_cast<int>(std::min<std::size_t>(group.rows.size(), 1 << 20));
  if (!group.is_plot()) return rows * row_height_ + 2 * kPadding;
  return (type == Source::Type::Memory ? 5 : 4) * row_height_ / 2;
}

void TrackList::add(const Section& section, const Group* group) {
  Entry entry{.section = &section, .group = group};
  if (group == nullptr) {
    entry.is_folded = is_folded(section) && filter_.isEmpty();
    entry.height = row_height_ + 3 * kPadding;
  } else {
    entry.is_folded = toggled_.contains(group->key);
    entry.is_pinned = pinned_keys_.contains(group->key);
    entry.height = height_of(*group, entry.is_folded);
  }
  entry.top = height(entry.is_pinned);
  (entry.is_pinned ? pinned_ : entries_).push_back(entry);
  if (group != nullptr && !group->is_plot()) shown_in_[group->rows.front().track] = entry;
}

void TrackList::lay_out() {
  entries_.clear();
  pinned_.clear();
  shown_in_.clear();
  for (const Section& section : outline_->sections) {
    const bool shows_all = section.title.contains(filter_, Qt::CaseInsensitive);
    const auto passes = [&](const Group& group) {
      return shows_all || group.title.contains(filter_, Qt::CaseInsensitive);
    };
    if (shows_all || std::ranges::any_of(section.groups, passes)) add(section, nullptr);
    for (const Group& group : section.groups) {
      if (pinned_keys_.contains(group.key) ||
          (filter_.isEmpty() ? !is_folded(section) : passes(group))) {
        add(section, &group);
      } else if (filter_.isEmpty() && !group.is_plot()) {
        shown_in_[group.rows.front().track] = entries_.back();
      }
    }
  }
}

int TrackList::height(bool pinned) const {
  const std::vector<Entry>& list = pinned ? pinned_ : entries_;
  return list.empty() ? 0 : list.back().bottom();
}

std::span<const TrackList::Entry> TrackList::entries_between(bool pinned, int top,
                                                             int bottom) const {
  const std::vector<Entry>& list = pinned ? pinned_ : entries_;
  const auto first = std::ranges::upper_bound(list, top, {}, &Entry::bottom);
  return {first, std::ranges::lower_bound(first, list.end(), bottom, {}, &Entry::top)};
}

std::vector<TrackList::Row> TrackList::rows_between(const Entry& entry, int top, int bottom) const {
  if (entry.group == nullptr) return {};
  const std::vector<Source>& sources = entry.group->rows;
  const int inside = entry.height - 2 * kPadding;
  const int count = entry.is_folded
                        ? static_cast<int>(std::min<std::size_t>(sources.size(), kFoldedRows))
                        : std::max(1, entry.group->is_plot() ? 1 : inside / row_height_);
  const int height = inside / count;
  const int first_top = entry.top + kPadding;
  std::vector<Row> rows;
  for (int index = std::max(0, (top - first_top) / height);
       index < count && first_top + index * height < bottom; ++index) {
    rows.push_back({sources[static_cast<std::size_t>(index)], first_top + index * height, height});
  }
  return rows;
}

std::optional<TrackList::Place> TrackList::place_of(TrackId track, LaneId lane) const {
  const auto found = shown_in_.find(track);
  if (found == shown_in_.end()) return std::nullopt;
  const Entry& entry = found->second;
  Place place{entry.is_pinned, entry.top + kPadding, row_height_};
  if (entry.is_folded) return place;
  const std::vector<Source>& rows = entry.group->rows;
  const auto row = std::ranges::find(rows, static_cast<std::uint32_t>(lane), &Source::id);
  if (row != rows.end()) place.top += static_cast<int>(row - rows.begin()) * row_height_;
  return place;
}

}  // namespace prof::viewer
