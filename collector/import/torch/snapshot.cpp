#include "collector/import/torch/snapshot.hpp"

#include <fmt/format.h>

#include "collector/store/cache.hpp"

namespace prof::import::torch {
namespace {

using Action = Entry::Action;
using Ref = Pickle::Ref;
using Type = Pickle::Type;

// No sum of an address and a size, or time in nanoseconds, can then overflow.
constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 56;
constexpr std::uint64_t kMaxAddress = UINT64_MAX - 4 * kMaxBytes;
constexpr std::uint64_t kMaxTimeUs = std::uint64_t{1} << 52;
constexpr std::uint64_t kMaxDevice = 1023;
// A small file could otherwise name the same long list without end.
constexpr std::size_t kVisitsPerItem = 32;
constexpr std::size_t kSpareVisits = 1 << 20;

Action action_named(std::string_view name) {
  constexpr std::pair<std::string_view, Action> kActions[] = {
      {"alloc", Action::Alloc},
      {"free_requested", Action::FreeRequested},
      {"free_completed", Action::FreeCompleted},
      {"segment_alloc", Action::SegmentAlloc},
      {"segment_free", Action::SegmentFree},
      {"segment_map", Action::SegmentMap},
      {"segment_unmap", Action::SegmentUnmap},
      {"oom", Action::Oom},
      {"snapshot", Action::Snapshot}};
  for (const auto& [text, action] : kActions) {
    if (text == name) return action;
  }
  return Action::Other;
}

Pass pass_of(std::string_view function) {
  if (function == "forward") return Pass::Forward;
  return function == "backward" || function.starts_with("torch::autograd::Engine::")
             ? Pass::Backward
             : Pass::None;
}

class Reader {
 public:
  Reader(const Pickle& pickle, tree::TraceBuilder& builder) : pickle_(pickle), builder_(builder) {}

  Snapshot read(Ref root) && {
    const bool is_dict = pickle_.type(root) == Type::Dict;
    const std::optional<Ref> segments = is_dict ? find(root, "segments") : root;
    if (!segments || !is_sequence(*segments))
      throw Error("it is a pickle, but not a memory snapshot: it has no list of segments");
    for_each(segments, "segment", [&](Ref segment, std::size_t) { read_segment(segment); });
    if (!is_dict) return std::move(snapshot_);
    for_each(find(root, "device_traces"), "device", [&](Ref entries, std::size_t device) {
      if (device > kMaxDevice) throw Error("there are too many devices");
      for_each(entries, "entry", [&](Ref entry, std::size_t) {
        snapshot_.devices[device].history.push_back(read_entry(entry));
      });
    });
    for_each(find(root, "external_annotations"), "annotation",
             [&](Ref annotation, std::size_t) { read_annotation(annotation); });
    if (const std::optional<Ref> settings = find(root, "allocator_settings"))
      read_settings(*settings);
    return std::move(snapshot_);
  }

 private:
  struct Call {
    store::FrameNode node;
    Pass pass;
  };

  [[nodiscard]] bool is_sequence(Ref value) const {
    return pickle_.type(value) == Type::List || pickle_.type(value) == Type::Tuple;
  }

  std::size_t visit(Ref container) {
    const std::size_t size = pickle_.size(container);
    if (size >= visits_left_) throw Error("it repeats its own parts more than a snapshot could");
    visits_left_ -= size + 1;
    return size;
  }

  std::size_t visit_sequence(Ref value) {
    if (!is_sequence(value)) throw Error("a list was expected");
    return visit(value);
  }

  // An error gains the place where it was, as in "segment 3: block 0: ".
  template <class Read>
  void for_each(std::optional<Ref> sequence, std::string_view what, Read read) {
    if (!sequence) return;
    for (std::size_t index = 0, size = visit_sequence(*sequence); index < size; ++index) {
      try {
        read(pickle_.item(*sequence, index), index);
      } catch (const Error& error) {
        throw Error(fmt::format("{} {}: {}", what, index, error.what()));
      }
    }
  }

