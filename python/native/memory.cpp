#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <prof/memory.hpp>

#include "memstats/hooks/adapter_calls.hpp"
#include "python/native/bindings.hpp"
#include "python/native/interpreter.hpp"

namespace prof::python {
namespace {

using namespace nb::literals;
using Bytes = std::uint64_t;
using Text = std::string_view;

template <class Signature>
using Callback = std::optional<nb::typed<nb::callable, Signature>>;

// Callbacks are attributes of the allocator's object, so that the garbage collector sees them: they
// are mostly methods of its owner.
template <class Result, class... Args>
Result call_back(const Allocator& allocator, const char* attribute, const Args&... args) {
  const WithGil gil;
  const nb::object result = nb::find(allocator).attr(attribute)(args...);
  if (Result value; nb::try_cast(result, value)) return value;
  nb::raise_type_error("an allocator's callback must return %s, not %s",
                       std::is_same_v<Result, Bytes> ? "the bytes gained" : "a list of prof.Block",
                       nb::repr(result).c_str());
}

// The native stack would show only the interpreter.
nb::handle stack_sender;

void use_python_stacks(const Allocator& allocator) {
  if (!stack_sender)
    stack_sender = nb::module_::import_("prof._agent").attr("stack_sender")().release();
  prof_allocator_adapt(allocator.handle(), {.has_python_stacks = true});
}

void send_stack() {
  if (stack_sender) stack_sender();
}

constexpr std::array kHookAttributes{"_release_cache", "_compact", "_offload", "_collect_shared"};

void bind_choices(nb::module_& module) {
  nb::enum_<Mobility>(module, "Mobility", "Whether offloading may take a block.")
      .value("UNMARKED", Mobility::Unmarked)
      .value("MOVABLE", Mobility::Movable)
      .value("EXEMPT", Mobility::Exempt);
  nb::enum_<Action>(module, "Action", "What an allocator's owner can do to make room.")
      .value("RELEASE_CACHE", Action::ReleaseCache)
      .value("COMPACT", Action::Compact)
      .value("OFFLOAD", Action::Offload)
      .value("COLLECT_SHARED", Action::CollectShared);
  nb::enum_<BlockFilter>(module, "BlockFilter")
      .value("ALL", BlockFilter::All)
      .value("USED", BlockFilter::Used)
      .value("FREE", BlockFilter::Free)
      .value("SMALL", BlockFilter::Small)
      .value("LARGE", BlockFilter::Large);
}

void bind_stats(nb::module_& module) {
  using Bound = MemoryStats;
  nb::class_<Bound>(module, "MemoryStats")
      .def_ro(PROF_FIELD(allocated_bytes))
      .def_ro(PROF_FIELD(peak_allocated_bytes))
      .def_ro(PROF_FIELD(reserved_bytes))
      .def_ro(PROF_FIELD(peak_reserved_bytes))
      .def_ro(PROF_FIELD(allocations))
      .def_ro(PROF_FIELD(frees))
      .def_ro(PROF_FIELD(failures))
      .def_ro(PROF_FIELD(bad_calls))
      .def_ro(PROF_FIELD(offloaded_bytes))
      .def("__repr__", describe_fields);
  module.def(
      "memory_stats", [](const std::string& place) { return memory_stats(place); },
      "place"_a = "host", "Of all this process's allocators for a place, such as 'cuda:0'.");
  module.def(
      "reset_peak", [](const std::string& place) { reset_peak(place); }, "place"_a = "host",
      "Lowers a place's peaks to its current figures.");
}

void bind_block(nb::module_& module) {
  using Bound = Block;
  nb::class_<Bound>(module, "Block", "A used block, or a run of free bytes in a segment.")
      .def(nb::init<Bytes, Bytes, bool, std::string, Bytes, Bytes, Bytes, std::string, Mobility>(),
           "address"_a, "bytes"_a, nb::kw_only(), "is_free"_a = false, "pool"_a = "",
           "segment"_a = 0, "requested_bytes"_a = 0, "stream"_a = 0, "tag"_a = "",
           "mobility"_a = Mobility::Unmarked)
      .def_ro(PROF_FIELD(address))
      .def_ro(PROF_FIELD(bytes))
      .def_ro(PROF_FIELD(is_free))
      .def_prop_ro("pool", [](const Block& block) { return to_str(block.pool); })
      .def_ro(PROF_FIELD(segment))
      .def_ro(PROF_FIELD(requested_bytes))
      .def_ro(PROF_FIELD(stream))
      .def_prop_ro("tag", [](const Block& block) { return to_str(block.tag); })
      .def_ro(PROF_FIELD(mobility))
      .def("__repr__", describe_fields);
}

void bind_reports(nb::module_& module) {
  {
    using Bound = prof_block_tally;
    nb::class_<Bound>(module, "BlockTally")
        .def_ro(PROF_FIELD(count))
        .def_ro(PROF_FIELD(bytes))
        .def_ro(PROF_FIELD(largest_bytes))
        .def_prop_ro(
            "histogram",
            [](const Bound& tally) {
              return std::vector(std::begin(tally.histogram), std::end(tally.histogram));
            },
            "[k] counts the blocks above 2**(k-1) bytes, up to 2**k.")
        .def("__repr__", describe_fields);
  }
  {
    using Bound = PoolReport;
    nb::class_<Bound>(module, "PoolReport")
        .def_prop_ro("pool", [](const Bound& report) { return to_str(report.pool); })
        .def_ro(PROF_FIELD(segments))
        .def_ro(PROF_FIELD(blocks))
        .def_ro(PROF_FIELD(bytes))
        .def_ro(PROF_FIELD(used))
        .def_ro(PROF_FIELD(free))
        .def_ro(PROF_FIELD(fragmentation))
        .def("__repr__", describe_fields);
  }
  {
    using Bound = Prediction;
    nb::class_<Bound>(module, "Prediction")
        .def_ro(PROF_FIELD(gained_bytes))
        .def_prop_ro("fits", [](const Bound& prediction) { return prediction.fits != 0; })
        .def("__repr__", describe_fields);
  }
  using Bound = ActionRecord;
  nb::class_<Bound>(module, "ActionRecord")
      .def_prop_ro("action", [](const Bound& record) { return prof_action_name(record.action); })
      .def_ro(PROF_FIELD(attempt))
      .def_ro(PROF_FIELD(requested_bytes))
      .def_ro(PROF_FIELD(duration_ns))
      .def_ro(PROF_FIELD(gained_bytes))
      .def_ro(PROF_FIELD(blocks_before))
      .def_ro(PROF_FIELD(blocks_after))
      .def_ro(PROF_FIELD(reserved_bytes_before))
      .def_ro(PROF_FIELD(reserved_bytes_after))
      .def_ro(PROF_FIELD(allocations))
      .def("__repr__", describe_fields);
}

#define PROF_POOL nb::kw_only(), "pool"_a = "", "stream"_a = 0

void bind_hooks(nb::class_<Allocator>& type) {
  type.def(
          "reserved",
          [](const Allocator& self, Bytes base, Bytes bytes, Text pool, Bytes stream) {
            self.reserved(base, bytes, {pool, stream});
          },
          "base"_a, "bytes"_a, PROF_POOL, "It got a segment, to cut blocks from.")
      .def(
          "resized",
          [](const Allocator& self, Bytes base, Bytes bytes) { self.resized(base, bytes); },
          "base"_a, "bytes"_a, "The segment has grown or shrunk at its end.")
      .def(
          "released", [](const Allocator& self, Bytes base) { self.released(base); }, "base"_a)
      .def(
          "allocated",
          [](const Allocator& self, Bytes address, Bytes bytes, Bytes requested, Bytes stream,
             Text tag, Mobility mobility) {
            send_stack();
            self.allocated(address, bytes, {requested, stream, tag, mobility});
          },
          "address"_a, "bytes"_a, nb::kw_only(), "requested_bytes"_a = 0, "stream"_a = 0,
          "tag"_a = "", "mobility"_a = Mobility::Unmarked)
      .def(
          "freed", [](const Allocator& self, Bytes address) { self.freed(address); }, "address"_a)
      .def("freed_all", &Allocator::freed_all)
      .def(
          "out_of_memory",
          [](const Allocator& self, Bytes bytes, Text pool, Bytes stream) {
            send_stack();
            const WithoutGil released;
            self.out_of_memory(bytes, {pool, stream});
          },
          "bytes"_a, PROF_POOL,
          "The request has failed for good. With no recording, this saves a snapshot.")
      .def(
          "tag", [](const Allocator& self, Bytes address, Text tag) { self.tag(address, tag); },
          "address"_a, "tag"_a)
      .def(
          "mark",
          [](const Allocator& self, Bytes address, Mobility how) { self.mark(address, how); },
          "address"_a, "mobility"_a)
      .def("offloaded", &Allocator::offloaded, "bytes"_a, "How many bytes are offloaded now.")
      .def("warming_up", &Allocator::warming_up, "is_warming_up"_a,
           "Growth while warming up is not taken for a leak.");
}

void bind_queries(nb::class_<Allocator>& type) {
  type.def("refresh", &Allocator::refresh, "Catches up with the lister.")
      .def("stats", &Allocator::stats)
      .def("reset_peak", &Allocator::reset_peak)
      .def(
          "blocks",
          [](const Allocator& self, BlockFilter which, Text pool, Bytes stream) {
            return self.blocks(which, {pool, stream});
          },
          "which"_a = BlockFilter::All, PROF_POOL, "In order of address.")
      .def(
          "largest_free_bytes",
          [](const Allocator& self, std::size_t count, Text pool, Bytes stream) {
            return self.largest_free_bytes(count, {pool, stream});
          },
          "count"_a = 1, PROF_POOL, "The sum of the `count` largest free blocks.")
      .def(
          "would_fit",
          [](const Allocator& self, const std::vector<Bytes>& requests, Text pool, Bytes stream) {
            return self.would_fit(requests, {pool, stream});
          },
          "requests"_a, PROF_POOL)
      .def(
          "predict",
          [](const Allocator& self, Action action, Bytes request, Text pool, Bytes stream) {
            return self.predict(action, request, {pool, stream});
          },
          "action"_a, "request"_a, PROF_POOL, "What the action would gain. Nothing is changed.")
      .def("report", &Allocator::report, "One for each pool.")
      .def(
          "dump", [](const Allocator& self) { return to_str(self.dump()); },
          "The statistics, the report and every block, as text.")
      .def("history", &Allocator::history, "The latest actions and calls of the OOM callback.");
}

// These run only with the GIL, so a hook cannot be set and called at once.
void bind_callbacks(nb::class_<Allocator>& type) {
  type.def(
          "set_oom_callback",
          [](Allocator& self, const Callback<Bytes(std::string, Bytes)>& callback) {
            nb::find(self).attr("_oom_callback") = callback;
            if (!callback) return self.set_oom_callback({});
            self.set_oom_callback([&self](Text place, Bytes bytes) {
              return call_back<Bytes>(self, "_oom_callback", place, bytes);
            });
          },
          "callback"_a,
          "with_retries() calls it with the place and the request, for the bytes freed.")
      .def(
          "set_hook",
          [](Allocator& self, Action action, const Callback<Bytes()>& hook) {
            const char* attribute = kHookAttributes.at(static_cast<std::size_t>(action));
            nb::find(self).attr(attribute) = hook;
            if (!hook) return self.set_hook(action, {});
            self.set_hook(action, [&self, attribute] { return call_back<Bytes>(self, attribute); });
          },
          "action"_a, "hook"_a, "act() calls it, for the bytes gained.")
      .def("act", &Allocator::act, "action"_a, "request"_a = 0)
      .def(
          "with_retries",
          [](const Allocator& self, Bytes bytes, const nb::callable& attempt, Text pool,
             Bytes stream) {
            const auto once = [&] {
              nb::object result = attempt();
              if (result.is_none()) send_stack();
              return result.is_none() ? std::nullopt : std::optional(result);
            };
            return self.with_retries(bytes, once, {pool, stream}).value_or(nb::none());
          },
          "bytes"_a, "attempt"_a, PROF_POOL,
          nb::sig("def with_retries(self, bytes: int, attempt: collections.abc.Callable[[], T | "
                  "None], *, pool: str = '', stream: int = 0) -> T | None"),
          "Returns attempt(). While that is None it calls the OOM callback and tries again, and "
          "at last calls out_of_memory().");
}

}  // namespace

void bind_memory(nb::module_& module) {
  bind_choices(module);
  bind_stats(module);
  bind_block(module);
  bind_reports(module);
  module.attr("T") = nb::module_::import_("typing").attr("TypeVar")("T");
  nb::class_<Allocator> type(module, "Allocator", nb::dynamic_attr(),
                             "Tells prof what an allocator does. Addresses are never followed.");
  type.def(
      "__init__",
      [](nb::pointer_and_handle<Allocator> self, Text name, const std::string& place,
         Bytes capacity, unsigned max_retries, bool stacks,
         const Callback<std::vector<Block>()>& lister) {
        auto* made = new (self.p) Allocator(name, place, {capacity, max_retries, stacks});
        if (stacks) use_python_stacks(*made);
        if (!lister) return;
        self.h.attr("_lister") = *lister;
        made->set_lister([made] { return call_back<std::vector<Block>>(*made, "_lister"); });
      },
      "name"_a, "place"_a = "host", nb::kw_only(), "capacity_bytes"_a = 0,
      "max_retries"_a = AllocatorOptions().max_retries, "stacks"_a = false, "lister"_a = nb::none(),
      "A lister gives every block, in place of the hooks.");
  bind_hooks(type);
  bind_queries(type);
  bind_callbacks(type);
}

}  // namespace prof::python
