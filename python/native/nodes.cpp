// Nodes count their owners without atomics, so they are only ever touched with the GIL.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <prof/nodes.hpp>

#include <array>
#include <sstream>

#include "python/native/bindings.hpp"
#include "python/native/errors.hpp"
#include "python/native/shared_trace.hpp"

namespace prof::python {
namespace {

using namespace nb::literals;

struct SharedNode {
  Node node;
  std::shared_ptr<TraceLock> lock;
};

// Goes through a list of nodes and, if it is deep, through all below each before the next.
class Walk {
 public:
  Walk(const Nodes& nodes, std::shared_ptr<TraceLock> lock, bool is_deep)
      : levels_{nodes.begin()}, lock_(std::move(lock)), is_deep_(is_deep) {}

  // A slot of the type, since ending each list with a C++ exception would take most of the time.
  static PyObject* next(PyObject* self) noexcept try {
    std::optional<SharedNode> node = nb::inst_ptr<Walk>(self)->advance();
    return node ? nb::cast(std::move(*node)).release().ptr() : nullptr;
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }

 private:
  std::optional<SharedNode> advance() {
    const std::scoped_lock turn(*lock_);
    while (!levels_.empty() && levels_.back() == std::default_sentinel) levels_.pop_back();
    if (levels_.empty()) return std::nullopt;
    SharedNode found{*levels_.back(), lock_};
    ++levels_.back();
    if (is_deep_) levels_.push_back(found.node.children().begin());
    return found;
  }

