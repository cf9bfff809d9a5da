// What a Node says of itself.
#include <fmt/format.h>

#include <ostream>

#include "collector/base/arg_members.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/units.hpp"
#include "collector/nodes/forest.hpp"
#include "collector/trace/memory_scan.hpp"

namespace prof {
namespace {

using nodes::Page;

bool is_memory(const Page& page) { return page.allocator != nullptr; }
const store::Row& row_at(const Page& page, std::size_t index) {
  return page.slice.chunk->rows[index];
}

Json args_of(const Node& node) { return parse_args(node.args_json()); }

std::string text_of(const Json& value) {
  return value.is_string() ? value.get<std::string>() : dump(value);
}

// Null unless it is a list that long.
const Json& item_of(const Json& args, const char* key, std::size_t index) {
  static const Json kNull;
  const auto list = args.find(key);
  return list != args.end() && list->is_array() && index < list->size() ? (*list)[index] : kNull;
}

template <class Value>
Value value_or_zero(const Json& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return value.is_string() ? value.get<std::string>() : "";
  } else {
    return value.is_number() ? value.get<Value>() : 0;
  }
}

}  // namespace

NodeType Node::type() const {
  if (is_memory(*page_)) return NodeType::Memory;
  const store::Row& row = row_at(*page_, index_);
  if (row.has(store::Row::kOnDevice)) return NodeType::Device;
  const Kind own = kind();
  if (own == Kind::DeviceScope || own == Kind::DeviceWait) return NodeType::Device;
  return own == Kind::Runtime ? NodeType::Runtime : NodeType::Host;
}

std::string_view Node::name() const {
  if (is_memory(*page_)) return to_string(static_cast<MemoryEventType>(page_->events[index_].op));
  return page_->name(forest_->reader(), row_at(*page_, index_).name).text;
}

Kind Node::kind() const {
  return is_memory(*page_) ? Kind::Scope
                           : page_->name(forest_->reader(), row_at(*page_, index_).name).kind;
}

std::int64_t Node::start_ns() const {
  return is_memory(*page_) ? page_->events[index_].time : row_at(*page_, index_).start;
}
std::int64_t Node::end_ns() const {
  return is_memory(*page_) ? start_ns() : row_at(*page_, index_).end;
}
std::int64_t Node::self_ns() const { return is_memory(*page_) ? 0 : row_at(*page_, index_).self(); }
bool Node::finished() const {
  return is_memory(*page_) || !row_at(*page_, index_).has(store::Row::kUnfinished);
}
SpanId Node::id() const { return is_memory(*page_) ? SpanId{} : page_->slice.chunk->id_of(index_); }

SpanId Node::parent_id() const {
  return is_memory(*page_) ? page_->events[index_].origin.span : row_at(*page_, index_).parent;
}

SpanId Node::correlation() const { return type() == NodeType::Device ? parent_id() : id(); }
const Process& Node::process() const { return forest_->process(page_->lane.process); }

const Track& Node::track() const {
  return forest_->track(is_memory(*page_) ? page_->events[index_].origin.track : page_->lane.track);
}

std::string Node::args_json() const {
  return '{' + std::string(is_memory(*page_) ? "" : page_->slice.chunk->args_of(index_)) + '}';
}

std::optional<std::int64_t> Node::operator_id() const {
  return is_memory(*page_) ? std::nullopt
                           : integer_member(page_->slice.chunk->args_of(index_), kOperatorIdKey);
}

std::vector<NodeInput> Node::inputs() const {
  const Json args = args_of(*this);
  std::vector<NodeInput> inputs;
  for (std::size_t index = 0; !item_of(args, "shapes", index).is_null(); ++index) {
    NodeInput& input =
        inputs.emplace_back(value_or_zero<std::string>(item_of(args, "inputs", index)),
                            value_or_zero<std::string>(item_of(args, "dtypes", index)));
    for (const Json& size : item_of(args, "shapes", index)) {
      if (size.is_number_integer()) input.shape.push_back(size.get<std::int64_t>());
    }
  }
  return inputs;
}

