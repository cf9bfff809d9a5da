// Tells prof what an allocator does, in C++17. Link prof::memstats.
//
//   prof::Allocator pool("pool");
//   pool.reserved(base, bytes);   pool.released(base);
//   pool.allocated(ptr, bytes);   pool.freed(ptr);
//   pool.out_of_memory(bytes);
//
// Statistics and queries work with no recording under way, and PROF_DISABLE leaves them as they
// are. Any thread may call; a signal handler may not. All text is copied.
#pragma once

#include <prof/memory.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace prof {

using MemoryStats = prof_memory_stats;
using PoolReport = prof_pool_report;
using Prediction = prof_prediction;
using ActionRecord = prof_action_record;

enum class Mobility : std::uint8_t {
  Unmarked = PROF_UNMARKED,
  Movable = PROF_MOVABLE,  // offloading may take it
  Exempt = PROF_EXEMPT,    // it may not, whatever the block is marked later
};

enum class Action : std::uint8_t {
  ReleaseCache = PROF_ACTION_RELEASE_CACHE,
  Compact = PROF_ACTION_COMPACT,
  Offload = PROF_ACTION_OFFLOAD,
  CollectShared = PROF_ACTION_COLLECT_SHARED,
};

enum class BlockFilter : std::uint8_t {
  All = PROF_BLOCKS_ALL,
  Used = PROF_BLOCKS_USED,
  Free = PROF_BLOCKS_FREE,
  Small = PROF_BLOCKS_SMALL,
  Large = PROF_BLOCKS_LARGE,
};

// A pointer, or a number such as a device address or an offset. It is never followed.
class Address {
 public:
  template <class Target>
  Address(Target* pointer) noexcept : number_(reinterpret_cast<std::uintptr_t>(pointer)) {}
  template <class Number, std::enable_if_t<std::is_integral_v<Number>, int> = 0>
  Address(Number number) noexcept : number_(static_cast<std::uint64_t>(number)) {}
  Address(std::nullptr_t = nullptr) noexcept {}

  [[nodiscard]] std::uint64_t number() const noexcept { return number_; }
  [[nodiscard]] const void* pointer() const noexcept {
    return reinterpret_cast<const void*>(number_);  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  std::uint64_t number_ = 0;
};

// Where memory is: the host by default, or a device such as "cuda:0". A number N is "gpu:N".
class Place {
 public:
  Place() = default;
  Place(int gpu) : name_(gpu < 0 ? "host" : "gpu:" + std::to_string(gpu)) {}
  Place(const char* name) : name_(name != nullptr ? name : "host") {}
  Place(std::string name) : name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const noexcept { return name_; }

 private:
  std::string name_ = "host";
};

struct AllocatorOptions {
  std::uint64_t capacity_bytes = 0;  // the most that it may reserve, if that is known
  unsigned max_retries = 3;          // calls of the OOM callback for one request; at least 1
  bool stacks = false;               // whether a recording gets the call stack of each block
};

// Which segments these are, or which of them a request may use. Stream 0 is every stream.
struct Pool {
  std::string_view name{};
  Address stream{};
};

struct BlockDetails {
  std::uint64_t requested_bytes = 0;  // before rounding
  Address stream{};
  std::string_view tag{};
  Mobility mobility = Mobility::Unmarked;
};

// A used block, or a run of free bytes in a segment.
struct Block {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  bool is_free = false;
  std::string pool{};
  std::uint64_t segment = 0;  // its address. A lister may leave it out: neighbours then share one
  std::uint64_t requested_bytes = 0;
  std::uint64_t stream = 0;
  std::string tag{};
  Mobility mobility = Mobility::Unmarked;
};

namespace detail {

// Text with a NUL, without allocating: hooks are called from inside allocators.
class Label {
 public:
  explicit Label(std::string_view text) noexcept {
    text_[text.copy(text_.data(), text_.size() - 1)] = '\0';
  }
  [[nodiscard]] const char* get() const noexcept {
    return text_[0] != '\0' ? text_.data() : nullptr;
  }

