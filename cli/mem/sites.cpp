// `prof mem peak`, `leaks` and `sites`.
#include <fmt/format.h>

#include <cmath>

#include "cli/mem/common.hpp"
#include "cli/mem/look_alikes.hpp"
#include "collector/base/frame_owner.hpp"

namespace prof::cli::mem {
namespace {

constexpr std::size_t kSitesShown = 20;
// A heap can have a million, each with its stack.
constexpr std::size_t kSitesInJson = 1000;

std::size_t sites_shown(const Context& context) {
  return rows_to_show(context.arguments.top, context.json, kSitesShown);
}

// A JSON array of sites, largest first, and no more than --top. Each is kept as text, since a heap
// can have a million frames in its sites, and as objects they would take ten times the memory.
class SiteList {
 public:
  void add(const AllocatorInfo& allocator, const SiteUse& use, const Json& more = Json::object()) {
    Json json = identify(allocator);
    json.update(mem::to_json(use));
    json.update(more);
    sites_.emplace_back(use.bytes, dump(json));
  }

  void print(const Context& context, std::string_view key) {
    std::ranges::stable_sort(sites_, std::greater(), [](const auto& site) { return site.first; });
    sites_.resize(std::min(sites_.size(), sites_shown(context)));
    context.out << fmt::format(R"("{}":[)", key);
    const char* separator = "\n";
    for (const auto& [bytes, text] : sites_) context.out << std::exchange(separator, ",\n") << text;
    context.out << "],\n";
  }

 private:
  std::vector<std::pair<std::uint64_t, std::string>> sites_;
};

// A table whose rows end with their sites. Many native stacks end in one function, so theirs need
// their callers beside them. Many Python stacks pass through one line, so theirs need its callee.
class SiteTable {
 public:
  explicit SiteTable(std::vector<TextTable::Column> columns) : columns_(std::move(columns)) {}

  // `site` must last until print().
  void add(std::vector<std::string> cells, const Site& site, std::string_view remark = {}) {
    cells.push_back(site.label().append(remark));
    const Frame* const library = library_frame(site);
    cells.push_back(library != nullptr ? library->label() : site.callers());
    has_libraries_ |= library != nullptr;
    rows_.push_back(std::move(cells));
    sites_.push_back(&site);
  }

  void print(Output& out) {
    const std::vector<std::string> differences = tell_apart(sites_);
    const auto has_no_callers = [](const auto& cells) { return cells.back().empty(); };
    columns_.push_back({"Made in", Style::Text});
    columns_.push_back({has_libraries_ ? "Via" : "Called from", Style::Text, 1,
                        std::ranges::all_of(rows_, has_no_callers)});
    columns_.push_back(
        {"Differs in", Style::Text, 2, std::ranges::all_of(differences, &std::string::empty)});
    TextTable table(out, std::move(columns_));
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      rows_[row].push_back(differences[row]);
      table.add(std::move(rows_[row]));
    }
    table.finish();
  }

