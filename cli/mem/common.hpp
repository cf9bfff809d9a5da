// What the reports of `prof mem` share.
#pragma once

#include <string>

#include "cli/mem/commands.hpp"
#include "cli/reports.hpp"
#include "cli/text_table.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/units.hpp"

namespace prof::cli::mem {

std::string count_text(std::uint64_t count);
std::string share_text(std::uint64_t part, std::uint64_t whole);

// In lines that fit the terminal. `first` and `rest` start them.
void print_paragraph(Output& out, std::string_view text, std::string_view first = "",
                     std::string_view rest = "");
// A blank line before all but the first call.
class Sections {
 public:
  explicit Sections(Output& out) : out_(out) {}
  void begin(std::string_view title);

 private:
  Output& out_;
  bool is_first_ = true;
};

template <class Id>
Json id_json(Id id) {
  return id == Id{} ? Json() : Json(id);
}
// Its `process`, `device` and `place`, after its name under `key`.
Json identify(const AllocatorInfo& allocator, const char* key = "allocator");
// `scope`, `path`, `tag` and `stack`.
Json to_json(const Site& site);
Json to_json(const SiteUse& use);
Json to_json(const MemoryIncident& incident);
void print_json(Output& out, const Json& json);

}  // namespace prof::cli::mem