  // None counts as absent. Of a repeated key the last counts, as in Python.
  std::optional<Ref> find(Ref dict, std::string_view key) {
    if (pickle_.type(dict) != Type::Dict) throw Error("a dictionary was expected");
    const std::optional<Ref> wanted = pickle_.find_string(key);
    for (std::size_t end = visit(dict); wanted && end > 0; end -= 2) {
      if (pickle_.item(dict, end - 2) != *wanted) continue;
      const Ref value = pickle_.item(dict, end - 1);
      return pickle_.type(value) != Type::None ? std::optional(value) : std::nullopt;
    }
    return std::nullopt;
  }

  std::optional<std::uint64_t> find_number(Ref dict, std::string_view key, std::uint64_t most) {
    const std::optional<Ref> value = find(dict, key);
    if (!value) return std::nullopt;
    if (pickle_.type(*value) != Type::Natural || pickle_.bits(*value) > most)
      throw Error(fmt::format("'{}' is not a whole number from 0 to {}", key, most));
    return pickle_.bits(*value);
  }

  std::uint64_t number(Ref dict, std::string_view key, std::uint64_t most) {
    if (const std::optional<std::uint64_t> value = find_number(dict, key, most)) return *value;
    throw Error(fmt::format("'{}' is missing", key));
  }

  // For what prof can do without: anything but a number from 0 up counts as 0.
  [[nodiscard]] std::uint64_t or_zero(std::optional<Ref> value) const {
    const bool is_number =
        value && (pickle_.type(*value) == Type::Natural || pickle_.type(*value) == Type::Bool);
    return is_number ? pickle_.bits(*value) : 0;
  }

  std::optional<Ref> find_text(Ref dict, std::string_view key) {
    const std::optional<Ref> value = find(dict, key);
    if (value && pickle_.type(*value) != Type::String)
      throw Error(fmt::format("'{}' is not a string", key));
    return value;
  }

  std::string_view text(Ref dict, std::string_view key) {
    const std::optional<Ref> value = find_text(dict, key);
    return value ? pickle_.text(*value) : "";
  }

  // PyTorch writes "??" for what it does not know.
  store::LabelId label(Ref dict, std::string_view key) {
    const std::optional<Ref> value = find_text(dict, key);
    if (!value || pickle_.text(*value).empty() || pickle_.text(*value) == "??") return {};
    store::LabelId& known = labels_[*value];
    if (known == store::LabelId{}) known = store::label_of(builder_.intern(pickle_.text(*value)));
    return known;
  }

  Call read_call(Ref frame) {
    const std::uint64_t line = or_zero(find(frame, "line"));
    Call call{.node = {.function = label(frame, "name"),
                       .line = static_cast<std::uint32_t>(line <= INT32_MAX ? line : 0)},
              .pass = pass_of(text(frame, "name"))};
    // Native code without debug information can have its library in place of its file.
    const std::string_view file = text(frame, "filename");
    const bool is_library = file.ends_with(".so") || file.ends_with(".dll");
    (is_library ? call.node.module : call.node.file) = label(frame, "filename");
    return call;
  }

  Stack read_stack(Ref owner) {
    const std::optional<Ref> frames = find(owner, "frames");
    if (!frames) return {};
    return stacks_.get(*frames, [&] {
      Stack stack;
      for (std::size_t end = visit_sequence(*frames); end > 0; --end) {
        const Ref frame = pickle_.item(*frames, end - 1);
        Call call = calls_.get(frame, [&] { return read_call(frame); });
        call.node.parent = stack.id;
        stack = {builder_.sites().frame(call.node), std::max(stack.pass, call.pass)};
      }
      return stack;
    });
  }

  Pool read_pool(Ref segment) {
    Pool pool{.is_small = text(segment, "segment_type") == "small",
              .is_expandable = or_zero(find(segment, "is_expandable")) != 0,
              .stream = or_zero(find(segment, "stream"))};
    for_each(find(segment, "segment_pool_id"), "pool id", [&](Ref part, std::size_t index) {
      if (index < pool.private_id.size()) pool.private_id[index] = or_zero(part);
    });
    return pool;
  }

