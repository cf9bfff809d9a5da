#include "collector/store/site_writer.hpp"

#include <absl/strings/ascii.h>

namespace prof::store {
namespace {

constexpr std::size_t kMaxSites = 1'000'000;
constexpr std::size_t kMaxFrames = 7'000'000;

}  // namespace

std::string without_numbers(std::string_view tag) {
  const auto is_word_part = [](char letter) {
    return absl::ascii_isalnum(static_cast<unsigned char>(letter));
  };
  std::string pattern;
  for (auto rest = tag.begin(); rest != tag.end();) {
    const auto end = std::max(std::find_if_not(rest, tag.end(), is_word_part), rest + 1);
    const std::string_view word(rest, end);
    pattern += word.find_first_not_of("0123456789") == std::string_view::npos ? "#" : word;
    rest = end;
  }
  return pattern;
}

SiteId SiteWriter::find_or_add(const SiteNode& node) {
  const std::tuple key(node.parent, node.name, node.is_tag, node.stack);
  if (const auto found = ids_.find(key); found != ids_.end()) return found->second;
  has_overflowed_ |= nodes_.size() > kMaxSites;
  if (nodes_.size() > kMaxSites) return node.parent;
  const auto id = static_cast<SiteId>(nodes_.size());
  nodes_.push_back(node);
  database_.run("INSERT INTO site VALUES(?, ?, ?, ?, ?)", id, node.parent, node.name, node.is_tag,
                node.stack);
  return ids_[key] = id;
}

FrameId SiteWriter::frame(const FrameNode& node) {
  if (const auto found = frame_ids_.find(node); found != frame_ids_.end()) return *found;
  has_overflowed_ |= frames_.size() > kMaxFrames;
  if (frames_.size() > kMaxFrames) return node.parent;
  const auto id = static_cast<FrameId>(frames_.size());
  frames_.push_back(node);
  frame_ids_.insert(id);
  if (number(id) % FramePage::kFrames == 0) flush();
  return id;
}

// The last page is written again as it fills.
void SiteWriter::flush() {
  if (flushed_frames_ == frames_.size() - 1) return;
  const std::size_t first = flushed_frames_ / FramePage::kFrames * FramePage::kFrames + 1;
  FramePage::write(database_, blobs_, static_cast<FrameId>(first),
                   std::span(frames_).subspan(first));
  flushed_frames_ = frames_.size() - 1;
}

SiteId SiteWriter::with_stack(SiteId scopes, FrameId stack) {
  if (stack == FrameId{}) return scopes;
  return find_or_add({.parent = scopes, .name = names_.intern({.text = ""}), .stack = stack});
}

SiteId SiteWriter::tagged(SiteId site, LabelId tag) {
  if (nodes_[number(site)].is_tag) site = nodes_[number(site)].parent;
  if (tag == LabelId{}) return site;
  const NameId pattern = patterns_.get(
      tag, [&] { return names_.intern({.text = without_numbers(names_.text_of(name_of(tag)))}); });
  return find_or_add({site, pattern, true});
}

Site SiteWriter::describe(SiteId site) {
  return describe_site(
      site, [this](SiteId id) { return nodes_[number(id)]; },
      [this](FrameId id) { return frames_[number(id)]; },
      [this](LabelId label) {
        return label != LabelId{} ? names_.text_of(name_of(label)) : std::string();
      });
}

}  // namespace prof::store
