// How much was in use over time, in all and by owner.
#include <prof/memory_report.hpp>

#include <map>

#include "collector/trace/stretches.hpp"
#include "memstats/diagnosis/moment.hpp"

namespace prof {
namespace {

using store::MemoryRow;

constexpr auto kRows = static_cast<std::int64_t>(store::kChunkRows);

class LevelSweep {
 public:
  LevelSweep(const trace::Stretches& stretches, const store::MemoryTotals& start)
      : stretches_(stretches), levels_(stretches.count()) {
    for (std::size_t index = 0; index < levels_.size(); ++index)
      levels_[index].start_ns = stretches.start_of(index);
    raise(start.allocated, start.reserved());
  }

  // These figures held from the last call until `time`.
  void hold_until(std::int64_t time, std::uint64_t allocated, std::uint64_t reserved) {
    while (index_ + 1 < levels_.size() && stretches_.start_of(index_ + 1) <= time) {
      ++index_;
      raise(allocated, reserved);
    }
  }
  void raise(std::uint64_t allocated, std::uint64_t reserved) {
    MemoryLevel& level = levels_[index_];
    level.allocated_bytes = std::max(level.allocated_bytes, allocated);
    level.reserved_bytes = std::max(level.reserved_bytes, reserved);
  }
  std::vector<MemoryLevel> finish(const store::MemoryTotals& end) && {
    hold_until(INT64_MAX, end.allocated, end.reserved());
    return std::move(levels_);
  }

 private:
  const trace::Stretches& stretches_;
  std::vector<MemoryLevel> levels_;
  std::size_t index_ = 0;
};

// What each of some owners holds, with a last entry for all the others.
class OwnerTotals {
 public:
  OwnerTotals(store::MemoryReader& log, const std::vector<std::string>& owners)
      : log_(log), names_(log.store()), owners_(owners) {}

  [[nodiscard]] std::int64_t position() const { return position_; }
  [[nodiscard]] std::int64_t sites() const { return sites_; }
  [[nodiscard]] const std::vector<std::uint64_t>& bytes() const { return bytes_; }

  void jump_to(std::int64_t position) {
    bytes_.assign(owners_.size() + 1, 0);
    const store::SiteTotals totals = log_.sites_at(position_ = position);
    sites_ = std::ssize(totals.by_site());
    for (const auto& [site, total] : totals.by_site()) {
      if (total.live_bytes != 0) bytes_[owner_of(site)] += total.live_bytes;
    }
  }

  // Returns the totals as they were where their sum was highest.
  std::vector<std::uint64_t> replay_to(std::int64_t end) {
    std::vector<std::uint64_t> highest = bytes_;
    std::int64_t above_highest = 0;
    log_.for_each_batch(std::exchange(position_, end), end, [&](std::span<const MemoryRow> rows) {
      for (const MemoryRow& row : rows) {
        const std::uint64_t change = row.live_sign() * row.bytes;
        if (change == 0) continue;
        bytes_[owner_of(row.origin.site)] += change;
        above_highest =
            static_cast<std::int64_t>(static_cast<std::uint64_t>(above_highest) + change);
        // Equal counts too: a block is often tagged just after it is made.
        if (above_highest < 0) continue;
        above_highest = 0;
        highest = bytes_;
      }
    });
    return highest;
  }

 private:
  std::size_t owner_of(store::SiteId site) {
    const auto [known, is_new] = known_.try_emplace(site);
    if (is_new) {
      known->second = static_cast<std::size_t>(
          std::ranges::find(owners_, names_.site(site).owner()) - owners_.begin());
    }
    return known->second;
  }