 private:
  std::vector<TextTable::Column> columns_;
  std::vector<std::vector<std::string>> rows_;
  std::vector<const Site*> sites_;
  bool has_libraries_ = false;
};

// One standard deviation at most, since large blocks are exact.
std::uint64_t sampling_error(const AllocatorInfo& allocator, std::uint64_t bytes) {
  return static_cast<std::uint64_t>(std::sqrt(static_cast<double>(allocator.sample_bytes)) *
                                    std::sqrt(std::min(static_cast<double>(bytes), 0x1p62)));
}

Json to_json(const SiteActivity& activity, const AllocatorInfo& allocator) {
  return {{"allocations", activity.allocations},
          {"bytes", activity.bytes},
          {"temporary", allocator.sample_bytes == 0 ? Json(activity.temporary) : Json()}};
}

void write_sites_json(const Context& context) {
  const std::size_t top = rows_to_show(context.arguments.top, false, kSitesInJson);
  Json json{{"sites", Json::array()}, {"allocators", Json::array()}};
  for (const AllocatorInfo& allocator : context.allocators) {
    const MemoryActivity report =
        memory_activity(context.trace, allocator.id, context.arguments.activity, top);
    Json& totals = json["allocators"].emplace_back(identify(allocator, "name"));
    totals.update(to_json(report.all, allocator));
    totals["sites"] = report.site_count;
    for (const SiteActivity& one : report.sites) {
      Json& site = json["sites"].emplace_back(identify(allocator));
      site.update(to_json(one, allocator));
      site.update(mem::to_json(one.site));
    }
  }
  print_json(context.out, json);
}

bool is_leak(const Leak& leak) {
  return leak.holding == Holding::Growing || leak.holding == Holding::Unfreed;
}

void write_leaks_json(const Context& context) {
  SiteList leaked;
  SiteList steady;
  Json allocators = Json::array();
  for (const AllocatorInfo& allocator : context.allocators) {
    const MemoryLeaks report = memory_leaks(context.trace, allocator.id, sites_shown(context));
    allocators.emplace_back(identify(allocator, "name"))["steps"] = report.steps;
    for (const Leak& leak : report.sites) {
      const bool is_growing = leak.holding == Holding::Growing;
      (is_leak(leak) ? leaked : steady)
          .add(allocator, leak,
               {{"state", to_string(leak.holding)},
                {"bytes_per_step", leak.bytes_per_step ? Json(*leak.bytes_per_step) : Json()},
                {"bytes_per_second", is_growing ? Json(leak.bytes_per_second) : Json()},
                {"freed_at_end", leak.is_freed_at_end}});
    }
  }
  context.out << "{";
  leaked.print(context, "sites");
  steady.print(context, "steady");
  context.out << R"("allocators":)" << dump(allocators) << "}\n";
}

void print_holding(const Context& context, const std::vector<Leak>& all, Holding holding,
                   std::string_view title) {
  std::vector<const Leak*> sites;
  std::uint64_t bytes = 0;
  for (const Leak& leak : all) {
    if (leak.holding != holding) continue;
    sites.push_back(&leak);
    bytes += leak.bytes;
  }
  if (sites.empty()) return;
  const std::size_t top = sites_shown(context);
  context.out << fmt::format("\n{}: {}\n", title, format_size(bytes));
  SiteTable table(
      {{"Bytes"}, {"Blocks"}, {"Growth", Style::Number, 0, holding != Holding::Growing}});
  for (const Leak* leak : std::span(sites).first(std::min(top, sites.size()))) {
    table.add({format_size(leak->bytes), count_text(leak->count),
               leak->bytes_per_step ? rate_text(*leak->bytes_per_step) + " a step"
                                    : rate_text(leak->bytes_per_second) + " a second"},
              leak->site, leak->is_freed_at_end ? " (freed at the end)" : "");
  }
  table.print(context.out);
  print_remainder(context.out, top, sites.size(), "sites", "--top 0 shows all");
}

}  // namespace

