// The memory that one process shares with its readers:
//
//   | PoolHeader | static names | small chunks | medium chunks | large chunks |
//
// Neither side trusts it. Sizes and offsets come from a private Pool, never from the mapping.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>

namespace prof::wire {

enum class Reader : std::uint8_t { Run, Profiler };
inline constexpr std::array<Reader, 2> kReaders{Reader::Run, Reader::Profiler};

// Each chunk has a byte that says who holds it. It is free once no writer and no attached reader
// does, so a reader that leaves or dies has nothing to hand back.
constexpr std::uint8_t bit_of(Reader reader) { return reader == Reader::Run ? 1 : 2; }
constexpr std::uint8_t kAllReaders = 3;
constexpr std::uint8_t kWriter = 4;

enum class SizeClass : std::uint8_t { Small, Medium, Large };
constexpr std::array<std::uint32_t, 3> kChunkBytes{512, 4 << 10, 64 << 10};
constexpr std::array<std::uint32_t, 3> kChunkCounts{16384, 1024, 256};
constexpr std::uint32_t kMaxChunks = kChunkCounts[0] + kChunkCounts[1] + kChunkCounts[2];
constexpr std::size_t kStaticNameBytes = 1 << 20;

// A pool is halved, up to this many times, to fit under the program's file size limit.
constexpr unsigned kMaxHalvings = 7;

// A magic number, so that a stray write does not stop the recording.
constexpr std::uint64_t kDetached = 0x6465'7461'6368'6564;

struct alignas(64) ReaderState {
  std::atomic<std::uint64_t> heartbeat;
  std::atomic<std::uint64_t> detached;
  // A writer raises the first. The second follows once what it had written is in the file.
  std::atomic<std::uint64_t> commits_wanted;
  std::atomic<std::uint64_t> commits_done;
};

// To pause or to resume. It carries its own complement, so that a stray write does neither.
struct Request {
  static constexpr std::uint64_t make(std::uint32_t serial, bool pause) {
    const std::uint32_t low = serial << 1 | static_cast<std::uint32_t>(pause);
    return std::uint64_t{~low} << 32 | low;
  }
  static constexpr bool is_valid(std::uint64_t word) {
    return word >> 32 == ~static_cast<std::uint32_t>(word);
  }
  static constexpr bool is_to_pause(std::uint64_t word) { return (word & 1) != 0; }
};

struct alignas(4096) PoolHeader {
  std::array<ReaderState, 2> readers;
  alignas(64) std::atomic<std::uint64_t> dropped_events;
  alignas(64) std::atomic<std::uint32_t> releases;  // the futex that writers wait on
  std::atomic<std::uint32_t> waiters;
  std::atomic<std::uint32_t> static_name_bytes;
  std::atomic<std::uint32_t> has_stepped;
  // What prof_detail_switches points to. `prof run` writes a Request, and then marks them stale.
  alignas(64) std::atomic<std::uint32_t> switches;
  std::atomic<std::uint64_t> request;
  alignas(64) std::array<std::atomic<std::uint8_t>, kMaxChunks> holders;
};
static_assert(sizeof(PoolHeader) == 20480);

// Precedes the bytes of each static name. Entries are not aligned.
struct StaticName {
  std::uint16_t size;
  std::uint16_t kind;
};

constexpr std::size_t kThreadNameBytes = 84;

// Written once, before the chunk is shown to readers.
struct ChunkOrigin {
  std::uint64_t first_token;  // also orders the chunks of a process
  std::uint64_t base_ticks;
  std::uint64_t thread;  // never reused, unlike the tid
  std::uint32_t check;
  std::uint32_t tid;
  std::uint16_t name_is_explicit;
  std::uint8_t thread_exits;
  std::uint8_t is_aside;  // from a second writer of the thread, with none of its scopes
  std::array<char, kThreadNameBytes> thread_name;

  [[nodiscard]] std::uint32_t expected_check() const {
    const std::uint64_t mixed = (first_token ^ base_ticks ^ thread << 40 ^ tid) + 1;
    return static_cast<std::uint32_t>(mixed * 0x9e37'79b9'7f4a'7c15 >> 32);
  }
};

struct ChunkHeader {
  ChunkOrigin origin;
  std::atomic<std::uint64_t> used;  // words[-1] of the cursor

