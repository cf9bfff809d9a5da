#include "collector/merge/inputs.hpp"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <ranges>

#include "collector/base/units.hpp"
#include "collector/merge/clock_fit.hpp"
#include "collector/store/catalog.hpp"
#include "collector/store/sources.hpp"
#include "collector/store/trace_file.hpp"
#include "collector/trace/view.hpp"

namespace prof::merge {
namespace {

using store::ClockMap;

// In 2001. A clock that reads less does not count from 1970.
constexpr std::int64_t kEarliestWallNs = 1'000'000'000'000'000'000;
constexpr std::size_t kMaxOpenFiles = 128;
constexpr std::int64_t kLongestNs = store::kMaxTimeNs / 2;

// Without a launcher's: under srun, torchrun and its helpers have a rank too, and its workers have
// others. A worker with the same as its launcher is known by the command that the others run.
std::set<std::int64_t> ranks_of(const std::vector<Process>& processes) {
  std::map<ProcessId, std::optional<std::int64_t>> ranks;
  for (const Process& process : processes) ranks[process.id] = process.rank;
  std::set<ProcessId> launchers;
  std::set<std::string_view> workers;
  for (const Process& process : processes | std::views::reverse) {
    const bool is_worker = process.rank && process.rank != ranks[process.parent];
    if (is_worker || launchers.contains(process.id)) launchers.insert(process.parent);
    if (is_worker && !launchers.contains(process.id)) workers.insert(process.command);
  }
  std::set<std::int64_t> own;
  for (const Process& process : processes) {
    if (process.rank && !launchers.contains(process.id) && workers.contains(process.command))
      own.insert(*process.rank);
  }
  return own;
}

std::optional<std::int64_t> origin_of(const Input& input) {
  std::optional<std::int64_t> origin = input.number("start_unix_ns");
  if (!origin) {
    // Kineto's times count from a base that it names.
    origin = input.number("origin_ns").transform([&](std::int64_t ns) {
      return ns + input.number("baseTimeNanoseconds").value_or(0);
    });
  }
  return origin > -kLongestNs && origin < 2 * store::kMaxTimeNs ? origin : std::nullopt;
}

// Opening a small trace takes as long as copying it. Tails and names stay in its reader's memory.
bool is_cheap_to_keep(const Trace& trace) {
  constexpr std::uint32_t kMaxNames = 20'000;
  const store::State& state = trace.view().reader().state();
  return state.complete && state.keeps_last == 0 && state.names <= kMaxNames;
}

Input describe(const Trace& trace) {
  const std::filesystem::path& file = trace.path();
  const store::State& state = trace.view().reader().state();
  const sqlite::Database& database = trace.view().reader().database();
  const std::vector<Process> processes = trace.processes();
  Input input{.placement = {.file = file,
                            .ranks = ranks_of(processes),
                            .host = processes.empty() ? "" : processes.front().host},
              .properties = store::read_properties(database),
              .warnings = store::read_warnings(database),
              .extent = trace.extent(),
              .samples = state.samples};
  if (sqlite::Rows pages = database.query("PRAGMA page_count"); pages.next())
    input.bytes = pages.integer(0);
  if (sqlite::Rows size = database.query("PRAGMA page_size"); size.next())
    input.bytes *= size.integer(0);
  if (!state.complete)
    input.warnings.emplace_back("the recording was cut short, or still going on");
  // Reports give only the first process's end as the run's.
  if (!processes.empty() && !store::is_merged(database)) {
    if (const std::optional<std::int64_t> signal = processes.front().signal)
      input.warnings.push_back(fmt::format("ended by signal {}", *signal));
    if (const std::int64_t status = processes.front().exit_code.value_or(0); status != 0)
      input.warnings.push_back(fmt::format("ended with status {}", status));
  }
  if (state.is_trimmed()) {
    input.warnings.push_back(
        fmt::format("the first {} of the run were dropped, to keep its file small",
                    format_duration(state.start_ns)));
  }
  input.origin_ns = origin_of(input);
  // An export has the properties too, but anything may have been done to its times since.
  const std::optional<std::int64_t> uptime = input.number("start_monotonic_ns");
  if (uptime && input.origin_ns && store::starts_as_profdb(store::read_header(file.string(), file)))
    input.boot_unix_ns = *input.origin_ns - *uptime;
  return input;
}

// One of `others` that has the very same clock, or null.
const Input* neighbour_of(const Input& input, std::span<const Input> others) {
  // Each recording reads the two clocks a moment apart.
  constexpr std::int64_t kToleranceNs = 1'000'000;
  for (const Input& other : others) {
    if (input.boot_unix_ns && other.boot_unix_ns && input.placement.host == other.placement.host &&
        std::abs(*input.boot_unix_ns - *other.boot_unix_ns) <= kToleranceNs)
      return &other;
  }
  return nullptr;
}

[[noreturn]] void throw_too_far(const Input& a, const Input& b) {
  throw Error(fmt::format("{} and {} are decades apart, by their clocks", a.placement.file.string(),
                          b.placement.file.string()));
}

// Places each input against those before it, on the first one's clock.
class Placer {
 public:
  Placer(std::span<Input> inputs, const Progress& progress)
      : inputs_(inputs), progress_(progress) {}

