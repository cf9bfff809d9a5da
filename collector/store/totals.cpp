#include "collector/store/totals.hpp"

#include <algorithm>

namespace prof::store {
namespace {

using Field = std::int64_t NameTotal::*;
constexpr std::array<Field, 5> kSums{&NameTotal::calls, &NameTotal::unfinished,
                                     &NameTotal::duration, &NameTotal::recursive,
                                     &NameTotal::in_children};

}  // namespace

NameTotal& NameTotals::find_or_add(NameId name) {
  std::unique_ptr<NameTotal>& total = by_name_[name];
  if (!total) {
    total = std::make_unique<NameTotal>();
    total->name = name;
    bytes_ += sizeof(NameTotal) + 32;
  }
  return *total;
}

void NameTotals::add(std::span<const Row> spans) {
  std::size_t grown = 0;
  for (const Row& row : spans) {
    NameTotal& total = total_of(row.name);
    const std::int64_t duration = row.duration();
    ++total.calls;
    total.duration += duration;
    total.in_children += row.value;
    if (row.flags() != 0) {
      total.recursive += row.has(Row::kRecursive) ? duration : 0;
      total.unfinished += row.has(Row::kUnfinished) ? 1 : 0;
    }
    if (duration < total.shortest) [[unlikely]]
      total.shortest = duration;
    if (duration > total.longest) [[unlikely]]
      total.longest = duration;
    if (row.start < total.first_start) [[unlikely]]
      total.first_start = row.start;
    grown += total.histogram.add(Histogram::bucket_of(duration), 1);
  }
  bytes_ += grown;
}

std::vector<NameTotal> NameTotals::take_first_page() {
  const std::uint32_t page = first_page();
  std::vector<NameTotal> totals;
  auto entry = by_name_.begin();
  for (; entry != by_name_.end() && total_page_of(entry->first) == page; ++entry) {
    recent_[number(entry->first) % recent_.size()] = nullptr;
    totals.push_back(std::move(*entry->second));
  }
  by_name_.erase(by_name_.begin(), entry);
  if (by_name_.empty()) bytes_ = 0;
  return totals;
}

std::string_view NameTotals::encode_page(BlobWriter& writer, std::span<const NameTotal> totals) {
  const auto put = [&](auto field) {
    writer.put_column(totals.size(), [&](std::size_t i) { return totals[i].*field; });
  };
  writer.put_number(totals.size());
  put(&NameTotal::name);
  for (const Field sum : kSums) put(sum);
  put(&NameTotal::shortest);
  put(&NameTotal::longest);
  put(&NameTotal::first_start);

  std::vector<Histogram::Bin> bins;
  writer.put_column(totals.size(), [&](std::size_t i) {
    const Histogram::Bins own = totals[i].histogram.bins();
    bins.insert(bins.end(), own.begin(), own.end());
    return own.size();
  });
  writer.put_column(bins.size(), [&](std::size_t i) {
    return (bins[i].bucket - (i == 0 ? 0 : bins[i - 1].bucket)) & 0xfff;
  });
  writer.put_column(bins.size(), [&](std::size_t i) { return bins[i].count; });
  return writer.finish();
}

void NameTotals::add_page(BlobReader& reader, std::string_view blob) {
  reader.open(blob);
  std::vector<NameTotal*> totals(reader.get_count(kNamesPerTotalPage));
  reader.get_column(totals.size(), [&](std::size_t i, std::uint64_t name) {
    totals[i] = &total_of(static_cast<NameId>(name));
  });
  const auto merge = [&](Field field, auto combine) {
    reader.get_column(totals.size(), [&](std::size_t i, std::uint64_t value) {
      totals[i]->*field = combine(totals[i]->*field, static_cast<std::int64_t>(value));
    });
  };
  for (const Field sum : kSums) merge(sum, std::plus());
  merge(&NameTotal::shortest, std::ranges::min);
  merge(&NameTotal::longest, std::ranges::max);
  merge(&NameTotal::first_start, std::ranges::min);

  std::vector<NameTotal*> owners;
  reader.get_column(totals.size(), [&](std::size_t i, std::uint64_t bins) {
    const NameTotal& total = *totals[i];
    if (bins > Histogram::kBuckets || total.calls <= 0 || total.shortest > total.longest) {
      throw Corrupt("the totals are inconsistent");
    }
    owners.insert(owners.end(), bins, totals[i]);
  });
  std::vector<std::uint32_t> buckets(owners.size());
  std::uint64_t bucket = 0;
  reader.get_column(owners.size(), [&](std::size_t i, std::uint64_t step) {
    bucket = (bucket + step) & 0xfff;
    if (bucket >= Histogram::kBuckets) throw Corrupt("the totals are inconsistent");
    buckets[i] = static_cast<std::uint32_t>(bucket);
  });
  reader.get_column(owners.size(), [&](std::size_t i, std::uint64_t count) {
    bytes_ += owners[i]->histogram.add(buckets[i], count);
  });
}

}  // namespace prof::store
