#include "collector/drain/stack_decoder.hpp"

#include "tracer/wire/python_calls.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::drain {
namespace {

// What a table of 2^21 slots holds.
constexpr std::size_t kMaxSitesKnown = 1'800'000;

}  // namespace

std::uint64_t PoolModules::translate(std::uint64_t frame) {
  if (frame >= wire::kPythonFrame) return frame;
  const std::uint32_t module = wire::module_of(frame);
  if (module == 0) return std::min(frame, wire::kUnknownCode);
  auto found = numbers_.find(module);
  if (found == numbers_.end()) {
    const std::string_view text = names_.module_text(module - wire::kNameSlots);
    const std::size_t id_size = text.empty() ? 0 : static_cast<std::uint8_t>(text[0]);
    if (text.size() <= 1 + id_size) return wire::kUnknownCode;
    const std::uint32_t number = stacks_.symbolizer.add_module(
        std::string(text.substr(1 + id_size)), std::string(text.substr(1, id_size)));
    found = numbers_.emplace(module, number).first;
  }
  return wire::make_frame(found->second, wire::offset_of(frame));
}

bool StackDecoder::change(std::size_t kept, std::span<const std::uint64_t> frames) {
  if (kept > depth_ || kept + frames.size() > wire::kMaxFrames + 1) [[unlikely]] {
    // Until the thread sends a whole one, its stacks are unknown and not another's.
    depth_ = resolved_ = 0;
    return false;
  }
  depth_ = kept + frames.size();
  resolved_ = std::min(resolved_, kept);
  if (depth_ >= levels_.size()) [[unlikely]]
    levels_.resize(depth_ + 1);
  Level* level = &levels_[kept];
  std::uint64_t hash = level->hash;
  for (const std::uint64_t& shared : frames) {
    (++level)->frame = __atomic_load_n(&shared, __ATOMIC_RELAXED);
    level->hash = hash = mix(hash, level->frame);
  }
  return true;
}

store::FrameId StackDecoder::resolve(symbols::Symbolizer::Detail detail) {
  for (; resolved_ < depth_; ++resolved_) {
    Level& level = levels_[resolved_ + 1];
    level.stack = modules_.stacks().symbolizer.extend(levels_[resolved_].stack,
                                                      modules_.translate(level.frame), detail);
  }
  return levels_[depth_].stack;
}

store::SiteId StackDecoder::add_site(std::uint64_t key, store::SiteId scopes) {
  Stacks& stacks = modules_.stacks();
  if (stacks.sites.size() >= kMaxSitesKnown) stacks.sites.clear();
  const store::FrameId stack =
      stacks.symbolizer.without_wrappers(resolve(symbols::Symbolizer::Detail::Address));
  return stacks.sites[key] = builder_.sites().with_stack(scopes, stack);
}

}  // namespace prof::drain
