#include "tracer/nvtx/domains.hpp"

#include <pthread.h>

#include <bit>
#include <mutex>
#include <shared_mutex>
#include <unordered_set>

namespace prof::nvtx {
namespace {

struct Registry {
  std::shared_mutex mutex;
  std::unordered_set<std::string> strings;
  std::map<std::string, Domain, std::less<>> domains;
  Domain default_domain;
};

Registry& registry() {
  // Never destroyed: static destructors and other threads call NVTX during exit.
  static Registry* const instance = [] {
    pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                   [] { new (&registry().mutex) std::shared_mutex; });
    return new Registry;
  }();
  return *instance;
}

}  // namespace

const std::string* register_string(std::string_view text) {
  const std::scoped_lock lock(registry().mutex);
  return &*registry().strings.emplace(text).first;
}

Domain* create_domain(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  Domain& domain = registry().domains[std::string(name)];
  if (domain.name != name) domain.name = name;
  return &domain;
}

void name_category(Domain* domain, std::uint32_t category, std::string_view name) {
  const std::string* text = register_string(name);
  const std::scoped_lock lock(registry().mutex);
  (domain != nullptr ? *domain : registry().default_domain).categories[category] = text;
}

const std::string* find_category(const Domain* domain, std::uint32_t category) {
  const std::shared_lock lock(registry().mutex);
  const auto& categories = (domain != nullptr ? *domain : registry().default_domain).categories;
  const auto found = categories.find(category);
  return found != categories.end() ? found->second : nullptr;
}

// By hand, since wcstombs() follows the program's locale.
std::string to_utf8(const wchar_t* text) {
  std::string result;
  for (; text != nullptr && *text != 0; ++text) {
    auto point = std::bit_cast<std::uint32_t>(*text);
    if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) point = 0xfffd;
    if (point < 0x80) {
      result += static_cast<char>(point);
      continue;
    }
    int trailing = 1 + static_cast<int>(point >= 0x800) + static_cast<int>(point >= 0x10000);
    result += static_cast<char>(0xff80U >> trailing | point >> (6 * trailing));
    while (trailing-- > 0) result += static_cast<char>(0x80 | (point >> (6 * trailing) & 0x3f));
  }
  return result;
}

}  // namespace prof::nvtx
