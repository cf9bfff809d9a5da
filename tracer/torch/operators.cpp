#include "tracer/torch/operators.hpp"

#include "tracer/python/stack_sender.hpp"
// Python.h has to come first.
#include <prof/prof.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "tracer/python/per_thread.hpp"
#include "tracer/wire/hash.hpp"
#include "tracer/wire/python_calls.hpp"
#include "tracer/wire/torch_names.hpp"

namespace prof::torch {
namespace {

// Of a span.
constexpr std::uint32_t kIsBackward = 1;
constexpr std::uint32_t kEndsStep = 2;
// Of the outermost span of each sort, and of its thread meanwhile.
constexpr std::uint32_t kInBackward = 4;
constexpr std::uint32_t kInLoader = 8;
constexpr std::uint32_t kInOptimizer = 16;  // whose closure may run both passes

struct Thread {
  python::StackSender* stack = python::StackSender::of_this_thread();
  std::uint32_t phases = 0;
  // Operators share a number until one makes a node with it, and that one is the innermost. So of
  // the nodes made since the innermost open operator began, this is the first.
  std::int64_t first_node = INT64_MAX;
  std::string members;  // of the latest description
};

// An optimizer's step ends the run's, unless another has since the last backward pass.
enum class Gradients : std::uint8_t { NeverMade, Fresh, Used };
constinit std::atomic<Gradients> gradients = Gradients::NeverMade;

struct Described {
  const prof_torch_call& call;
  std::string_view name;
  Kind kind;
  bool has_details;
  std::string& members;
};

wire::Description describe(const void* context) {
  const auto& [call, name, kind, has_details, members] = *static_cast<const Described*>(context);
  wire::Description description{
      .name = name, .kind = static_cast<prof_kind>(kind), .is_located = has_details};
  if (!has_details) return description;
  const prof_torch_inputs inputs = call.describe(call.record);
  description.args = inputs.members;
  if (kind == Kind::Communication && !description.args.empty())
    description.args = members = inputs.members + (R"(,"bytes":)" + std::to_string(inputs.bytes));
  return description;
}

Kind kind_of(const prof_torch_call& call, std::string_view name, const Thread& thread) {
  if (call.role != PROF_TORCH_LABEL) return Kind::Operator;
  const Kind kind = wire::kind_of_torch_label(name);
  // Optimizers and loaders wrap each other, and a phase's time must count once.
  return thread.phases != 0 && kind != Kind::Communication ? Kind::Scope : kind;
}

prof_token begin_span(const prof_torch_call& call, std::string_view name, Kind kind, Thread& thread,
                      const void* span) {
  const std::uint32_t wanted =
      kind == Kind::DataLoad ? std::uint32_t{PROF_DETAIL_STEPS} : 1U << PROF_LEVEL_DEFAULT;
  if (prof_detail_is_on(wanted) == 0) return 0;
  const bool has_details = prof_details_enabled() != 0;
  // A label stays open while its Python goes on.
  if (has_details)
    thread.stack->send(call.role != PROF_TORCH_LABEL && call.is_async == 0 ? span : nullptr);
  const std::uint64_t seed =
      (has_details ? call.inputs_hash + 256 : 0) + static_cast<unsigned>(kind);
  const Described described{call, name, kind, has_details, thread.members};
  return (call.is_async != 0 ? prof_detail_described_range : prof_detail_described_scope)(
      XXH3_64bits_withSeed(name.data(), name.size(), seed), describe, &described);
}

void begin(const prof_torch_call* call, prof_torch_span* span) noexcept {
  span->sequence = -1;
  Thread* const thread = python::per_thread<Thread>();
  if (thread == nullptr || thread->stack == nullptr) return;
  const std::string_view name = call->name;
  const Kind kind = kind_of(*call, name, *thread);
  span->token = begin_span(*call, name, kind, *thread, span);
  if (call->is_async != 0) return;
  span->thread = thread;
  span->sequence = call->sequence;
  span->forward_thread = call->forward_thread;
  span->first_node_before = std::exchange(thread->first_node, INT64_MAX);
  if (call->role == PROF_TORCH_BACKWARD) {
    span->traits = kIsBackward | (kInBackward & ~thread->phases);
    gradients.store(Gradients::Fresh, std::memory_order_relaxed);
  } else if (kind == Kind::DataLoad) {
    span->traits = kInLoader;
  } else if (kind == Kind::Optimize) {
    span->traits = kInOptimizer | (wire::is_optimizer_step(name) ? kEndsStep : 0);
  }
  thread->phases |= span->traits & ~(kIsBackward | kEndsStep);
}

// Each thread counts its own nodes. This stays below 2^53, and is PyTorch's own for its first
// thread.
std::uint64_t number_of_node(std::int64_t sequence, std::uint64_t thread) {
  constexpr unsigned kSequenceBits = 40;
  return sequence < 0 ? wire::kNoSequence
                      : wire::low_bits(thread - 1, 13) << kSequenceBits |
                            static_cast<std::uint64_t>(sequence);
}

void end(prof_torch_span* span, std::int64_t next_sequence,
         std::uint64_t (*thread_number)()) noexcept {
  Thread* const thread = python::per_thread<Thread>();
  if (thread == nullptr || span->thread != thread) return prof_end(span->token);
  thread->stack->end_call(span);
  if ((span->traits & kIsBackward) != 0) {
    if (span->token != 0) {
      prof_detail_autograd(
          span->token, number_of_node(span->sequence, span->forward_thread),
          wire::kIsBackward | ((span->traits & kInBackward) != 0 ? wire::kIsInPhase : 0));
    }
  } else if (span->sequence >= 0 && span->sequence < std::min(next_sequence, thread->first_node)) {
    thread->first_node = span->sequence;
    if (span->token != 0) {
      prof_detail_autograd(span->token, number_of_node(span->sequence, thread_number()),
                           (thread->phases & ~kInOptimizer) != 0 ? 0 : wire::kIsInPhase);
    }
  }
  thread->first_node = std::min(thread->first_node, span->first_node_before);
  prof_end(span->token);
  thread->phases &= ~span->traits;
  if ((span->traits & kEndsStep) == 0 || gradients == Gradients::Used) return;
  if (gradients == Gradients::Fresh) gradients = Gradients::Used;
  prof_detail_implied_step();
}

}  // namespace

const prof_torch_operators_host kOperatorsHost{begin, end};

}  // namespace prof::torch
