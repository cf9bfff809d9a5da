#include "collector/drain/launch_table.hpp"

#include <algorithm>
#include <ranges>

namespace prof::drain {
namespace {

constexpr unsigned kIdBits = 40;
constexpr std::uint32_t kNone = UINT32_MAX;
// A pool holds about this many launches, and they are all read before their work is joined.
constexpr std::size_t kGenerationsInMemory = 8;
constexpr std::int64_t kMaxClockErrorNs = 1'000'000'000;

std::uint64_t key_of(std::uint32_t space, std::uint64_t correlation) {
  return std::uint64_t{space} << kIdBits | (correlation & ((std::uint64_t{1} << kIdBits) - 1));
}

}  // namespace

class LaunchTable::Best {
 public:
  explicit Best(std::int64_t time) : time_(time) {}

  void offer(const Launch& launch) {
    if (launch.start > time_ + kMaxClockErrorNs) return;
    if (!launch_ || rank(launch) < rank(*launch_)) launch_ = launch;
  }
  [[nodiscard]] bool is_settled() const { return launch_ && launch_->start <= time_; }
  [[nodiscard]] const std::optional<Launch>& launch() const { return launch_; }

 private:
  [[nodiscard]] std::pair<bool, std::int64_t> rank(const Launch& launch) const {
    return {launch.start > time_, std::abs(launch.start - time_)};
  }

