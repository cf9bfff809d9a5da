#include "tracer/metrics/sampler.hpp"

#include <prof/prof.h>
#include <pthread.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "tracer/metrics/prometheus.hpp"
#include "tracer/wire/clock.hpp"
#include "tracer/wire/device_calls.hpp"
#include "tracer/wire/hash.hpp"
#include "tracer/wire/ticker.hpp"

namespace prof::metrics {
namespace {

constexpr std::chrono::milliseconds kPeriod{20};
// With very many cells the period grows, so that sampling takes no more of a core than this.
constexpr int kRestToWork = 100;
// A value that stays the same is repeated, so that any window of a trace soon has it. The more
// cells there are, the more seldom.
constexpr std::int64_t kRepeatNsPerCell = 1'000'000;
constexpr std::int64_t kShortestRepeatNs = 100'000'000;
constexpr std::int64_t kLongestRepeatNs = 10'000'000'000;
constexpr std::uint64_t kRoundsPerText = 100;  // since those are instants, which crowd a timeline
constexpr std::size_t kMaxWaiting = 100'000;

// Under the Lock.
struct Samples {
  std::vector<Series> numbers;
  std::vector<Series> texts;
  std::uint64_t round = 1;  // each cell is sampled at least once in each
  std::int64_t round_ends_ns = 0;
};

Samples& samples() {
  static auto* const all = new Samples;
  return *all;
}

constinit std::mutex ticker_mutex;
wire::Ticker* ticker = nullptr;
constinit std::atomic<bool> is_lost_to_fork;

std::uint64_t state_of(const prof_cell& cell) {
  if (cell.type() == PROF_METRIC_HISTOGRAM) return cell.histogram(nullptr).count;
  if (cell.type() == PROF_METRIC_TEXT_GAUGE) return XXH3_64bits(cell.text.data(), cell.text.size());
  return static_cast<std::uint64_t>(cell.integer());
}

void take_changes(prof_metric& metric) {
  Samples& all = samples();
  const bool is_text = metric.type == PROF_METRIC_TEXT_GAUGE;
  for (prof_cell& cell : metric.cells) {
    const prof_cell::Sampled now{.round = is_text ? 1 + all.round / kRoundsPerText : all.round,
                                 .bits = state_of(cell)};
    if (now.round == cell.sampled.round && now.bits == cell.sampled.bits) continue;
    cell.sampled = now;
    add_series(metric, cell, is_text ? all.texts : all.numbers);
  }
}

// Always on the ticker's thread, which keeps each track in order.
void sample_all() noexcept try {
  const bool is_recording = prof_detail_is_on(PROF_DETAIL_STEPS) != 0;
  Samples taken;
  {
    const Lock lock;
    Samples& all = samples();
    if (const std::int64_t now = wire::monotonic_ns(); !is_recording || now >= all.round_ends_ns) {
      all.round += is_recording && all.round_ends_ns != 0 ? 1 : kRoundsPerText;
      std::int64_t ns = 0;
      for (const auto& [name, metric] : all_metrics())
        ns += kRepeatNsPerCell * std::ssize(metric->cells);
      all.round_ends_ns = now + std::clamp(ns, kShortestRepeatNs, kLongestRepeatNs);
    }
    for (const auto& [name, metric] : all_metrics()) {
      if (is_recording) take_changes(*metric);
    }
    taken.numbers.swap(all.numbers);
    taken.texts.swap(all.texts);
  }
  for (const Series& one : taken.numbers)
    prof_detail_metric(one.name.data(), one.name.size(), one.real);
  for (const Series& one : taken.texts)
    prof_record_instant(one.name.data(), one.name.size(), nullptr, 0);
} catch (const std::bad_alloc&) {
  return;  // The next round has them all again.
}

std::chrono::nanoseconds tick() {
  const std::int64_t start = wire::read_ns(CLOCK_THREAD_CPUTIME_ID);
  sample_all();
  const std::chrono::nanoseconds work(wire::read_ns(CLOCK_THREAD_CPUTIME_ID) - start);
  return std::max<std::chrono::nanoseconds>(kPeriod, kRestToWork * work);
}

void stop_sampling() {
  const std::scoped_lock lock(ticker_mutex);
  delete std::exchange(ticker, nullptr);
}

void on_moment(wire::Moment moment) {
  stop_sampling();
  if (moment == wire::Moment::Start || prof_detail_run_switches() != 0) start_sampling();
}

[[gnu::constructor]] void on_load() {
  prof_detail_listen(on_moment);
  pthread_atfork(nullptr, nullptr, [] {
    new (&ticker_mutex) std::mutex;
    is_lost_to_fork = std::exchange(ticker, nullptr) != nullptr;
    thread_number = kNoNumber;  // So that its next update comes by here.
  });
}

[[gnu::destructor]] void on_exit() { stop_sampling(); }

}  // namespace

void start_sampling() {
  if (!prof_detail_is_attached()) return;
  const std::scoped_lock starting(ticker_mutex);
  if (ticker != nullptr) return;
  {
    const Lock lock;
    if (all_metrics().empty()) return;
    samples().round_ends_ns = 0;
  }
  try {
    ticker = new wire::Ticker("prof-metrics", {}, tick, sample_all);
  } catch (const std::exception&) {
    constexpr std::string_view kText = "metrics are not recorded: their thread could not start";
    prof_detail_device_record(wire::Type::Warning, nullptr, kText.data(), kText.size());
  }
}

void sample_again_after_fork() {
  if (is_lost_to_fork.load(std::memory_order_relaxed) && is_lost_to_fork.exchange(false))
    start_sampling();
}

void sample_one_last_time(prof_metric& metric) {
  if (samples().numbers.size() + samples().texts.size() < kMaxWaiting &&
      prof_detail_is_on(PROF_DETAIL_STEPS) != 0)
    take_changes(metric);
}

}  // namespace prof::metrics
