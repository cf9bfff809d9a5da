#include "collector/drain/memory_events.hpp"

#include <algorithm>

#include "tracer/wire/stack_calls.hpp"

namespace prof::drain {
namespace {

using wire::MemoryOp;

// A thread that has its number but is not running holds up the rest for this long, or this many.
// Those that pass it ran at the same time as it, so their order is as true as the other.
constexpr std::int64_t kPatienceNs = 200'000'000;
constexpr std::size_t kPatienceCalls = 1 << 17;
// More than a pool can hold, so a call that is further ahead has a damaged number.
constexpr std::int64_t kMaxAhead = 1 << 21;

}  // namespace

void MemoryEvents::add(const MemoryCall& call, Attachment attachment) {
  attachments_.insert_or_assign(call.key, std::move(attachment));
  add(call);
}

template <class Wanted>
std::optional<Wanted> MemoryEvents::take_attachment(std::uint64_t key) {
  auto node = attachments_.extract(key);
  Wanted* wanted = node ? std::get_if<Wanted>(&node.mapped()) : nullptr;
  return wanted != nullptr ? std::optional(std::move(*wanted)) : std::nullopt;
}

void MemoryEvents::add(const MemoryCall& call) {
  const std::uint64_t id = call.key >> 32;
  const bool is_heap = id >= wire::kHeapAllocator;
  if (id == 0 || (is_heap && heap_ == nullptr)) return;
  Queue& queue = last_ != nullptr && last_->id == id ? *last_ : queues_[id];
  queue.id = id;
  if (is_heap && queue.memory == nullptr) {
    queue.memory = &heap_->find_or_add(id);
    queue.next = 1;
  }
  if (queue.memory != nullptr) {
    last_ = &queue;
    put_in_order(queue, call);
  } else if (call.op == MemoryOp::Listed) {
    begin(queue, call);
  } else {
    queue.unlisted.push_back(call);
  }
}

void MemoryEvents::begin(Queue& queue, const MemoryCall& listing) {
  AllocatorInfo info = std::get<MemoryListing>(attachments_.at(listing.key)).info;
  info.process = process_;
  queue.memory = &builder_.add_allocator(std::move(info));
  queue.listed_at = queue.next = static_cast<std::uint32_t>(listing.key);
  put_in_order(queue, listing);
  for (const MemoryCall& call : std::exchange(queue.unlisted, {})) put_in_order(queue, call);
}

void MemoryEvents::put_in_order(Queue& queue, const MemoryCall& call) {
  const std::int64_t ahead = static_cast<std::int32_t>(call.key - queue.next_key());
  if (ahead < 0) return apply(queue, queue.next + ahead, call);
  if (ahead >= kMaxAhead) return builder_.lose(process_, cause::kBufferDamaged, 1, call.row.time);
  const auto index = static_cast<std::size_t>(ahead);
  if (index == queue.waiting.size()) {
    queue.waiting.push_back(call);
  } else {
    if (index > queue.waiting.size()) queue.waiting.resize(index + 1);
    queue.waiting[index] = call;
  }
  if (!queue.is_careful) apply_waiting(queue, queue.lag());
}

void MemoryEvents::apply_waiting(Queue& queue, std::size_t kept, std::int64_t until) {
  std::deque<MemoryCall>& waiting = queue.waiting;
  const std::size_t lag = queue.lag();
  for (; waiting.size() > kept && waiting.front().key != 0 && waiting.front().row.time < until;
       waiting.pop_front()) {
    if (lag != 0 && waiting.size() > lag) {
      queue.memory->blocks().prefetch_slot(waiting[lag].row.address);
      queue.memory->blocks().prefetch_place(waiting[lag / 2].row.address);
    }
    apply(queue, queue.next++, waiting.front());
  }
}

void MemoryEvents::catch_up(Queue& queue, std::int64_t horizon, std::int64_t overdue) {
  if (horizon - queue.last_gap_ns > kPatienceNs) queue.is_careful = false;
  for (;;) {
    apply_waiting(queue, 0, queue.is_careful ? horizon : INT64_MAX);
    const auto first = std::ranges::find_if(queue.waiting, &MemoryCall::key);
    if (first == queue.waiting.end() || first->row.time >= overdue) return;
    queue.next += first - queue.waiting.begin();
    queue.waiting.erase(queue.waiting.begin(), first);
    queue.is_careful = true;
    queue.last_gap_ns = horizon;
  }
}

void MemoryEvents::apply(Queue& queue, std::int64_t number, const MemoryCall& call) {
  tree::MemoryBuilder& memory = *queue.memory;
  const store::MemoryRow& row = call.row;
  // A listing has all that came before it, but for what leaves no trace in the blocks.
  if (number < queue.listed_at && call.op != MemoryOp::Failure && call.op != MemoryOp::Action) {
    attachments_.erase(call.key);
    return;
  }
  switch (call.op) {
    case MemoryOp::Allocate:
      return memory.allocate(row);
    case MemoryOp::Free:
      return memory.free(row.time, row.address, row.origin);
    case MemoryOp::Tag:
      return memory.tag(row);
    case MemoryOp::Mark:
      return memory.mark(row);
    case MemoryOp::Reserve:
      return memory.reserve(row);
    case MemoryOp::Release:
      return memory.release(row);
    case MemoryOp::Failure:
      builder_.trigger({row.time, memory.writer().info().label() + " ran out of memory"});
      return memory.fail(row);
    case MemoryOp::Resize:
    case MemoryOp::Revive:
      return apply_resize(memory, call);
    case MemoryOp::Map:
    case MemoryOp::Unmap:
    case MemoryOp::Move:
    case MemoryOp::Moved:
      return mappings_.apply(call.op, row, memory);
    case MemoryOp::Status:
      return apply_status(queue, call);
    case MemoryOp::Retire:
      memory.writer().change_info().destroyed_ns = memory.writer().advance(row.time);
      return;
    case MemoryOp::Action:
      if (const auto action = take_attachment<prof_action_record>(call.key))
        memory.act(row, *action);
      return;
    default:
      if (auto listing = take_attachment<MemoryListing>(call.key)) {
        queue.listed_at = number;
        memory.replace_all(row.time, std::move(listing->rows));
        apply_status(queue, listing->status);
      }
  }
}

void MemoryEvents::apply_resize(tree::MemoryBuilder& memory, const MemoryCall& call) {
  constexpr std::size_t kMaxThreads = 65536;
  if (resized_.size() > kMaxThreads) resized_.clear();
  store::MemoryRow& block = resized_[call.row.origin.track];
  if (call.op == MemoryOp::Resize) {
    const tree::BlockTable::Place* place = memory.blocks().find(call.row.address);
    block = place != nullptr && place->is_live() ? place->row : store::MemoryRow{};
    memory.free(call.row.time, call.row.address, call.row.origin);
  } else if (block.address == call.row.address) {
    block.flags |= store::MemoryRow::kListed;
    block.time = call.row.time;
    memory.allocate(block);
  }
}

void MemoryEvents::apply_status(Queue& queue, const MemoryCall& status) {
  AllocatorInfo& info = queue.memory->writer().change_info();
  const std::int64_t time = queue.memory->writer().advance(status.row.time);
  info.capacity_bytes = status.row.address;
  if (std::exchange(info.offloaded_bytes, status.row.bytes) != status.row.bytes) {
    builder_.sample(process_, builder_.intern(info.label() + ".offloaded_bytes"), time,
                    static_cast<double>(status.row.bytes));
  }
  const bool is_warming_up = (status.row.flags & 1) != 0;
  if (std::exchange(queue.is_warming_up, is_warming_up) != is_warming_up)
    info.warm_up_end_ns = is_warming_up ? store::kMaxTimeNs : time;
}

void MemoryEvents::apply_before(std::int64_t horizon, bool is_urgent) {
  absl::erase_if(queues_, [&](auto& entry) {
    Queue& queue = entry.second;
    if (queue.memory == nullptr) {
      // Its listing came first, so it was damaged, and that has been counted.
      if (queue.unlisted.front().row.time >= horizon - kPatienceNs) return false;
      for (const MemoryCall& call : queue.unlisted) attachments_.erase(call.key);
      return true;
    }
    catch_up(queue, horizon,
             is_urgent || queue.waiting.size() > kPatienceCalls ? horizon : horizon - kPatienceNs);
    if (queue.id >= wire::kHeapAllocator || !queue.memory->writer().info().destroyed_ns)
      return false;
    builder_.close_allocator(*queue.memory);
    last_ = nullptr;
    return true;
  });
}

void MemoryEvents::close(std::int64_t horizon) {
  for (auto& [id, queue] : queues_) {
    if (queue.memory == nullptr) continue;
    catch_up(queue, horizon, horizon);
    if (id < wire::kHeapAllocator) builder_.close_allocator(*queue.memory);
  }
  queues_.clear();
  last_ = nullptr;
}

}  // namespace prof::drain
