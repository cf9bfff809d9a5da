// The objects behind NVTX handles. A program may keep a handle for ever, so none is freed; equal
// text gives the same handle, so registering again costs no memory.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace prof::nvtx {

struct Domain {
  std::string name;
  std::map<std::uint32_t, const std::string*> categories;
};

const std::string* register_string(std::string_view text);
Domain* create_domain(std::string_view name);

// A null domain is the default one.
void name_category(Domain* domain, std::uint32_t category, std::string_view name);
const std::string* find_category(const Domain* domain, std::uint32_t category);

std::string to_utf8(const wchar_t* text);

}  // namespace prof::nvtx
