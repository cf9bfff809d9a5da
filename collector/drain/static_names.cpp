#include "collector/drain/static_names.hpp"

#include <algorithm>
#include <cstring>

#include "tracer/wire/records.hpp"

namespace prof::drain {

Kind checked_kind(std::uint64_t number) {
  const bool known =
      number <= UINT8_MAX && prof_kind_name(static_cast<unsigned>(number)) != nullptr;
  return known ? static_cast<Kind>(number) : Kind::Scope;
}

std::string_view StaticNames::module_text(std::uint32_t index) {
  const auto found = find(index) ? modules_.find(index) : modules_.end();
  return found != modules_.end() ? std::string_view(found->second) : std::string_view();
}

void StaticNames::read_new_names() {
  const std::size_t size =
      std::min<std::size_t>(pool_.header().static_name_bytes.load(), pool_.static_name_capacity());
  while (offset_ + sizeof(wire::StaticName) <= size) {
    wire::StaticName entry{};
    std::memcpy(&entry, pool_.static_names() + offset_, sizeof entry);
    const std::size_t text_offset = offset_ + sizeof entry;
    if (entry.size > size - text_offset) return;
    const std::string text(pool_.static_names() + text_offset, entry.size);
    const bool is_module = entry.kind == wire::kModuleKind;
    if (is_module) modules_[names_.size()] = text;
    names_.push_back(builder_.intern(is_module ? "" : text, checked_kind(entry.kind)));
    offset_ = text_offset + entry.size;
  }
}

}  // namespace prof::drain