  std::uint64_t* words() { return reinterpret_cast<std::uint64_t*>(this + 1); }
};
static_assert(sizeof(ChunkHeader) == 128 && offsetof(ChunkHeader, used) == 120);

class Pool {
 public:
  constexpr Pool() = default;
  constexpr Pool(void* memory, unsigned halvings) : memory_(memory), halvings_(halvings) {}

  explicit operator bool() const { return memory_ != nullptr; }
  [[nodiscard]] void* memory() const { return memory_; }
  [[nodiscard]] unsigned halvings() const { return halvings_; }
  [[nodiscard]] std::size_t bytes() const { return offset_of(kChunkBytes.size()); }

  [[nodiscard]] PoolHeader& header() const { return *static_cast<PoolHeader*>(memory_); }
  [[nodiscard]] ReaderState& state_of(Reader reader) const {
    return header().readers[static_cast<std::size_t>(reader)];
  }

  [[nodiscard]] char* static_names() const { return at(sizeof(PoolHeader)); }
  [[nodiscard]] std::size_t static_name_capacity() const { return kStaticNameBytes >> halvings_; }

  [[nodiscard]] std::uint32_t chunk_count() const { return kMaxChunks >> halvings_; }
  [[nodiscard]] std::uint32_t count_of(SizeClass size) const {
    return kChunkCounts[static_cast<std::size_t>(size)] >> halvings_;
  }
  [[nodiscard]] std::uint32_t first_of(SizeClass size) const {
    return (size > SizeClass::Small ? count_of(SizeClass::Small) : 0) +
           (size > SizeClass::Medium ? count_of(SizeClass::Medium) : 0);
  }
  [[nodiscard]] SizeClass class_of(std::uint32_t chunk) const {
    if (chunk >= first_of(SizeClass::Large)) return SizeClass::Large;
    return chunk >= first_of(SizeClass::Medium) ? SizeClass::Medium : SizeClass::Small;
  }
  [[nodiscard]] std::uint32_t bytes_of(std::uint32_t chunk) const {
    return kChunkBytes[static_cast<std::size_t>(class_of(chunk))];
  }
  [[nodiscard]] std::uint32_t words_of(std::uint32_t chunk) const {
    return static_cast<std::uint32_t>((bytes_of(chunk) - sizeof(ChunkHeader)) / 8);
  }
  [[nodiscard]] ChunkHeader& chunk(std::uint32_t index) const {
    const SizeClass size = class_of(index);
    const std::size_t offset = offset_of(static_cast<std::size_t>(size)) +
                               std::size_t{index - first_of(size)} * bytes_of(index);
    return *reinterpret_cast<ChunkHeader*>(at(offset));
  }

  void wait_for_release(std::uint32_t releases_seen, long timeout_ns) const {
    const timespec timeout{.tv_sec = 0, .tv_nsec = timeout_ns};
    header().waiters.fetch_add(1);
    syscall(SYS_futex, &header().releases, FUTEX_WAIT, releases_seen, &timeout, nullptr, 0);
    header().waiters.fetch_sub(1);
  }
  void announce_release(int chunks) const {
    header().releases.fetch_add(1);
    if (header().waiters.load() == 0) return;
    syscall(SYS_futex, &header().releases, FUTEX_WAKE, chunks, nullptr, nullptr, 0);
  }

 private:
  [[nodiscard]] char* at(std::size_t offset) const { return static_cast<char*>(memory_) + offset; }
  [[nodiscard]] std::size_t offset_of(std::size_t size_class) const {
    std::size_t bytes = kStaticNameBytes;
    for (std::size_t i = 0; i < size_class; ++i) {
      bytes += std::size_t{kChunkBytes[i]} * kChunkCounts[i];
    }
    return sizeof(PoolHeader) + (bytes >> halvings_);
  }

  void* memory_ = nullptr;
  unsigned halvings_ = 0;
};

}  // namespace prof::wire
