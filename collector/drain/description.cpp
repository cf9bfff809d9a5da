#include "collector/drain/description.hpp"

#include <simdjson.h>

#include "collector/base/frame_owner.hpp"
#include "collector/base/text.hpp"
#include "collector/drain/static_names.hpp"
#include "collector/drain/work.hpp"
#include "tracer/wire/records.hpp"

namespace prof::drain {
namespace {

bool are_members(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  std::string object = "{";
  object.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
  return text.empty() ||
         (text.front() == '"' && parser.parse(object.append(text) += '}').error() == 0);
}

}  // namespace

std::optional<Description> read_description(tree::TraceBuilder& builder, std::uint64_t code,
                                            std::string_view name, std::string_view args) {
  if (!are_members(args)) return std::nullopt;
  const Kind kind = checked_kind(code % wire::kKeyKind);
  return Description{.name = builder.intern(name, kind),
                     .args = std::string(args),
                     .is_located = (code & wire::kLocatedKind) != 0,
                     .loads_data = kind == Kind::DataLoad};
}

std::string location_members(const Site& site) {
  std::string members;
  const Frame* own = site.own_frame();
  if (own == nullptr || own->file.empty()) return members;
  add_member(members, "file", own->file);
  add_member(members, "line", own->line);
  if (const Frame* library = library_frame(site)) add_member(members, "via", library->label());
  return members;
}

}  // namespace prof::drain
