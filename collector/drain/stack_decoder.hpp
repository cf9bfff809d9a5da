#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "collector/drain/static_names.hpp"
#include "collector/symbols/symbolizer.hpp"

namespace prof::drain {

// What the stacks of all pools share.
struct Stacks {
  symbols::Symbolizer symbolizer;
  // By a hash of the pool, the stack and the scopes, so that a stack seen before takes one lookup.
  absl::flat_hash_map<std::uint64_t, store::SiteId> sites{};
  std::uint64_t pools = 0;
};

// The modules of one pool.
class PoolModules {
 public:
  PoolModules(Stacks& stacks, StaticNames& names)
      : stacks_(stacks), names_(names), seed_(++stacks.pools) {}

  [[nodiscard]] Stacks& stacks() const { return stacks_; }
  [[nodiscard]] std::uint64_t seed() const { return seed_; }
  // With the symbolizer's number for its module.
  std::uint64_t translate(std::uint64_t frame);

 private:
  Stacks& stacks_;
  StaticNames& names_;
  std::uint64_t seed_;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> numbers_;
};

// Follows one thread's latest stack.
class StackDecoder {
 public:
  StackDecoder(PoolModules& modules, tree::TraceBuilder& builder)
      : modules_(modules), builder_(builder), levels_{{.hash = mix(0, modules.seed())}} {}

  // Returns false if the record makes no sense.
  bool change(std::size_t kept, std::span<const std::uint64_t> frames);

  store::SiteId site_under(store::SiteId scopes) {
    const std::uint64_t key = mix(levels_[depth_].hash, ~std::uint64_t{store::number(scopes)});
    const auto found = modules_.stacks().sites.find(key);
    return found != modules_.stacks().sites.end() ? found->second : add_site(key, scopes);
  }
  // A thread's records have either samples or sites.
  store::FrameId sampled_stack() { return resolve(symbols::Symbolizer::Detail::Function); }

 private:
  struct Level {
    std::uint64_t hash = 0;  // of all up to here
    std::uint64_t frame = 0;
    store::FrameId stack{};  // up to `resolved_`
  };

  static std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
    __extension__ using Wide = unsigned __int128;
    const Wide product = Wide{hash ^ word ^ 0xa076'1d64'78bd'642f} * 0xe703'7ed1'a0b4'28db;
    return static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product);
  }
  store::SiteId add_site(std::uint64_t key, store::SiteId scopes);
  store::FrameId resolve(symbols::Symbolizer::Detail detail);

  PoolModules& modules_;
  tree::TraceBuilder& builder_;
  std::vector<Level> levels_;  // the first stands for no frames
  std::size_t depth_ = 0;
  std::size_t resolved_ = 0;
};

}  // namespace prof::drain
