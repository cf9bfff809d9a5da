#include "collector/tree/arg_list.hpp"

namespace prof::tree {

void ArgList::add(std::string_view members) {
  if (members.empty()) return;
  if (!text_.empty()) text_ += ',';
  text_ += members;
  members_.push_back({.size = static_cast<std::uint32_t>(members.size() + 1)});
}

bool ArgList::set(const Arg& arg) {
  if (text_.size() + arg.key.size() + arg.value.size() > kMaxBytes) return false;
  std::size_t begin = 0;
  for (auto member = members_.begin(); member != members_.end(); begin += member++->size) {
    if (member->key_size != arg.key.size() || text_[begin + 1] != arg.key[1] ||
        text_.compare(begin, arg.key.size(), arg.key) != 0)
      continue;
    if (arg.append && member->is_open_list) {
      const std::size_t bracket = begin + member->size - 2;
      text_.insert(bracket, arg.value.size() + 1, ',');
      arg.value.copy(text_.data() + bracket + 1, arg.value.size());
      member->size += static_cast<std::uint32_t>(arg.value.size() + 1);
      return true;
    }
    const bool is_last = member + 1 == members_.end();
    text_.erase(is_last && begin > 0 ? begin - 1 : begin, member->size);
    members_.erase(member);
    break;
  }
  if (members_.size() == kMaxKeys) return false;

  if (!text_.empty()) text_ += ',';
  begin = text_.size();
  text_ += arg.key;
  if (arg.append) text_ += '[';
  text_ += arg.value;
  if (arg.append) text_ += ']';
  Member& added = members_.emplace_back();
  added.size = static_cast<std::uint32_t>(text_.size() - begin + 1);
  added.key_size = static_cast<std::uint32_t>(arg.key.size());
  added.is_open_list = arg.append;
  return true;
}

}  // namespace prof::tree
