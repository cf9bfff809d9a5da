// What the dialects of several frameworks have in common.
#pragma once

#include <initializer_list>

#include "collector/drain/work.hpp"
#include "collector/import/chrome/dialect.hpp"

namespace prof::import::chrome {

// From the name of a copy, such as "MEMCPY_HtoD", "MemcpyH2D" or "MemcpyHostToDevice".
prof_direction direction_in(std::string_view name);

// Puts the event on its stream, with the arguments that a recording would have.
void read_as_work(Context& context, const Event& event, const prof_work& work, Reading& reading,
                  std::uint64_t bytes = 0);
void read_as_step(Context& context, const Event& event, std::int64_t number, Reading& reading);

void copy_args_except(const Event& event, std::initializer_list<std::string_view> keys,
                      Reading& reading);
// Discarded if the event has none.
Json json_arg(const Event& event, std::string_view key);

// An operator's inputs, as `shapes` and `dtypes`.
struct Inputs {
  Json shapes = Json::array();
  Json dtypes = Json::array();

  void add_to(Reading& reading) const;
};

}  // namespace prof::import::chrome