void peak(const Context& context) {
  const Titles titles(context.trace);
  Sections sections(context.out);
  SiteList sites;
  Json peaks = Json::array();
  for (const AllocatorInfo& allocator : to_report(context)) {
    const MemoryPeak report = memory_peak(context.trace, allocator.id, sites_shown(context));
    const std::uint64_t error = sampling_error(allocator, report.allocated_bytes);
    if (context.json) {
      Json& json = peaks.emplace_back(identify(allocator));
      json.update({{"time_ns", report.time_ns},
                   {"allocated_bytes", report.allocated_bytes},
                   {"reserved_bytes", report.reserved_bytes},
                   {"span", id_json(report.span)}});
      if (allocator.sample_bytes != 0) json["error_bytes"] = error;
      json.update(mem::to_json(report.reached_in));
      for (const SiteUse& use : report.sites) sites.add(allocator, use);
      continue;
    }
    sections.begin(
        fmt::format("{}: the peak was {}, at {}{}", titles.of(allocator),
                    format_size(report.allocated_bytes), format_duration(report.time_ns),
                    report.reached_in.is_located() ? ", in " + report.reached_in.label() : ""));
    if (error != 0) {
      print_paragraph(
          context.out,
          fmt::format("It is the highest of many estimates, each off by about {}, so it "
                      "errs upwards by up to three times that. A quarter of the "
                      "--heap-sample size halves the error.",
                      format_size(error)));
    }
    if (report.sites.empty()) continue;
    const std::size_t top = sites_shown(context);
    context.out << "\n";
    SiteTable table({{"Bytes"}, {"Share"}, {"Blocks"}});
    for (const SiteUse& use : std::span(report.sites).first(std::min(top, report.sites.size()))) {
      table.add({format_size(use.bytes), share_text(use.bytes, report.allocated_bytes),
                 count_text(use.count)},
                use.site);
    }
    table.print(context.out);
    print_remainder(context.out, top, report.sites.size(), "sites", "--top 0 shows all");
  }
  if (!context.json) return;
  context.out << "{";
  sites.print(context, "sites");
  context.out << R"("peaks":)" << dump(peaks) << "}\n";
}

void sites(const Context& context) {
  if (context.json) return write_sites_json(context);
  const Titles titles(context.trace);
  Sections sections(context.out);
  const std::size_t top = sites_shown(context);
  for (const AllocatorInfo& allocator : to_report(context)) {
    const MemoryActivity report =
        memory_activity(context.trace, allocator.id, context.arguments.activity, top);
    // A sample does not say what came between a block and its free.
    const bool is_sampled = allocator.sample_bytes != 0;
    sections.begin(fmt::format(
        "{}: {} allocations, of {} in all{}", titles.of(allocator),
        count_text(report.all.allocations), format_size(report.all.bytes),
        is_sampled ? "" : fmt::format("; {} were temporary", count_text(report.all.temporary))));
    if (report.sites.empty()) continue;
    context.out << "\n";
    SiteTable table({{"Allocations"}, {"Temporary", Style::Number, 0, is_sampled}, {"Bytes"}});
    for (const SiteActivity& one : report.sites)
      table.add({count_text(one.allocations), count_text(one.temporary), format_size(one.bytes)},
                one.site);
    table.print(context.out);
    print_remainder(context.out, top, report.site_count, "sites", "--top 0 shows all");
  }
}

void leaks(const Context& context) {
  if (context.json) return write_leaks_json(context);
  const Titles titles(context.trace);
  Sections sections(context.out);
  for (const AllocatorInfo& allocator : to_report(context)) {
    const MemoryLeaks report = memory_leaks(context.trace, allocator.id, sites_shown(context));
    const auto growing = std::ranges::count(report.sites, Holding::Growing, &Leak::holding);
    const std::string finding = report.sites.empty()
                                    ? "everything was freed, and nothing kept growing"
                                : growing == 0 ? "nothing kept growing"
                                               : count_of(growing, "site") + " kept growing";
    sections.begin(fmt::format("{}: {}{}", titles.of(allocator), finding,
                               report.steps > 0 ? " over " + count_of(report.steps, "step") : ""));
    print_holding(context, report.sites, Holding::Growing, "Growing");
    print_holding(context, report.sites, Holding::Unfreed, "Never freed");
    print_holding(context, report.sites, Holding::Steady, "Steady, held from the early steps on");
    print_holding(context, report.sites, Holding::InUse, "In use by the step that was cut short");
    if (!report.tells_steady_state && !report.sites.empty()) {
      context.out << "\n";
      print_paragraph(context.out,
                      "Telling steady state, such as weights, from a leak takes three steps or "
                      "more, as prof::step() or a training loop marks them.");
    }
  }
}

}  // namespace prof::cli::mem