 private:
  std::array<char, PROF_LABEL_BYTES + 1> text_;  // one more shows the library that it was cut
};

class PoolArgument {
 public:
  explicit PoolArgument(const Pool& pool) noexcept
      : name_(pool.name), pool_{name_.get(), pool.stream.number()} {}
  PoolArgument(const PoolArgument&) = delete;
  PoolArgument& operator=(const PoolArgument&) = delete;
  [[nodiscard]] const prof_pool* get() const noexcept { return &pool_; }

 private:
  Label name_;
  prof_pool pool_;
};

// No exception passes through the library. One from a callback waits here for the call to return.
inline std::exception_ptr& waiting_exception() noexcept {
  static thread_local std::exception_ptr exception;
  return exception;
}

template <class Body>
void holding_exceptions(Body body) noexcept {
  try {
    body();
  } catch (...) {
    waiting_exception() = std::current_exception();
  }
}

inline void check(int error) {
  if (waiting_exception()) std::rethrow_exception(std::exchange(waiting_exception(), nullptr));
  if (error == ENOMEM) throw std::bad_alloc();
}

inline void check_place(int error, const Place& place) {
  if (error != 0) throw std::invalid_argument("no prof::Allocator serves " + place.name());
}

}  // namespace detail

class Allocator {
 public:
  using Lister = std::function<std::vector<Block>()>;
  // Each returns the bytes gained.
  using Hook = std::function<std::uint64_t()>;
  using OomCallback = std::function<std::uint64_t(std::string_view place, std::uint64_t bytes)>;

  explicit Allocator(std::string_view name, const Place& place = {},
                     const AllocatorOptions& options = {}) {
    const prof_allocator_options all{place.name().c_str(), options.capacity_bytes,
                                     options.max_retries, options.stacks ? 1 : 0};
    handle_ = prof_allocator_create(detail::Label(name).get(), &all);
  }
  Allocator(Allocator&& other) noexcept { *this = std::move(other); }
  Allocator& operator=(Allocator&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(callbacks_, other.callbacks_);
    return *this;
  }
  // Blocks that are still live count as never freed.
  ~Allocator() { prof_allocator_destroy(std::exchange(handle_, nullptr)); }

  [[nodiscard]] prof_allocator* handle() const noexcept { return handle_; }

  // Report memory after it is obtained, and before it is given up.

  // A segment is memory that the allocator got from below it, to cut blocks from.
  void reserved(Address base, std::uint64_t bytes, const Pool& pool = {}) const noexcept {
    prof_allocator_reserved_in(handle_, base.pointer(), bytes, detail::PoolArgument(pool).get());
  }
  // The segment has grown or shrunk at its end, to `bytes`.
  void resized(Address base, std::uint64_t bytes) const noexcept {
    prof_allocator_resized(handle_, base.pointer(), bytes);
  }
  void released(Address base) const noexcept { prof_allocator_released(handle_, base.pointer()); }

  // `bytes` is what the block takes up, after rounding.
  void allocated(Address address, std::uint64_t bytes) const noexcept {
    prof_allocator_allocated(handle_, address.pointer(), bytes);
  }
  void allocated(Address address, std::uint64_t bytes, const BlockDetails& details) const noexcept {
    const detail::Label tag(details.tag);
    const prof_block_details all{details.requested_bytes, details.stream.number(), tag.get(),
                                 static_cast<prof_mobility>(details.mobility)};
    prof_allocator_allocated_with(handle_, address.pointer(), bytes, &all);
  }
  void freed(Address address) const noexcept { prof_allocator_freed(handle_, address.pointer()); }
  // For an arena that is reset.
  void freed_all() const noexcept { prof_allocator_freed_all(handle_); }

  // The request has failed for good. With no recording under way this saves a snapshot of the
  // blocks for `prof mem oom`, and prints its path.
  void out_of_memory(std::uint64_t bytes, const Pool& pool = {}) const noexcept {
    prof_allocator_out_of_memory_in(handle_, bytes, detail::PoolArgument(pool).get());
    if (callbacks_) detail::waiting_exception() = nullptr;  // A lister's must not hide the failure.
  }

