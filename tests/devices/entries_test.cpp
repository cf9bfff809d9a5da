// The device entries of the plug-ins that can run here.
#include <gmock/gmock.h>

#include <filesystem>

#include "collector/devices/probe.hpp"
#include "tracer/devices/plugin.hpp"

namespace prof::devices {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Entries : public testing::TestWithParam<const char*> {};

TEST_P(Entries, ListDevicesAndRecordEvents) {
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib" / GetParam();
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "this build has no " << GetParam();
  const Plugin plugin = Plugin::load(path);
  plugin.call(&prof_plugin::setup, "set up");
  std::uint32_t count = 0;
  plugin.call(&prof_plugin::count_devices, "count", &count);
  ASSERT_GE(count, 1U);
  std::vector<std::uint32_t> devices(count, 99);
  plugin.call(&prof_plugin::list_devices, "list", devices.data(), count);
  plugin.call(&prof_plugin::set_device, "set", devices.back());
  EXPECT_THAT([&] { plugin.call(&prof_plugin::set_device, "set", 99U); },
              ThrowsMessage<PluginError>(HasSubstr(plugin.type() + " could not set: ")));
  EXPECT_STRNE(plugin.describe(devices.front()).name, "");
  EXPECT_EQ(plugin.measure(devices.front()).busy_percent, -1);
  std::uint32_t current = 99;
  plugin.call(&prof_plugin::get_device, "get", &current);
  EXPECT_EQ(current, devices.back());

  if (plugin.type() == "opencl") return;  // It has no default stream.
  std::array<void*, 2> events{};
  for (void*& event : events) {
    plugin.call(&prof_plugin::create_event, "create", &event);
    plugin.call(&prof_plugin::record_event, "record", event, nullptr);
    plugin.call(&prof_plugin::wait_for_event, "wait", event);
  }
  std::int64_t ns = 0;
  EXPECT_FALSE(plugin.call(&prof_plugin::elapsed_ns, "time", events[0], events[1], &ns));
  for (void* event : events) plugin.call(&prof_plugin::destroy_event, "destroy", event);
}

INSTANTIATE_TEST_SUITE_P(Plugins, Entries,
                         testing::Values("libprof-opencl.so", "libprof-sample-disk.so"),
                         [](const auto& parameter) {
                           return parameter.index == 0 ? "opencl" : "sample";
                         });

TEST(DeviceNames, AreMalformedUnknownAmbiguousOrFound) {
  const auto device = [](const char* type, std::uint32_t ordinal, bool is_gpu) {
    return FoundDevice{
        {.type = type, .ordinal = ordinal, .is_current = ordinal == 1, .is_gpu = is_gpu}};
  };
  const std::vector<Probed> plugins{
      {.devices = {device("cuda", 0, true), device("cuda", 1, true)}},
      {.devices = {device("opencl", 0, false), device("opencl", 1, true)}}};
  for (const auto& [name, label] : {std::pair("cuda:0", "cuda:0"),
                                    {"OpenCL:0", "opencl:0"},
                                    {"gpu:1", "cuda:1"},
                                    {"cuda", "cuda:1"}}) {
    EXPECT_EQ(resolve(plugins, name).label(), label);
  }
  for (const auto& [name, word] : {std::pair("gpu:", "malformed"),
                                   {":0", "malformed"},
                                   {"gpu:-1", "malformed"},
                                   {"gpu:0:0", "malformed"},
                                   {"gpu:2", "unknown"},
                                   {"tpu:0", "unknown"},
                                   {"gpu:0", "ambiguous"}}) {
    const std::string given = name;
    EXPECT_THAT([&] { resolve(plugins, given); },
                ThrowsMessage<std::runtime_error>(HasSubstr(word)))
        << name;
  }
}

}  // namespace
}  // namespace prof::devices
