#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/store/cache.hpp"
#include "collector/store/memory_row.hpp"
#include "collector/store/name_writer.hpp"

namespace prof::store {

// A node of a tree of calls. It stands for the stack of which it is the innermost. 0 is no stack.
enum class FrameId : std::uint32_t {};

struct FrameNode {
  FrameId parent{};  // its caller
  LabelId function{};
  LabelId file{};
  std::uint32_t line = 0;
  LabelId module{};

  bool operator==(const FrameNode&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const FrameNode& node) {  // NOLINT(*-identifier-naming)
    return Hash::combine(std::move(hash), node.parent, node.function, node.file, node.line,
                         node.module);
  }
};

// From the root, a site has its scopes, then a whole stack as one step, and then a tag.
struct SiteNode {
  SiteId parent{};
  NameId name{};  // empty text for a stack
  bool is_tag = false;
  FrameId stack{};

  [[nodiscard]] bool is_scope() const { return !is_tag && stack == FrameId{}; }
};

// `node_of` gives the SiteNode of an id, `frame_of` the FrameNode of one, and `text_of` the text of
// a LabelId.
template <class NodeOf, class FrameOf, class TextOf>
Site describe_site(SiteId id, NodeOf node_of, FrameOf frame_of, TextOf text_of) {
  Site site;
  while (id != SiteId{}) {
    const SiteNode node = node_of(id);
    if (node.is_tag) site.tag = text_of(label_of(node.name));
    if (node.is_scope()) site.path.push_back(text_of(label_of(node.name)));
    for (FrameId call = node.stack; call != FrameId{};) {
      const FrameNode frame = frame_of(call);
      site.stack.push_back(
          {text_of(frame.function), text_of(frame.file), frame.line, text_of(frame.module)});
      call = frame.parent;
    }
    id = node.parent;
  }
  std::ranges::reverse(site.path);
  return site;
}

// With # for each number: a leak often has a new one in each name. Those in a word, as in "fp16",
// stay.
std::string without_numbers(std::string_view tag);

// Gives each site and each frame one id. Past 250,000 sites or 2 million frames, a new one counts
// as its parent.
class SiteWriter {
 public:
  SiteWriter(const sqlite::Database& database, NameWriter& names)
      : database_(database), names_(names) {}

  SiteId child(SiteId parent, NameId scope) { return find_or_add({parent, scope, false}); }
  // A stack is made from its outermost frame inwards.
  FrameId frame(const FrameNode& node);
  // `scopes` has no stack or tag yet.
  SiteId with_stack(SiteId scopes, FrameId stack);
  // The same scope with this tag, or with none.
  SiteId tagged(SiteId site, LabelId tag);
  Site describe(SiteId site);

 private:
  SiteId find_or_add(const SiteNode& node);

  const sqlite::Database& database_;
  NameWriter& names_;
  std::vector<SiteNode> nodes_ = std::vector<SiteNode>(1);
  absl::flat_hash_map<std::tuple<SiteId, NameId, bool, FrameId>, SiteId> ids_;
  std::vector<FrameNode> frames_ = std::vector<FrameNode>(1);
  absl::flat_hash_map<FrameNode, FrameId> frame_ids_;
  Memo<LabelId, NameId> patterns_;
};

}  // namespace prof::store
