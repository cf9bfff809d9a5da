#include "mistakes.hpp"

#include <prof/prof.hpp>

namespace sample {
namespace {

constexpr long kStepsBetweenEvaluations = 10;

Tensor of_kib(std::int64_t kib) { return {kib, 256}; }

// The scores are cut from the scratch space once that is free. The next time its segment is too
// short to use, and cannot be released.
Tensor evaluate() {
  PROF_SCOPE("evaluate");
  {
    PROF_SCOPE("scratch");
    const Tensor scratch = of_kib(9216);
  }
  PROF_SCOPE("keep scores");
  return of_kib(272);
}

}  // namespace

void Mistakes::after_step(long step) {
  if (step == 0 || step % kStepsBetweenEvaluations != 0) return;
  if (mistake_ == Mistake::Fragmentation) {
    kept_.resize(1);
    kept_[0] = evaluate();
  } else if (mistake_ == Mistake::Leak) {
    PROF_SCOPE("keep predictions");
    kept_.push_back(of_kib(2048));
  } else if (mistake_ == Mistake::Capacity) {
    PROF_SCOPE("evaluate in one batch");
    const Tensor inputs = of_kib(8192);
    const Tensor outputs = of_kib(8192);
  }
}

}  // namespace sample
