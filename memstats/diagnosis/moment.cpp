#include "memstats/diagnosis/moment.hpp"

namespace prof::memstats {

Moment moment_at(store::MemoryReader& log, std::int64_t position) {
  store::LiveMemory live = log.live_at(position);
  std::vector<Segment> segments;
  for (const auto& [address, row] : live.segments().by_address())
    segments.push_back({address, row.bytes, store::read_label(log.store(), row.label), row.stream});
  if (!segments.empty() && segments.back().address == store::kNoAddress) segments.pop_back();
  std::vector<store::MemoryRow> blocks = live.take_blocks();
  std::vector<UsedBlock> used;
  used.reserve(blocks.size());
  for (const store::MemoryRow& block : blocks) {
    used.push_back({block.address, block.bytes, static_cast<std::uint32_t>(used.size()),
                    block.mobility() == PROF_MOVABLE});
  }
  return {.blocks = std::move(blocks), .map = {std::move(segments), std::move(used)}};
}

store::MemoryRow event_before(store::MemoryReader& log, std::int64_t position) {
  return position > 0 ? log.rows(position - 1, position).front() : store::MemoryRow{};
}

std::vector<std::pair<store::SiteId, store::SiteTotal>> holders(const store::SiteTotals& sites) {
  std::vector<std::pair<store::SiteId, store::SiteTotal>> found;
  for (const auto& site : sites.by_site()) {
    if (site.second.live_blocks != 0) found.emplace_back(site);
  }
  std::ranges::sort(
      found, {}, [](const auto& site) { return std::pair(~site.second.live_bytes, site.first); });
  return found;
}

std::vector<std::pair<store::SiteId, store::SiteTotal>> holders_at_peak(store::MemoryReader& log,
                                                                        std::int64_t position,
                                                                        std::int64_t last) {
  // A block is often tagged just after it is made.
  while (position < last && log.rows(position, last).front().op >= store::MemoryOp::Disown)
    ++position;
  return holders(log.sites_at(position));
}

bool is_listed_before(const SiteUse& a, const SiteUse& b) {
  return std::tie(b.bytes, a.site.path, a.site.tag, a.site.stack) <
         std::tie(a.bytes, b.site.path, b.site.tag, b.site.stack);
}

Site without_numbers(Site site) {
  for (std::string& scope : site.path) scope = store::without_numbers(scope);
  return site;
}

Site SiteNames::site(store::SiteId site) {
  return store::describe_site(
      site, [this](store::SiteId id) { return node(id); },
      [this](store::FrameId id) { return reader_.frame(id); },
      [this](store::LabelId label) { return store::read_label(reader_, label); });
}

}  // namespace prof::memstats
