// bench-read FILE: times the C++ reading interface on a trace, and prints the figures as JSON.
#include <prof/trace.hpp>

#include <cmath>
#include <iostream>
#include <random>

#include "tests/benchmarks/timing.hpp"

namespace {

constexpr std::int64_t kPixels = 1920;

// Jumps to random places at random zoom levels, so that little comes from a cache.
std::vector<double> frame_ms(const prof::Trace& trace, prof::TrackId track) {
  const std::vector<prof::Lane> lanes = trace.lanes(track);
  const std::int64_t end = trace.extent().end_ns;
  std::mt19937_64 random(static_cast<std::uint64_t>(end));
  std::uniform_real_distribution<double> log_width(std::log(kPixels), std::log(end));
  std::vector<double> frames(300);
  for (double& frame : frames) {
    const auto width = static_cast<std::int64_t>(std::exp(log_width(random)));
    const std::int64_t start = std::uniform_int_distribution<std::int64_t>(0, end - width)(random);
    frame = bench::ns_per_call(
                1,
                [&](std::int64_t) {
                  for (const prof::Lane& lane : lanes)
                    bench::keep(
                        trace.zoom(lane.id, {start, start + width}, width / kPixels).cells.size());
                }) /
            1e6;
  }
  std::ranges::sort(frames);
  return frames;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const prof::Trace trace = prof::Trace::open(argv[1]);
  const prof::TrackId track = trace.tracks().at(0).id;
  const std::vector<double> frames = frame_ms(trace, track);

  double spans = 0;
  const auto count = [&](const prof::Span&) { ++spans; };
  const prof::Trace start = trace.window({0, 500'000'000});
  const double scan_ns =
      bench::ns_per_call(1, [&](std::int64_t) { start.for_each_span({.track = track}, count); });
  const double walk_ns = bench::ns_per_call(1, [&](std::int64_t) { start.walk(track, count); });
  std::cout << R"({"zoom_median_ms":)" << frames[frames.size() / 2] << R"(,"zoom_worst_ms":)"
            << frames.back() << R"(,"scan_ns":)" << 2 * scan_ns / spans << R"(,"walk_ns":)"
            << 2 * walk_ns / spans << "}\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