std::vector<std::string> Node::stack() const {
  std::vector<std::string> lines;
  if (is_memory(*page_)) {
    for (const Frame& frame :
         store::read_site(forest_->reader(), page_->events[index_].origin.site).stack)
      lines.push_back(frame.label());
  } else {
    const Json args = args_of(*this);
    for (const Json& line : args.value("stack", Json())) lines.push_back(text_of(line));
    if (lines.empty() && args.contains("file") && args.contains("line")) {
      if (args.contains("via")) lines.push_back(text_of(args["via"]));
      lines.push_back(text_of(args["file"]) + ':' + text_of(args["line"]));
    }
  }
  return lines;
}

std::map<std::string, std::string> Node::attributes() const {
  const Json args = args_of(*this);
  std::map<std::string, std::string> attributes;
  for (const auto& [key, value] : args.items()) attributes[key] = text_of(value);
  return attributes;
}

DeviceWork Node::device_work() const {
  if (type() != NodeType::Device) throw Error(fmt::format("the node {} is no device work", name()));
  Json args = args_of(*this);
  DeviceWork work{.device =
                      track().device != DeviceId{} ? forest_->device(track().device).label() : ""};
  const auto read = [&]<class Value>(const char* key, Value& field) {
    field = value_or_zero<Value>(args[key]);
  };
  read("context", work.context);
  read("stream", work.stream);
  for (const auto& [key, field] : {std::pair("queued_ns", &work.queued_ns),
                                   {"submitted_ns", &work.submitted_ns},
                                   {"completed_ns", &work.completed_ns}}) {
    if (args[key].is_number()) *field = args[key].get<std::int64_t>();
  }
  for (std::size_t axis = 0; axis < work.grid.size(); ++axis) {
    work.grid[axis] = value_or_zero<std::int64_t>(item_of(args, "grid", axis));
    work.block[axis] = value_or_zero<std::int64_t>(item_of(args, "block", axis));
  }
  read("static shared memory", work.static_shared_bytes);
  read("dynamic shared memory", work.dynamic_shared_bytes);
  read("registers per thread", work.registers_per_thread);
  read("local memory per thread", work.local_bytes_per_thread);
  read("blocks per SM", work.blocks_per_sm);
  read("warps per SM", work.warps_per_sm);
  work.occupancy = value_or_zero<double>(args["theoretical occupancy %"]) / 100;
  read("bytes", work.bytes);
  read("direction", work.direction);
  read("source", work.source);
  read("target", work.target);
  read("value", work.fill_value);
  return work;
}

const AllocatorInfo& Node::allocator() const {
  if (!is_memory(*page_)) throw Error(fmt::format("the node {} is no memory event", name()));
  return *page_->allocator;
}

MemoryEvent Node::memory_event() const {
  const AllocatorInfo& info = allocator();
  const store::MemoryRow& row = page_->events[index_];
  const nodes::Levels& levels = page_->levels_after(index_);
  return {.allocator = info.id,
          .process = info.process,
          .track = row.origin.track,
          .span = row.origin.span,
          .sequence = page_->position + static_cast<std::int64_t>(index_),
          .time_ns = row.time,
          .type = static_cast<MemoryEventType>(row.op),
          .address = row.address,
          .bytes = row.bytes,
          .label = row.label != store::LabelId{}
                       ? page_->name(forest_->reader(), store::name_of(row.label)).text
                       : "",
          .allocated_bytes = levels.totals.allocated,
          .reserved_bytes = levels.totals.reserved(),
          .peak_allocated_bytes = levels.peak_allocated,
          .peak_reserved_bytes = levels.peak_reserved};
}

std::ostream& operator<<(std::ostream& out, const Node& node) {
  if (node.type() == NodeType::Memory) {
    const MemoryEvent event = node.memory_event();
    return out << printable(fmt::format("{} {} at {:#x} in {}, at {}: {} allocated, {} reserved",
                                        node.name(), format_size(event.bytes), event.address,
                                        node.allocator().label(), format_duration(event.time_ns),
                                        format_size(event.allocated_bytes),
                                        format_size(event.reserved_bytes)));
  }
  const std::string args = node.args_json();
  return out << Span{.id = node.id(),
                     .parent = node.parent_id(),
                     .process = node.process().id,
                     .track = node.track().id,
                     .name = node.name(),
                     .kind = node.kind(),
                     .start_ns = node.start_ns(),
                     .duration_ns = node.duration_ns(),
                     .self_ns = node.self_ns(),
                     .finished = node.finished(),
                     .args = args};
}

}  // namespace prof
