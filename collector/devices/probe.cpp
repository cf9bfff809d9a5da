#include "collector/devices/probe.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <prof/error.hpp>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <memory>

#include "collector/base/system.hpp"
#include "tracer/devices/plugin.hpp"

namespace prof::devices {
namespace {

constexpr unsigned kPatienceSeconds = 30;

// What the child tells its parent, in memory that they share.
struct Answer {
  struct Device {
    std::uint32_t ordinal;
    prof_device_info info;
    prof_device_usage usage;
  };
  using Text = std::array<char, 1024>;

  bool is_done;
  Text type, problem, trace_problem;
  std::uint32_t current;
  std::uint32_t count;
  std::array<Device, kMaxDevices> devices;
};

template <class Step>
bool attempt(Answer::Text& problem, Step step) {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    std::strncpy(problem.data(), error.what(), problem.size() - 1);
    return false;
  }
}

void ask_for_devices(const Plugin& plugin, Answer& answer) {
  plugin.call(&prof_plugin::setup, "set up");
  const std::vector<std::uint32_t> ordinals = plugin.ordinals();
  answer.current = plugin.current();
  attempt(answer.trace_problem, [&] { plugin.check_tracing(); });
  for (const std::uint32_t ordinal : ordinals) {
    answer.devices[answer.count] = {
        .ordinal = ordinal, .info = plugin.describe(ordinal), .usage = plugin.measure(ordinal)};
    ++answer.count;
  }
  if (plugin.table().teardown != nullptr) plugin.table().teardown();
}

[[noreturn]] void answer_in_child(const std::filesystem::path& path, Depth depth, Answer& answer) {
  alarm(kPatienceSeconds);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // What a plug-in prints is not part of our report.
  attempt(answer.problem, [&] {
    const Plugin plugin = Plugin::load(path);
    plugin.type().copy(answer.type.data(), answer.type.size() - 1);
    if (depth == Depth::Devices) ask_for_devices(plugin, answer);
  });
  answer.is_done = true;
  _exit(0);
}

Probed probe(const std::filesystem::path& path, Depth depth) {
  void* memory =
      mmap(nullptr, sizeof(Answer), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_system_error("cannot examine a plug-in");
  const auto unmap = [](Answer* mapped) { munmap(mapped, sizeof(Answer)); };
  const std::unique_ptr<Answer, decltype(unmap)> answer(static_cast<Answer*>(memory));
  const pid_t child = fork();
  if (child < 0) throw_system_error("cannot examine a plug-in");
  if (child == 0) answer_in_child(path, depth, *answer);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (!answer->is_done) {
    const bool hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    return {.path = path,
            .problem = hung ? fmt::format("it did not answer in {} s", kPatienceSeconds)
                            : "it crashed when it was examined"};
  }
  Probed probed{.path = path,
                .type = answer->type.data(),
                .problem = answer->problem.data(),
                .trace_problem = answer->trace_problem.data()};
  for (const Answer::Device& device : std::span(answer->devices).first(answer->count)) {
    probed.devices.push_back(
        {{probed.type, device.ordinal, device.ordinal == answer->current, device.info.is_gpu != 0},
         device.info,
         device.usage});
  }
  return probed;
}

}  // namespace

std::vector<Probed> probe(std::span<const std::filesystem::path> plugins, Depth depth,
                          std::vector<std::string> taken_types) {
  std::vector<Probed> all;
  for (const std::filesystem::path& path : plugins) {
    Probed& probed = all.emplace_back(probe(path, depth));
    if (probed.type.empty()) continue;
    if (std::ranges::count(taken_types, probed.type) == 0) {
      taken_types.push_back(probed.type);
    } else {
      probed = {.path = path,
                .problem = fmt::format("another plug-in has its device type, {}", probed.type)};
    }
  }
  return all;
}

FoundDevice resolve(std::span<const Probed> plugins, std::string_view name) {
  std::vector<FoundDevice> all;
  for (const Probed& plugin : plugins) std::ranges::copy(plugin.devices, std::back_inserter(all));
  return all[resolve_name(std::vector<NamedDevice>(all.begin(), all.end()), name)];
}

}  // namespace prof::devices