  std::int64_t time_;
  std::optional<Launch> launch_;
};

std::uint32_t LaunchTable::new_space() {
  blocks_by_space_.emplace_back();
  return static_cast<std::uint32_t>(blocks_by_space_.size() - 1);
}

void LaunchTable::add(std::uint32_t space, std::uint64_t correlation, const Launch& launch) {
  const std::uint64_t key = key_of(space, correlation);
  const bool needs_index =
      !last_with_key_.empty() || (!newest_.empty() && key <= newest_.back().key);
  Entry& entry = newest_.emplace_back();
  entry.key = key;
  entry.launch.id = launch.id;
  entry.launch.start = launch.start;
  entry.launch.path = launch.path;
  if (needs_index) index_newest();
  if (newest_.size() == generation_size_) seal_generation();
}

void LaunchTable::index_newest() {
  for (std::size_t index = earlier_with_key_.size(); index < newest_.size(); ++index) {
    std::uint32_t& last = last_with_key_.try_emplace(newest_[index].key, kNone).first->second;
    earlier_with_key_.push_back(std::exchange(last, static_cast<std::uint32_t>(index)));
  }
}

std::optional<LaunchTable::Launch> LaunchTable::find(std::uint32_t space, std::uint64_t correlation,
                                                     std::int64_t time) {
  const std::uint64_t key = key_of(space, correlation);
  Best best(time);
  if (last_with_key_.empty()) {
    search(newest_, key, best);
  } else if (const auto last = last_with_key_.find(key); last != last_with_key_.end()) {
    for (std::uint32_t index = last->second; index != kNone && !best.is_settled();
         index = earlier_with_key_[index]) {
      best.offer(newest_[index].launch);
    }
  }
  // Blocks that began after `time` are a last resort, so that late work does not load them all.
  for (const bool wants_later : {false, true}) {
    for (const StoredBlock& stored : std::views::reverse(blocks_by_space_[space])) {
      if (best.is_settled()) return best.launch();
      if (key < stored.lowest_key || key > stored.highest_key) continue;
      if ((stored.earliest_start > time) == wants_later) search(load(stored.id).entries, key, best);
    }
  }
  return best.launch();
}

void LaunchTable::search(const std::vector<Entry>& sorted, std::uint64_t key, Best& best) {
  if (sorted.empty() || key < sorted.front().key || key > sorted.back().key) return;
  // Ids usually count up, and then this is the place.
  auto entry = sorted.begin() +
               static_cast<std::ptrdiff_t>(std::min(key - sorted.front().key, sorted.size() - 1));
  if (entry->key != key || (entry != sorted.begin() && entry[-1].key == key)) {
    entry = std::ranges::lower_bound(sorted, key, {}, &Entry::key);
  }
  for (; entry != sorted.end() && entry->key == key; ++entry) best.offer(entry->launch);
}

void LaunchTable::seal_generation() {
  if (!std::ranges::is_sorted(newest_, {}, &Entry::key))
    std::ranges::sort(newest_, {}, &Entry::key);
  for (auto first = newest_.begin(); first != newest_.end();) {
    const std::uint64_t space = first->key >> kIdBits;
    const auto last = std::partition_point(
        first, newest_.end(), [=](const Entry& entry) { return entry.key >> kIdBits == space; });
    Block block{.id = ++block_count_, .entries = {first, last}};
    const auto earliest = std::ranges::min_element(
        block.entries, {}, [](const Entry& entry) { return entry.launch.start; });
    blocks_by_space_[space].push_back({.lowest_key = first->key,
                                       .highest_key = last[-1].key,
                                       .earliest_start = earliest->launch.start,
                                       .id = block.id});
    store(block);
    keep(std::move(block));
    first = last;
  }
  newest_.clear();
  earlier_with_key_.clear();
  last_with_key_.erase(last_with_key_.begin(),
                       last_with_key_.end());  // clear() would free its memory
}

const LaunchTable::Block& LaunchTable::keep(Block block) {
  entries_in_memory_ += block.entries.size();
  while (entries_in_memory_ > kGenerationsInMemory * generation_size_) {
    entries_in_memory_ -= in_memory_.front().entries.size();
    in_memory_.erase(in_memory_.begin());
  }
  return in_memory_.emplace_back(std::move(block));
}

void LaunchTable::store(const Block& block) {
  if (!file_)
    file_.emplace(sqlite::open_scratch("cannot keep launches in the temporary folder",
                                       "launch(id INTEGER PRIMARY KEY, data)"));
  const std::vector<Entry>& entries = block.entries;
  const auto put_steps = [&](auto field) {
    writer_.put_number(static_cast<std::uint64_t>(field(entries.front())));
    writer_.put_column(entries.size() - 1,
                       [&](std::size_t i) { return field(entries[i + 1]) - field(entries[i]); });
  };
  writer_.put_number(entries.size());
  put_steps([](const Entry& entry) { return entry.key; });
  put_steps([](const Entry& entry) { return store::number(entry.launch.id); });
  put_steps([](const Entry& entry) { return entry.launch.start; });
  writer_.put_column(entries.size(), [&](std::size_t i) { return entries[i].launch.path; });
  file_->run("INSERT INTO launch VALUES(?, ?)", block.id, sqlite::Blob{writer_.finish()});
}

const LaunchTable::Block& LaunchTable::load(std::int64_t id) {
  const auto kept = std::ranges::find(in_memory_.rbegin(), in_memory_.rend(), id, &Block::id);
  if (kept != in_memory_.rend()) {
    std::rotate(in_memory_.rbegin(), kept, kept + 1);
    return in_memory_.back();
  }
  if (!file_) throw Error("a launch is missing from the temporary file");
  sqlite::Rows row = file_->query("SELECT data FROM launch WHERE id = ?", id);
  row.next();
  reader_.open(row.bytes(0));
  std::vector<Entry> entries(reader_.get_count(generation_size_));
  const auto get_steps = [&](auto set) {
    std::uint64_t value = reader_.get_number();
    set(entries.front(), value);
    reader_.get_column(entries.size() - 1, [&](std::size_t i, std::uint64_t step) {
      set(entries[i + 1], value += step);
    });
  };
  get_steps([](Entry& entry, std::uint64_t key) { entry.key = key; });
  get_steps([](Entry& entry, std::uint64_t span) { entry.launch.id = SpanId{span}; });
  get_steps([](Entry& entry, std::uint64_t start) {
    entry.launch.start = static_cast<std::int64_t>(start);
  });
  reader_.get_column(entries.size(), [&](std::size_t i, std::uint64_t path) {
    entries[i].launch.path = static_cast<store::PathId>(path);
  });
  return keep({.id = id, .entries = std::move(entries)});
}

}  // namespace prof::drain
