// What PYTORCH_CUDA_ALLOC_CONF says of blocks and segments, and the counters that keep it in a
// trace.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace prof::memstats::torch {

constexpr std::uint64_t kMiB = 1 << 20;

struct Settings {
  bool has_expandable_segments = false;
  std::uint64_t max_split_bytes = UINT64_MAX;
  std::uint64_t max_unsplit_rest_bytes = 20 * kMiB;  // max_non_split_rounding_mb
  std::uint64_t large_segment_bytes = 20 * kMiB;
  std::array<std::uint64_t, 16> divisions{};  // for sizes below 2 MiB, below 4 MiB, and so on

  bool operator==(const Settings&) const = default;
};

// Calls visit(counter's name, field, the field's default) for each setting.
template <class SomeSettings, class Visit>
void for_each_setting(SomeSettings& settings, Visit visit) {
  constexpr Settings kDefault;
  visit("torch.expandable_segments", settings.has_expandable_segments,
        kDefault.has_expandable_segments);
  visit("torch.max_split_bytes", settings.max_split_bytes, kDefault.max_split_bytes);
  visit("torch.max_non_split_rounding_bytes", settings.max_unsplit_rest_bytes,
        kDefault.max_unsplit_rest_bytes);
  visit("torch.large_segment_bytes", settings.large_segment_bytes, kDefault.large_segment_bytes);
  for (std::size_t index = 0; index < settings.divisions.size(); ++index) {
    visit("torch.roundup_power2_divisions." + std::to_string(1U << index),
          settings.divisions[index], kDefault.divisions[index]);
  }
}

// Calls sample(name, value) for those that differ from PyTorch's defaults.
template <class Sample>
void sample_settings(const Settings& settings, Sample sample) {
  for_each_setting(settings, [&](const std::string& name, auto value, auto by_default) {
    if (value != by_default) sample(name, static_cast<double>(value));
  });
}

// It is sampled just before each failure.
inline std::string device_free_counter(std::string_view place) {
  return "torch (" + std::string(place) + ").device_free_bytes";
}

}  // namespace prof::memstats::torch
