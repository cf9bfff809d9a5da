#include "options.hpp"

#include <map>
#include <stdexcept>
#include <string>

namespace sample {

std::optional<Options> parse_options(std::span<char*> words) try {
  const std::map<std::string, Mistake> mistakes{{"fragmentation", Mistake::Fragmentation},
                                                {"leak", Mistake::Leak},
                                                {"capacity", Mistake::Capacity}};
  const std::map<std::string, Policy> policies{{"best_fit", Policy::BestFit},
                                               {"size_classes", Policy::SizeClasses},
                                               {"split_limit", Policy::SplitLimit}};
  Options options;
  const std::array numbers{&options.steps, &options.threads};
  std::size_t numbers_given = 0;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string name = *word;
    const auto value = [&] { return std::string(word + 1 != words.end() ? *++word : ""); };
    if (name == "--cpu") {
      options.on_host = true;
    } else if (name == "--oom") {
      options.mistake = mistakes.at(value());
    } else if (name == "--policy") {
      options.policy = policies.at(value());
    } else if (name == "--capacity") {
      options.capacity_mib = std::stol(value());
    } else if (name == "--micro-batches") {
      options.micro_batches = std::stol(value());
    } else if (name == "--profile") {
      options.profile = value();
    } else if (name == "--metrics") {
      options.prints_metrics = true;
    } else if (name == "--nvtx") {
      options.mirrors_to_nvtx = true;
    } else {
      *numbers.at(numbers_given++) = std::stol(name);
    }
  }
  if (options.steps < 1 || options.threads < 1 || options.threads > 1024 ||
      options.capacity_mib < 1 || options.micro_batches < 1)
    return std::nullopt;
  return options;
} catch (const std::logic_error&) {
  return std::nullopt;
}

}  // namespace sample