  // Names a live block, as when the object that it holds is made.
  void tag(Address address, std::string_view tag) const noexcept {
    prof_allocator_tag(handle_, address.pointer(), detail::Label(tag).get());
  }
  void mark(Address address, Mobility mobility) const noexcept {
    prof_allocator_mark(handle_, address.pointer(), static_cast<prof_mobility>(mobility));
  }
  // How many bytes are offloaded now.
  void offloaded(std::uint64_t bytes) const noexcept { prof_allocator_offloaded(handle_, bytes); }
  // Growth while warming up is not taken for a leak.
  void warming_up(bool is_warming_up) const noexcept {
    prof_allocator_warming_up(handle_, is_warming_up ? 1 : 0);
  }

  // In place of the calls above. It runs in refresh(), out_of_memory(), stats() and each query, on
  // the thread that calls them. Set it, and the hooks below, while no other thread is calling them.
  void set_lister(Lister lister) {
    Lister& kept = callbacks().lister = std::move(lister);
    prof_allocator_set_lister(handle_, kept ? &list : nullptr, &kept);
  }
  // Brings the statistics, and any recording, up to what the lister says.
  void refresh() const {
    prof_allocator_refresh(handle_);
    detail::check(0);
  }

  [[nodiscard]] MemoryStats stats() const {
    const MemoryStats stats = prof_allocator_stats(handle_);
    if (callbacks_) detail::check(0);
    return stats;
  }
  // Lowers both peaks to the current figures. A trace keeps its own.
  void reset_peak() const noexcept { prof_allocator_reset_peak(handle_); }

  // The queries allocate, and take time in proportion to the live blocks.

  // In order of address.
  [[nodiscard]] std::vector<Block> blocks(BlockFilter filter = BlockFilter::All,
                                          const Pool& pool = {}) const {
    std::vector<Block> blocks;
    const prof_block_visitor add = [](void* list, const prof_block* block) {
      detail::holding_exceptions([=] {
        static_cast<std::vector<Block>*>(list)->push_back(
            {block->address, block->bytes, block->is_free != 0, block->pool, block->segment,
             block->requested_bytes, block->stream, block->tag,
             static_cast<Mobility>(block->mobility)});
      });
    };
    detail::check(prof_allocator_blocks(handle_, static_cast<prof_block_filter>(filter),
                                        detail::PoolArgument(pool).get(), add, &blocks));
    return blocks;
  }
  // The sum of the `count` largest free blocks.
  [[nodiscard]] std::uint64_t largest_free_bytes(std::size_t count = 1,
                                                 const Pool& pool = {}) const {
    std::uint64_t bytes = 0;
    detail::check(
        prof_allocator_largest_free(handle_, count, detail::PoolArgument(pool).get(), &bytes));
    return bytes;
  }
  // Whether the free blocks hold them all, largest request first, each in the tightest place.
  [[nodiscard]] bool would_fit(const std::vector<std::uint64_t>& requests,
                               const Pool& pool = {}) const {
    int fits = 0;
    detail::check(prof_allocator_would_fit(handle_, requests.data(), requests.size(),
                                           detail::PoolArgument(pool).get(), &fits));
    return fits != 0;
  }
  // One for each pool, in order of name.
  [[nodiscard]] std::vector<PoolReport> report() const {
    std::vector<PoolReport> reports;
    detail::check(prof_allocator_report(handle_, &append<PoolReport>, &reports));
    return reports;
  }
  // The statistics, the report and every block, as lines of text.
  [[nodiscard]] std::string dump() const {
    std::string text;
    const prof_text_visitor add = [](void* all, const char* more, std::size_t size) {
      detail::holding_exceptions([=] { static_cast<std::string*>(all)->append(more, size); });
    };
    detail::check(prof_allocator_dump(handle_, add, &text));
    return text;
  }
  // What the action would gain, and whether the request would then fit. Nothing is changed.
  [[nodiscard]] Prediction predict(Action action, std::uint64_t request,
                                   const Pool& pool = {}) const {
    Prediction prediction{};
    const int error = prof_allocator_predict(handle_, static_cast<prof_action>(action), request,
                                             detail::PoolArgument(pool).get(), &prediction);
    detail::check(error);
    if (error != 0) throw std::invalid_argument("the blocks do not say what that action gains");
    return prediction;
  }

