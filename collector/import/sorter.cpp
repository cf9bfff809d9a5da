#include "collector/import/sorter.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <queue>

namespace prof::import {
namespace {

constexpr std::size_t kWriteBytes = 1 << 20;
constexpr std::size_t kSmallestReadBytes = 16 << 10;

}  // namespace

// In the file each record follows its Entry.
class Sorter::RunReader {
 public:
  RunReader(int file, Run run, std::size_t read_bytes)
      : file_(file), unread_(run), read_bytes_(read_bytes) {}

  bool next() {
    position_ += entry_.size;
    if (position_ == buffer_.size() && unread_.start == unread_.end) return false;
    need(sizeof entry_);
    std::memcpy(&entry_, buffer_.data() + position_, sizeof entry_);
    position_ += sizeof entry_;
    need(entry_.size);
    return true;
  }
  [[nodiscard]] const Key& key() const { return entry_.key; }
  [[nodiscard]] std::string_view record() const {
    return {buffer_.data() + position_, entry_.size};
  }

 private:
  void need(std::size_t bytes) {
    if (buffer_.size() - position_ >= bytes) return;
    buffer_.erase(0, std::exchange(position_, 0));
    if (buffer_.capacity() > 4 * read_bytes_) buffer_.shrink_to_fit();
    const std::size_t kept = buffer_.size();
    const std::size_t more = std::min(std::max(bytes, read_bytes_) - kept,
                                      static_cast<std::size_t>(unread_.end - unread_.start));
    buffer_.resize(kept + more);
    if (pread(file_, buffer_.data() + kept, more, unread_.start) != static_cast<ssize_t>(more))
      throw_system_error("cannot read back the sorted events");
    unread_.start += static_cast<off_t>(more);
  }

  int file_;
  Run unread_;
  std::size_t read_bytes_;
  std::string buffer_;
  std::size_t position_ = 0;
  Entry entry_{};
};

void Sorter::add(const Key& key, std::string_view head, std::string_view rest) {
  const std::size_t size = head.size() + rest.size();
  if (records_.size() + size + entries_.size() * sizeof(Entry) > budget_bytes_ && !entries_.empty())
    spill();
  // Pages cost nothing until they are used, and growing would need twice the room.
  if (entries_.capacity() == 0) {
    records_.reserve(budget_bytes_);
    entries_.reserve(budget_bytes_ / (sizeof(Entry) + head.size()) + 1);
  }
  entries_.push_back(
      {key, static_cast<std::uint32_t>(records_.size()), static_cast<std::uint32_t>(size)});
  records_.append(head).append(rest);
  ++count_;
}

void Sorter::drain_memory(const Visitor& visit) {
  const auto is_before = [](const Entry& a, const Entry& b) {
    if (a.key.first != b.key.first) return a.key.first < b.key.first;
    return a.key.second != b.key.second ? a.key.second < b.key.second : a.offset < b.offset;
  };
  if (!std::ranges::is_sorted(entries_, is_before)) std::ranges::sort(entries_, is_before);
  constexpr std::size_t kAhead = 8;
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    __builtin_prefetch(records_.data() +
                       entries_[std::min(index + kAhead, entries_.size() - 1)].offset);
    const Entry& entry = entries_[index];
    visit(entry.key, {records_.data() + entry.offset, entry.size});
  }
  entries_.clear();
  records_.clear();
}

void Sorter::spill() {
  const std::string what = "cannot sort the events in " + scratch_folder_.string();
  if (!file_) {
    std::string name = scratch_folder_ / ".prof-XXXXXX";
    file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
    if (!file_) throw_system_error(what);
    unlink(name.c_str());
  }
  const off_t start = runs_.empty() ? 0 : runs_.back().end;
  Run& run = runs_.emplace_back(Run{start, start});
  std::string buffer;
  const auto flush = [&] {
    if (!write_all(file_.get(), buffer)) throw_system_error(what);
    run.end += std::ssize(buffer);
    buffer.clear();
  };
  drain_memory([&](const Key& key, std::string_view record) {
    const Entry entry{key, 0, static_cast<std::uint32_t>(record.size())};
    buffer.append(reinterpret_cast<const char*>(&entry), sizeof entry).append(record);
    if (buffer.size() >= kWriteBytes) flush();
  });
  flush();
}

void Sorter::merge(const Visitor& visit) {
  const std::size_t read_bytes =
      std::clamp(budget_bytes_ / 4 / runs_.size(), kSmallestReadBytes, kWriteBytes / 4);
  std::vector<RunReader> readers;
  readers.reserve(runs_.size());
  using Head = std::pair<Key, std::size_t>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (const Run& run : runs_) {
    if (readers.emplace_back(file_.get(), run, read_bytes).next())
      heads.emplace(readers.back().key(), readers.size() - 1);
  }
  while (!heads.empty()) {
    const std::size_t index = heads.top().second;
    heads.pop();
    RunReader& reader = readers[index];
    bool has_more = false;
    do {
      visit(reader.key(), reader.record());
      has_more = reader.next();
    } while (has_more && (heads.empty() || Head(reader.key(), index) < heads.top()));
    if (has_more) heads.emplace(reader.key(), index);
  }
}

void Sorter::drain(const Visitor& visit) {
  runs_.empty() ? drain_memory(visit) : spill();
  entries_.shrink_to_fit();
  records_.shrink_to_fit();
  if (!runs_.empty()) merge(visit);
  runs_.clear();
  file_ = {};
  count_ = 0;
}

}  // namespace prof::import