  void place_all() {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      if (progress_) progress_(0, 0);
      read_ahead_of(index);
      if (index > 0) place(inputs_[index], inputs_.first(index));
      ranks_.insert_range(inputs_[index].placement.ranks);
    }
    const auto start_of = [](const Input& input) { return input.clock(input.extent.start_ns); };
    const Input& earliest = *std::ranges::min_element(inputs_, {}, start_of);
    const std::int64_t zero = start_of(earliest);
    for (Input& input : inputs_) {
      input.clock.offset_ns -= zero;
      input.placement.start_ns = start_of(input);
      if (input.clock(input.extent.end_ns) >= kLongestNs) throw_too_far(earliest, input);
    }
  }

 private:
  void place(Input& input, std::span<const Input> placed) {
    Placement& placement = input.placement;
    const ClockMap prior = by_own_clock(input, placed);
    input.clock = prior;
    if (const Input* neighbour = neighbour_of(input, placed)) {
      const std::int64_t later_ns = input.number("start_monotonic_ns").value_or(0) -
                                    neighbour->number("start_monotonic_ns").value_or(0);
      input.clock = {neighbour->clock(later_ns), neighbour->clock.drift};
      placement.basis = Basis::SameClock;
      placement.offset_ns = neighbour->placement.offset_ns;
    } else if (const std::optional<ClockFit> fit = by_collectives(input, placed)) {
      input.clock = fit->clock;
      if (placement.basis == Basis::OwnClock)
        placement.offset_ns = prior(input.extent.start_ns) - input.clock(input.extent.start_ns);
      placement.basis = Basis::Collectives;
      placement.matches = fit->matches;
      placement.spread_ns = fit->spread_ns;
    }
    placement.drift_ppm = 1e6 * (1 / (1 + input.clock.rate()) - 1);
  }

  // Against the first whose clock counts from the same point, or else start against start.
  static ClockMap by_own_clock(Input& input, std::span<const Input> placed) {
    for (const Input& other : placed) {
      if (!input.origin_ns || !other.origin_ns || input.has_wall_clock() != other.has_wall_clock())
        continue;
      const std::int64_t later_ns = *input.origin_ns - *other.origin_ns;
      if (std::abs(later_ns) >= kLongestNs) throw_too_far(other, input);
      input.placement.basis = Basis::OwnClock;
      return {other.clock(later_ns)};
    }
    input.placement.basis = Basis::Start;
    return {placed.front().extent.start_ns - input.extent.start_ns};
  }

  // Against the first that has any, and failing that against the one before: in a pipeline, a rank
  // may share collectives only with its neighbours.
  std::optional<ClockFit> by_collectives(const Input& input, std::span<const Input> placed) {
    const std::vector<Collective> ours = samples_.extract(&input).mapped().get();
    // A second trace of a rank is from another time, however much its steps look the same.
    if (!input.placement.ranks.empty() && std::ranges::includes(ranks_, input.placement.ranks))
      return std::nullopt;
    if (ours.empty()) return std::nullopt;
    for (; guide_.all().empty() && tried_as_guide_ < placed.size(); ++tried_as_guide_)
      guide_ = guide_of(placed[tried_as_guide_]);
    if (std::optional<ClockFit> fit = guide_.fit(ours, input.clock)) return fit;
    if (tried_as_guide_ == placed.size()) return std::nullopt;
    return guide_of(placed.back()).fit(ours, input.clock);
  }

  [[nodiscard]] Guide guide_of(const Input& input) const {
    return {read_collectives(input.open(progress_), Amount::All), input.clock};
  }

  // Each has a connection of its own, which nothing else uses until the input has its place.
  void read_ahead_of(std::size_t index) {
    constexpr std::size_t kAhead = 4;
    for (; next_to_read_ < std::min(index + kAhead, inputs_.size()); ++next_to_read_) {
      const Input& input = inputs_[next_to_read_];
      if (neighbour_of(input, inputs_.first(next_to_read_)) != nullptr) continue;
      samples_[&input] = std::async(read_collectives, input.open(progress_), Amount::Sample);
    }
  }

  std::span<Input> inputs_;
  const Progress& progress_;
  std::set<std::int64_t> ranks_;
  std::map<const Input*, std::future<std::vector<Collective>>> samples_;
  std::size_t next_to_read_ = 1;
  Guide guide_{{}, {}};
  std::size_t tried_as_guide_ = 0;
};

}  // namespace

std::optional<std::int64_t> Input::number(const std::string& property) const {
  const auto found = properties.find(property);
  std::int64_t value = 0;
  const bool is_sane = found != properties.end() && absl::SimpleAtoi(found->second, &value) &&
                       value > -store::kMaxTimeNs && value < 2 * store::kMaxTimeNs;
  return is_sane ? std::optional(value) : std::nullopt;
}

bool Input::has_wall_clock() const { return origin_ns >= kEarliestWallNs; }

std::vector<Input> place_inputs(std::span<const std::filesystem::path> files,
                                const Progress& progress) {
  std::vector<Input> inputs;
  for (const std::filesystem::path& file : files) {
    const Trace trace = Trace::open(file, progress);
    // Most of it is read once, so a few pages that stay in the processor's cache serve best.
    trace.view().reader().database().script("PRAGMA cache_size = 64");
    inputs.push_back(describe(trace));
    if (inputs.size() <= kMaxOpenFiles && is_cheap_to_keep(trace)) inputs.back().kept_open = trace;
  }
  std::ranges::stable_sort(inputs, {}, [](const Input& input) {
    const std::set<std::int64_t>& ranks = input.placement.ranks;
    return ranks.empty() ? std::pair(INT64_MAX, std::int64_t{0})
                         : std::pair(*ranks.begin(), input.origin_ns.value_or(0));
  });
  Placer(inputs, progress).place_all();
  return inputs;
}

}  // namespace prof::merge