  store::MemoryReader& log_;
  memstats::SiteNames names_;
  const std::vector<std::string>& owners_;
  absl::flat_hash_map<store::SiteId, std::size_t> known_;
  std::vector<std::uint64_t> bytes_;
  std::int64_t position_ = 0;
  std::int64_t sites_ = 0;
};

}  // namespace

std::vector<MemoryLevel> memory_timeline(const Trace& trace, AllocatorId allocator,
                                         std::size_t count, std::int64_t slack_ns) {
  if (count == 0) return {};
  auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator);
  const trace::Stretches stretches(trace.extent(), count);
  LevelSweep sweep(stretches, log.totals_at(first));
  std::int64_t since = trace.extent().start_ns;
  for (const store::MemoryReader::ChunkPeak& chunk : log.chunk_peaks(first, last)) {
    const std::int64_t begin = std::max(first, chunk.position * kRows);
    const std::int64_t end = std::min(last, (chunk.position + 1) * kRows);
    if (end - begin == kRows && (chunk.end_ns - since < slack_ns ||
                                 stretches.index_of(since) == stretches.index_of(chunk.end_ns))) {
      sweep.raise(chunk.allocated, chunk.reserved);
      sweep.hold_until(chunk.end_ns, chunk.allocated, chunk.reserved);
    } else {
      store::MemoryTotals totals = log.totals_at(begin);
      for (const MemoryRow& row : log.rows(begin, end)) {
        sweep.hold_until(row.time, totals.allocated, totals.reserved());
        totals.apply(row);
        sweep.raise(totals.allocated, totals.reserved());
      }
    }
    since = chunk.end_ns;
  }
  return std::move(sweep).finish(log.totals_at(last));
}

std::vector<std::string> memory_owners(const Trace& trace, AllocatorId allocator,
                                       std::size_t most) {
  constexpr std::int64_t kInstants = 16;
  constexpr std::size_t kSitesNamed = 2000;
  auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator);
  memstats::SiteNames names(log.store());
  store::Memo<store::SiteId, std::string> owner_of;
  std::map<std::string, std::uint64_t> largest;
  for (std::int64_t part = 0; part < kInstants; ++part) {
    const auto edge = [&, begin = first, end = last](std::int64_t index) {
      return begin + (end - begin) * index / kInstants;
    };
    auto holders = memstats::holders(log.sites_at(log.peak(edge(part), edge(part + 1)).position));
    holders.resize(std::min(holders.size(), kSitesNamed));
    std::map<std::string, std::uint64_t> held;
    for (const auto& holder : holders) {
      held[owner_of.get(holder.first, [&] { return names.site(holder.first).owner(); })] +=
          holder.second.live_bytes;
    }
    for (const auto& [owner, bytes] : held) largest[owner] = std::max(largest[owner], bytes);
  }
  std::vector<std::string> owners;
  owners.reserve(largest.size());
  for (const auto& [owner, bytes] : largest) owners.push_back(owner);
  std::ranges::stable_sort(owners, std::greater(),
                           [&](const std::string& owner) { return largest[owner]; });
  owners.resize(std::min(owners.size(), most));
  return owners;
}

std::vector<OwnedLevel> memory_by_owner(const Trace& trace, AllocatorId allocator,
                                        const std::vector<std::string>& owners, std::size_t count,
                                        const Progress& progress) {
  constexpr std::int64_t kMostEventsReplayed = 6'000'000;
  constexpr std::size_t kFewestStretches = 32;
  if (count == 0) return {};
  auto [log, position, last] = trace::MemoryWindow(trace.view(), allocator);
  OwnerTotals totals(log, owners);
  totals.jump_to(last);
  // About what a jump replays, since totals by site are stored this far apart.
  const std::int64_t jump_events = 3 * kRows + 16 * totals.sites();
  if (last - position > kMostEventsReplayed) {
    count = std::min(count, std::max(kFewestStretches,
                                     static_cast<std::size_t>(kMostEventsReplayed / jump_events)));
  }
  const trace::Stretches stretches(trace.extent(), count);
  std::vector<OwnedLevel> levels;
  for (std::size_t index = 0; index < count; ++index) {
    if (progress) progress(static_cast<std::int64_t>(index), static_cast<std::int64_t>(count));
    const std::int64_t end =
        index + 1 < count
            ? std::clamp(log.position_at(stretches.start_of(index + 1)), position, last)
            : last;
    OwnedLevel& level = levels.emplace_back(OwnedLevel{.start_ns = stretches.start_of(index)});
    if (end - position > jump_events) {
      totals.jump_to(log.peak(position, end).position);
      level.bytes = totals.bytes();
    } else {
      if (totals.position() != position) totals.jump_to(position);
      level.bytes = totals.replay_to(end);
    }
    position = end;
  }
  return levels;
}

}  // namespace prof
