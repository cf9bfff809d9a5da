// For scenarios whose stacks a test knows.
#pragma once

#if defined(__clang__)
#define OWN_FRAME [[gnu::noinline]]
#else
#define OWN_FRAME [[gnu::noipa]]
#endif

namespace scenario {

// The compiler must make the block, and cannot turn the call before this into a jump.
template <class Target>
[[gnu::always_inline]] inline Target* kept(Target* block) {
  asm volatile("" : "+r"(block) : : "memory");
  return block;
}

}  // namespace scenario
