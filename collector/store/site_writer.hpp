#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/store/cache.hpp"
#include "collector/store/frame_page.hpp"
#include "collector/store/name_writer.hpp"

namespace prof::store {

// From the root, a site has its scopes, then a whole stack as one step, and then a tag.
struct SiteNode {
  SiteId parent{};
  NameId name{};  // empty text for a stack
  bool is_tag = false;
  FrameId stack{};

  [[nodiscard]] bool is_scope() const { return !is_tag && stack == FrameId{}; }
};

template <class FrameOf, class TextOf>
std::vector<Frame> describe_stack(FrameId call, FrameOf frame_of, TextOf text_of) {
  std::vector<Frame> stack;
  while (call != FrameId{}) {
    const FrameNode frame = frame_of(call);
    stack.push_back({text_of(frame.function), text_of(frame.file), frame.line,
                     text_of(frame.module), frame.offset, frame.is_inlined});
    call = frame.parent;
  }
  return stack;
}

// `node_of` gives the SiteNode of an id, `frame_of` the FrameNode of one, and `text_of` the text of
// a LabelId.
template <class NodeOf, class FrameOf, class TextOf>
Site describe_site(SiteId id, NodeOf node_of, FrameOf frame_of, TextOf text_of) {
  Site site;
  while (id != SiteId{}) {
    const SiteNode node = node_of(id);
    if (node.is_tag) site.tag = text_of(label_of(node.name));
    if (node.is_scope()) site.path.push_back(text_of(label_of(node.name)));
    if (node.stack != FrameId{}) site.stack = describe_stack(node.stack, frame_of, text_of);
    id = node.parent;
  }
  std::ranges::reverse(site.path);
  return site;
}

// With # for each number: a leak often has a new one in each name. Those in a word, as in "fp16",
// stay.
std::string without_numbers(std::string_view tag);

// All of a frame but its parent. Millions of frames have a few thousand of these between them.
enum class CallId : std::uint32_t {};

// Gives each site and each frame one id. Past a million sites or 7 million frames, a new one counts
// as its parent.
class SiteWriter {
 public:
  SiteWriter(const sqlite::Database& database, BlobWriter& blobs, NameWriter& names)
      : database_(database), blobs_(blobs), names_(names) {}
  SiteWriter(const SiteWriter&) = delete;
  SiteWriter& operator=(const SiteWriter&) = delete;

  SiteId child(SiteId parent, NameId scope) { return find_or_add({parent, scope, false}); }
  // A stack is made from its outermost frame inwards.
  FrameId frame(const FrameNode& node) { return frame(node.parent, call(node)); }
  FrameId frame(FrameId parent, CallId call);
  CallId call(FrameNode node);
  // `scopes` has no stack or tag yet.
  SiteId with_stack(SiteId scopes, FrameId stack);
  // The same scope with this tag, or with none.
  SiteId tagged(SiteId site, LabelId tag);
  Site describe(SiteId site);
  [[nodiscard]] FrameNode node_of(FrameId frame) const;
  // Whether any has counted as its parent.
  [[nodiscard]] bool has_overflowed() const { return has_overflowed_; }
  // Before each commit.
  void flush();

 private:
  using Link = std::pair<FrameId, CallId>;

  // Hashes and compares ids as their frames, so that each of those is kept once.
  struct AsFrame {
    using is_transparent = void;  // NOLINT(*-identifier-naming)
    const std::vector<Link>* frames;

    [[nodiscard]] Link node(FrameId id) const { return (*frames)[number(id)]; }
    static Link node(Link frame) { return frame; }
    std::size_t operator()(const auto& key) const { return absl::Hash<Link>()(node(key)); }
    bool operator()(const auto& a, const auto& b) const { return node(a) == node(b); }
  };

  SiteId find_or_add(const SiteNode& node);

  const sqlite::Database& database_;
  BlobWriter& blobs_;
  NameWriter& names_;
  std::vector<SiteNode> nodes_ = std::vector<SiteNode>(1);
  absl::flat_hash_map<std::tuple<SiteId, NameId, bool, FrameId>, SiteId> ids_;
  std::vector<FrameNode> calls_ = std::vector<FrameNode>(1);
  absl::flat_hash_map<FrameNode, CallId> call_ids_;
  std::vector<Link> frames_ = std::vector<Link>(1);
  // Without those that come just after their parent, as most do.
  absl::flat_hash_set<FrameId, AsFrame, AsFrame> frame_ids_{0, AsFrame{&frames_},
                                                            AsFrame{&frames_}};
  std::size_t flushed_frames_ = 0;
  bool has_overflowed_ = false;
  Memo<LabelId, NameId> patterns_;
};

}  // namespace prof::store