  std::vector<Nodes::Iterator> levels_;
  std::shared_ptr<TraceLock> lock_;
  bool is_deep_;
};

using NodeIterator = nb::typed<nb::iterator, SharedNode>;

template <class List>
NodeIterator walk(const std::shared_ptr<TraceLock>& lock, bool is_deep, List list) {
  return nb::borrow<NodeIterator>(nb::cast([&] {
    const std::scoped_lock turn(*lock);
    return Walk(list(), lock, is_deep);
  }()));
}

// Python's objects are made after the lock is given up, since a finalizer might want it.
template <class Read>
auto locked(Read read) {
  return [read](const SharedNode& self) {
    const std::scoped_lock turn(*self.lock);
    return std::invoke(read, self.node);
  };
}

template <class Id>
std::optional<std::uint64_t> number_of(Id id) {
  return id == Id{} ? std::nullopt : std::optional(static_cast<std::uint64_t>(id));
}

template <auto kId>
std::optional<std::uint64_t> id_of(const Node& node) {
  return number_of((node.*kId)());
}

struct AllocatorEvent : MemoryEvent {
  std::string allocator_name;
  std::string place;
  std::string own_label;
};

std::optional<AllocatorEvent> memory_event_of(const Node& node) {
  if (node.type() != NodeType::Memory) return std::nullopt;
  const MemoryEvent event = node.memory_event();
  return AllocatorEvent{event, node.allocator().name, node.allocator().place,
                        std::string(event.label)};
}

void bind_input(nb::module_& module) {
  using Bound = NodeInput;
  nb::class_<Bound>(module, "NodeInput", "An input of an operator.")
      .def_ro(PROF_FIELD(name))
      .def_ro(PROF_FIELD(dtype))
      .def_ro(PROF_FIELD(shape))
      .def("__repr__", describe_fields);
}

void bind_device_work(nb::module_& module) {
  using Bound = DeviceWork;
  nb::class_<Bound>(module, "DeviceWork",
                    "A kernel, copy or fill. What a device did not tell is 0, or empty.")
      .def_ro(PROF_FIELD(device))
      .def_ro(PROF_FIELD(context))
      .def_ro(PROF_FIELD(stream))
      .def_ro(PROF_FIELD(queued_ns))
      .def_ro(PROF_FIELD(submitted_ns))
      .def_ro(PROF_FIELD(completed_ns))
      .def_ro(PROF_FIELD(grid))
      .def_ro(PROF_FIELD(block))
      .def_ro(PROF_FIELD(static_shared_bytes))
      .def_ro(PROF_FIELD(dynamic_shared_bytes))
      .def_ro(PROF_FIELD(registers_per_thread))
      .def_ro(PROF_FIELD(local_bytes_per_thread))
      .def_ro(PROF_FIELD(blocks_per_sm))
      .def_ro(PROF_FIELD(warps_per_sm))
      .def_ro(PROF_FIELD(occupancy))
      .def_ro(PROF_FIELD(bytes))
      .def_ro(PROF_FIELD(direction))
      .def_ro(PROF_FIELD(source))
      .def_ro(PROF_FIELD(target))
      .def_ro(PROF_FIELD(fill_value))
      .def("__repr__", describe_fields);
}

void bind_memory_event(nb::module_& module) {
  using Bound = AllocatorEvent;
  nb::class_<Bound>(module, "MemoryEvent", "An allocator's event, with its figures after it.")
      .def_ro("allocator", &Bound::allocator_name)
      .def_ro("label", &Bound::own_label, "A block's tag, or a segment's pool.")
      .def_ro(PROF_FIELD(place))
      .def_ro(PROF_FIELD(address))
      .def_ro(PROF_FIELD(bytes))
      .def_ro(PROF_FIELD(allocated_bytes))
      .def_ro(PROF_FIELD(reserved_bytes))
      .def_ro(PROF_FIELD(peak_allocated_bytes))
      .def_ro(PROF_FIELD(peak_reserved_bytes))
      .def("__repr__", describe_fields);
}

void bind_node(nb::module_& module) {
  static constexpr std::array kTypeNames{"host", "runtime", "device", "memory"};
  nb::class_<SharedNode>(module, "Node",
                         "A scope, a runtime call, a device's work, or a memory event.")
      .def_prop_ro("type", locked([](const Node& node) {
                     return kTypeNames.at(static_cast<std::size_t>(node.type()));
                   }),
                   "'host', 'runtime', 'device' or 'memory'.")
      .def_prop_ro("name", [](const SharedNode& self) { return to_str(locked(&Node::name)(self)); })
      .def_prop_ro("kind", locked([](const Node& node) { return to_string(node.kind()); }))
      .def_prop_ro("start_ns", locked(&Node::start_ns))
      .def_prop_ro("end_ns", locked(&Node::end_ns))
      .def_prop_ro("duration_ns", locked(&Node::duration_ns))
      .def_prop_ro("self_ns", locked(&Node::self_ns))
      .def_prop_ro("finished", locked(&Node::finished))
      .def_prop_ro("id", locked(id_of<&Node::id>), "As in SQL. None for a memory event.")
      .def_prop_ro("parent_id", locked(id_of<&Node::parent_id>))
      .def_prop_ro("correlation", locked(id_of<&Node::correlation>),
                   "The same for a runtime call and its work.")
      .def_prop_ro("pid", locked([](const Node& node) { return node.process().pid; }))
      .def_prop_ro("tid", locked([](const Node& node) { return node.track().tid; }),
                   "Of its thread, or the number of its stream.")
      .def_prop_ro("track", locked([](const Node& node) { return number_of(node.track().id); }))
      .def_prop_ro("track_name", locked([](const Node& node) { return node.track().name; }))
      .def_prop_ro("operator_id", locked(&Node::operator_id))
      .def_prop_ro("inputs", locked(&Node::inputs))
      .def_prop_ro("stack", locked(&Node::stack), "Innermost first, where one was recorded.")
      .def_prop_ro(
          "args",
          [](const SharedNode& self) {
            return nb::module_::import_("json").attr("loads")(
                to_str(locked(&Node::args_json)(self)));
          },
          nb::sig("def args(self, /) -> dict[str, typing.Any]"))
      .def_prop_ro("device_work", locked([](const Node& node) {
                     return node.type() == NodeType::Device ? std::optional(node.device_work())
                                                            : std::nullopt;
                   }))
      .def_prop_ro("memory_event", locked(memory_event_of))
      .def(
          "children",
          [](const SharedNode& self) {
            return walk(self.lock, false, [&] { return self.node.children(); });
          },
          "Its scopes and runtime calls, then its device work, then its memory events.")
      .def(
          "descendants",
          [](const SharedNode& self) {
            return walk(self.lock, true, [&] { return self.node.children(); });
          },
          "Everything below it, each parent before its children.")
      .def("__repr__", locked([](const Node& node) {
             std::ostringstream text;
             text << "<prof.Node " << node << '>';
             return text.str();
           }));
}

struct SharedTree {
  explicit SharedTree(const SharedTrace& shared)
      : tree([&] {
          const std::scoped_lock held(*shared.lock);
          return NodeTree(shared.trace);
        }()),
        lock(shared.lock) {}

  NodeTree tree;
  std::shared_ptr<TraceLock> lock;
};

}  // namespace

void bind_nodes(nb::module_& module) {
  static const std::array<PyType_Slot, 3> slots{
      {{Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
       {Py_tp_iternext, reinterpret_cast<void*>(Walk::next)}}};
  const nb::class_<Walk> walk_type(module, "_Walk", nb::type_slots(slots.data()));
  bind_input(module);
  bind_device_work(module);
  bind_memory_event(module);
  bind_node(module);
  nb::class_<SharedTree>(module, "NodeTree")
      .def(nb::init<const SharedTrace&>(), "trace"_a)
      .def(
          "roots",
          [](const SharedTree& self, std::optional<std::uint32_t> track, bool is_deep) {
            return walk(self.lock, is_deep, [&] {
              return track ? self.tree.roots(TrackId{*track}) : self.tree.roots();
            });
          },
          "track"_a, "deep"_a)
      .def(
          "find",
          [](const SharedTree& self, std::uint64_t id) {
            const std::scoped_lock turn(*self.lock);
            const std::optional<Node> node = self.tree.find(SpanId{id});
            return node ? std::optional(SharedNode{*node, self.lock}) : std::nullopt;
          },
          "id"_a);
}

}  // namespace prof::python
