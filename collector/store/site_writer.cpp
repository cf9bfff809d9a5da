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

CallId SiteWriter::call(FrameNode node) {
  node.parent = {};
  if (const auto found = call_ids_.find(node); found != call_ids_.end()) return found->second;
  if (calls_.size() > kMaxFrames) return {};
  calls_.push_back(node);
  return call_ids_[node] = static_cast<CallId>(calls_.size() - 1);
}

FrameId SiteWriter::frame(FrameId parent, CallId call) {
  const Link link(parent, call);
  const auto id = static_cast<FrameId>(frames_.size());
  const FrameId after_parent{number(parent) + 1};
  if (after_parent != id) {
    if (frames_[number(after_parent)] == link) return after_parent;
    if (const auto found = frame_ids_.find(link); found != frame_ids_.end()) return *found;
  }
  if (frames_.size() > kMaxFrames || call == CallId{}) {
    has_overflowed_ = true;
    return parent;
  }
  frames_.push_back(link);
  if (after_parent != id) frame_ids_.insert(id);
  if (number(id) % FramePage::kFrames == 0) flush();
  return id;
}

FrameNode SiteWriter::node_of(FrameId frame) const {
  const auto [parent, call] = frames_[number(frame)];
  FrameNode node = calls_[number(call)];
  node.parent = parent;
  return node;
}

// The last page is written again as it fills.
void SiteWriter::flush() {
  if (flushed_frames_ == frames_.size() - 1) return;
  const std::size_t first = flushed_frames_ / FramePage::kFrames * FramePage::kFrames + 1;
  std::vector<FrameNode> nodes(frames_.size() - first);
  for (std::size_t index = 0; index < nodes.size(); ++index)
    nodes[index] = node_of(static_cast<FrameId>(first + index));
  FramePage::write(database_, blobs_, static_cast<FrameId>(first), nodes);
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
      [this](FrameId id) { return node_of(id); },
      [this](LabelId label) {
        return label != LabelId{} ? names_.text_of(name_of(label)) : std::string();
      });
}

}  // namespace prof::store