  void read_segment(Ref source) {
    const Segment segment{.address = number(source, "address", kMaxAddress),
                          .bytes = number(source, "total_size", kMaxBytes),
                          .pool = read_pool(source),
                          .stack = read_stack(source)};
    snapshot_.settings.has_expandable_segments |= segment.pool.is_expandable;
    DeviceSnapshot& device = device_of(source);
    device.segments.push_back(segment);
    std::uint64_t next = segment.address;
    for_each(find(source, "blocks"), "block", [&](Ref item, std::size_t) {
      Block block{.address = find_number(item, "address", kMaxAddress).value_or(next),
                  .bytes = number(item, "size", kMaxBytes),
                  .stream = segment.pool.stream};
      if (block.address < next || block.end() > segment.end())
        throw Error("it overlaps the one before, or is outside its segment");
      next = block.end();
      const std::string_view state = text(item, "state");
      if (state == "inactive" || block.bytes == 0) return;
      if (!state.starts_with("active_")) throw Error("its 'state' is not active or inactive");
      block.awaits_free = state != "active_allocated";
      read_request(item, block);
      device.blocks.push_back(block);
    });
  }

  // Before PyTorch 2.1 these were in a list of the block's own.
  void read_request(Ref source, Block& block) {
    block.requested_bytes = find_number(source, "requested_size", kMaxBytes).value_or(block.bytes);
    block.stack = read_stack(source);
    for_each(find(source, "history"), "history", [&](Ref use, std::size_t index) {
      if (index > 0) return;
      block.requested_bytes = find_number(use, "real_size", kMaxBytes).value_or(block.bytes);
      block.stack = read_stack(use);
    });
  }

  std::int64_t time_of(Ref dict) {
    return static_cast<std::int64_t>(find_number(dict, "time_us", kMaxTimeUs).value_or(0));
  }

  DeviceSnapshot& device_of(Ref dict) {
    return snapshot_.devices[find_number(dict, "device", kMaxDevice).value_or(0)];
  }

  Entry read_entry(Ref source) {
    Entry entry{.time_us = time_of(source), .action = action_named(text(source, "action"))};
    if (entry.action == Action::Other || entry.action == Action::Snapshot) return entry;
    const bool is_oom = entry.action == Action::Oom;
    entry.address =
        is_oom ? find_number(source, "device_free", kMaxBytes).value_or(Entry::kUnknownBytes)
               : number(source, "addr", kMaxAddress);
    // A request that fails can be of any size.
    entry.bytes = number(source, "size", is_oom ? UINT64_MAX : kMaxBytes);
    entry.stream = or_zero(find(source, "stream"));
    if (is_oom || entry.action == Action::Alloc || entry.action == Action::SegmentAlloc ||
        entry.action == Action::SegmentMap) {
      entry.stack = read_stack(source);
    }
    return entry;
  }

  void read_annotation(Ref source) {
    const store::LabelId name = label(source, "name");
    // A thread that has used no device gives -1.
    const auto device = snapshot_.devices.find(or_zero(find(source, "device")));
    if (name == store::LabelId{} || device == snapshot_.devices.end()) return;
    device->second.annotations.push_back(
        {.time_us = time_of(source),
         .name = store::name_of(name),
         .is_start = text(source, "stage") == "START",
         .is_optimizer_step = text(source, "name").starts_with("Optimizer.step#")});
  }

  void read_settings(Ref source) {
    Settings& settings = snapshot_.settings;
    settings.has_expandable_segments |= or_zero(find(source, "expandable_segments")) != 0;
    if (const std::uint64_t bytes = or_zero(find(source, "max_split_size")); bytes != 0)
      settings.max_split_bytes = bytes;
    const std::optional<Ref> divisions = find(source, "roundup_power2_divisions");
    for (std::size_t index = 0; divisions && index < settings.divisions.size(); ++index) {
      settings.divisions[index] =
          std::min(or_zero(find(*divisions, std::to_string(1U << index))), memstats::torch::kMiB);
    }
  }

  const Pickle& pickle_;
  tree::TraceBuilder& builder_;
  std::size_t visits_left_ = kVisitsPerItem * pickle_.total_items() + kSpareVisits;
  absl::flat_hash_map<Ref, store::LabelId> labels_;
  store::Memo<Ref, Call> calls_;
  store::Memo<Ref, Stack> stacks_;
  Snapshot snapshot_;
};

}  // namespace

Snapshot read_snapshot(const Pickle& pickle, Pickle::Ref root, tree::TraceBuilder& builder) {
  return Reader(pickle, builder).read(root);
}

}  // namespace prof::import::torch
