#include "tracer/devices/host.hpp"

#include <prof/prof.h>

#include <bit>
#include <cstdio>

#include "tracer/devices/artifacts.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::devices {
namespace {

using wire::Type;

void record(Type type, std::array<std::uint64_t, 4> fields, std::string_view text = {}) {
  prof_detail_device_record(type, fields.data(), text.data(), text.size());
}

bool records_calls() { return prof_detail_is_on(PROF_DETAIL_DEVICES) != 0; }

}  // namespace

Host::Host(std::uint32_t source, std::string type)
    : prof_host{}, source_(source), type_(std::move(type)) {
  size = sizeof(prof_host);
  call_begin = [](const char* name, std::size_t name_size) -> prof_token {
    return records_calls() ? prof_record_scope(name, name_size, PROF_KIND_RUNTIME) : 0;
  };
  call_arg = prof_detail_call_arg;
  call_end = [](prof_token call) { prof_end(call); };
  correlate = [](const prof_host* host, std::uint64_t correlation) {
    if (records_calls())
      record(Type::Launch, {static_cast<const Host*>(host)->source_, correlation});
  };
  submit = [](const prof_host* host, const prof_activity* activity) {
    const std::uint32_t device = activity->work.device;
    const auto& self = *static_cast<const Host*>(host);
    if (device < kMaxDevices && !self.is_in_use(device) &&
        activity->work.kind != PROF_WORK_OVERHEAD) {
      self.in_use_[device] = true;
    }
    prof_detail_activity(source_of(host), activity);
  };
  sync_clock = [](const prof_host* host, std::uint32_t device, std::uint64_t device_ns,
                  std::uint64_t monotonic_ns) {
    const std::array<std::uint64_t, 4> pair{source_of(host), device, device_ns, monotonic_ns};
    record(Type::ClockPair, pair);
    const auto& self = *static_cast<const Host*>(host);
    const std::scoped_lock lock(self.clocks_mutex_);
    self.last_clock_pairs_[device] = pair;
  };
  node_captured = [](const prof_host* host, std::uint64_t node) {
    record(Type::NodeCaptured, {source_of(host), node});
  };
  node_cloned = [](const prof_host* host, std::uint64_t node, std::uint64_t original) {
    record(Type::NodeCloned, {source_of(host), node, original});
  };
  set_recording = prof_record_switch;
  describe_kernel_group = prof_describe_kernel_group;
  attach_artifact = prof_attach_artifact;
  wants_artifact = [](prof_artifact_kind kind, std::size_t bytes) {
    return wants_from_plugin(kind, bytes) ? 1 : 0;
  };
  is_recording = [] { return records_calls() ? 1 : 0; };
  lose = [](prof_device_loss cause, std::uint64_t count) {
    if (count > 0) record(Type::DeviceLoss, {cause, count});
  };
  warn = [](const prof_host* host, const char* text) {
    const std::string_view name = static_cast<const Host*>(host)->type_;
    std::array<char, 1024> line{};
    const int length = std::snprintf(line.data(), line.size(), "%s: %s", name.data(), text);
    record(Type::Warning, {},
           {line.data(), std::min(static_cast<std::size_t>(length), line.size() - 1)});
  };
}

std::uint32_t Host::source_of(const prof_host* host) {
  const auto& self = *static_cast<const Host*>(host);
  const std::uint32_t generation = prof_detail_generation();
  if (self.announced_generation_.load() != generation) {
    record(Type::Source, {self.source_}, self.type_);
    const std::scoped_lock lock(self.clocks_mutex_);
    for (const auto& [device, pair] : self.last_clock_pairs_) record(Type::ClockPair, pair);
    self.announced_generation_ = generation;
  }
  return self.source_;
}

void Host::describe(std::uint32_t device, const prof_device_info& info) const {
  record(Type::DeviceInfo, {source_of(this), device},
         {reinterpret_cast<const char*>(&info), sizeof info});
}

void Host::report(std::uint32_t device, const prof_device_usage& usage) const {
  record(Type::DeviceUsage,
         {source_of(this), device, std::bit_cast<std::uint64_t>(usage.used_bytes),
          std::bit_cast<std::uint64_t>(usage.busy_percent)});
}

}  // namespace prof::devices
