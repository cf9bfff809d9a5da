#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/store/cache.hpp"
#include "collector/store/memory_row.hpp"
#include "collector/store/name_writer.hpp"

namespace prof::store {

struct SiteNode {
  SiteId parent{};
  NameId name{};
  bool is_tag = false;
};

// `node_of` gives the SiteNode of an id, and `text_of` the text of a NameId.
template <class NodeOf, class TextOf>
Site describe_site(SiteId id, NodeOf node_of, TextOf text_of) {
  Site site;
  while (id != SiteId{}) {
    const SiteNode node = node_of(id);
    (node.is_tag ? site.tag : site.path.emplace_back()) = text_of(node.name);
    id = node.parent;
  }
  std::ranges::reverse(site.path);
  return site;
}

// With # for each number: a leak often has a new one in each name. Those in a word, as in "fp16",
// stay.
std::string without_numbers(std::string_view tag);

// Gives each site one id. Past 250,000 of them, a new one counts as its parent.
class SiteWriter {
 public:
  SiteWriter(const sqlite::Database& database, NameWriter& names)
      : database_(database), names_(names) {}

  SiteId child(SiteId parent, NameId scope) { return find_or_add({parent, scope, false}); }
  // The same scope with this tag, or with none.
  SiteId tagged(SiteId site, LabelId tag);
  Site describe(SiteId site);

 private:
  SiteId find_or_add(const SiteNode& node);

  const sqlite::Database& database_;
  NameWriter& names_;
  std::vector<SiteNode> nodes_ = std::vector<SiteNode>(1);
  absl::flat_hash_map<std::tuple<SiteId, NameId, bool>, SiteId> ids_;
  Memo<LabelId, NameId> patterns_;
};

}  // namespace prof::store
