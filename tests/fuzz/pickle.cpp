// Any bytes give an Error, or values whose references all lead somewhere.
#include <absl/container/flat_hash_set.h>
#include <prof/error.hpp>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "collector/import/torch/unpickler.hpp"

namespace {

using prof::import::torch::Pickle;

void walk(const Pickle& pickle, Pickle::Ref root) {
  absl::flat_hash_set<Pickle::Ref> seen{root};
  for (std::vector<Pickle::Ref> rest{root}; !rest.empty();) {
    const Pickle::Ref value = rest.back();
    rest.pop_back();
    const Pickle::Type type = pickle.type(value);
    if (type == Pickle::Type::String && pickle.find_string(pickle.text(value)) != value)
      std::abort();
    if (type == Pickle::Type::Dict && pickle.size(value) % 2 != 0) std::abort();
    for (std::size_t index = 0; type >= Pickle::Type::Tuple && index < pickle.size(value);
         ++index) {
      if (seen.insert(pickle.item(value, index)).second) rest.push_back(pickle.item(value, index));
    }
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::span rest(data, size);
  // Short reads, so that items straddle them.
  const auto read = [&](std::span<char> buffer) {
    const std::size_t count = std::min({rest.size(), buffer.size(), size % 61 + 1});
    std::ranges::copy(rest.first(count), buffer.begin());
    rest = rest.subspan(count);
    return count;
  };
  Pickle pickle;
  try {
    walk(pickle, prof::import::torch::unpickle(read, pickle));
  } catch (const prof::Error& error) {
    if (!std::string_view(error.what()).starts_with("at byte ")) std::abort();
  }
  return 0;
}