  // prof never acts on memory by itself: a hook runs only in act(). An empty one clears it.
  void set_hook(Action action, Hook hook) {
    OomCallback callback;
    if (hook)
      callback = [hook = std::move(hook)](std::string_view, std::uint64_t) { return hook(); };
    set(static_cast<prof_action>(action), std::move(callback));
  }
  // Calls the hook and records that. Returns the bytes gained: 0 if there is no hook.
  std::uint64_t act(Action action, std::uint64_t request = 0) const {
    const std::uint64_t gained =
        prof_allocator_act(handle_, static_cast<prof_action>(action), request);
    detail::check(0);
    return gained;
  }

  void set_oom_callback(OomCallback callback) {
    set(PROF_ACTION_OOM_CALLBACK, std::move(callback));
  }
  // Returns attempt(). While that is null or false, it calls the OOM callback and, if that freed
  // anything, tries again, up to `max_retries` times. Then it calls out_of_memory().
  template <class Attempt>
  auto with_retries(std::uint64_t bytes, Attempt attempt, const Pool& pool = {}) const {
    for (unsigned tries = 1;; ++tries) {
      auto result = attempt();
      if (result) return result;
      if (prof_allocator_make_room(handle_, bytes, tries) > 0) continue;
      const std::exception_ptr thrown = std::exchange(detail::waiting_exception(), nullptr);
      out_of_memory(bytes, pool);
      if (thrown) std::rethrow_exception(thrown);
      return result;
    }
  }
  // The latest 256 actions and calls of the OOM callback, oldest first.
  [[nodiscard]] std::vector<ActionRecord> history() const {
    std::vector<ActionRecord> records;
    detail::check(prof_allocator_history(handle_, &append<ActionRecord>, &records));
    return records;
  }

 private:
  struct Callbacks {
    Lister lister;
    std::array<OomCallback, PROF_ACTION_OOM_CALLBACK + 1> hooks;
  };

  Callbacks& callbacks() {
    if (!callbacks_) callbacks_ = std::make_unique<Callbacks>();
    return *callbacks_;
  }

  void set(prof_action action, OomCallback callback) {
    OomCallback& kept = callbacks().hooks.at(action) = std::move(callback);
    const prof_owner_hook call = [](void* hook, const char* place, std::uint64_t bytes) {
      std::uint64_t gained = 0;
      detail::holding_exceptions(
          [&] { gained = (*static_cast<OomCallback*>(hook))(place, bytes); });
      return gained;
    };
    prof_allocator_set_hook(handle_, action, kept ? call : nullptr, &kept);
  }

  static int list(void* lister, prof_block_visitor add, void* list) {
    int failed = 1;
    detail::holding_exceptions([&] {
      for (const Block& block : (*static_cast<Lister*>(lister))()) {
        const prof_block plain{
            block.address,      block.bytes,       block.is_free,
            block.pool.c_str(), block.segment,     block.requested_bytes,
            block.stream,       block.tag.c_str(), static_cast<prof_mobility>(block.mobility)};
        add(list, &plain);
      }
      failed = 0;
    });
    return failed;
  }

  template <class Item>
  static void append(void* items, const Item* item) {
    detail::holding_exceptions([=] { static_cast<std::vector<Item>*>(items)->push_back(*item); });
  }

  prof_allocator* handle_ = nullptr;
  std::unique_ptr<Callbacks> callbacks_;
};

// Of all the allocators of a place together. Both throw for one that has never had any.
inline MemoryStats memory_stats(const Place& place) {
  MemoryStats stats{};
  detail::check_place(prof_place_stats(place.name().c_str(), &stats), place);
  return stats;
}
inline void reset_peak(const Place& place) {
  detail::check_place(prof_place_reset_peak(place.name().c_str()), place);
}

}  // namespace prof
