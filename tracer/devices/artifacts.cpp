// The functions of <prof/artifacts.h>.
#include "tracer/devices/artifacts.hpp"

#include <atomic>
#include <cstdlib>

#include "tracer/devices/keepsakes.hpp"
#include "tracer/devices/source_log.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/wire/artifact_message.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::devices {
namespace {

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

std::string_view chosen_kinds() { return text_of(std::getenv(wire::kArtifactsVariable)); }

// A bit for each kind.
std::atomic<unsigned>& switches() {
  static std::atomic<unsigned> bits = [] {
    if (chosen_kinds().empty() || chosen_kinds() == "all") return ~0U;
    const std::string listed = ',' + std::string(chosen_kinds()) + ',';
    unsigned found = 0;
    for (unsigned kind = 0; const char* name = prof_artifact_kind_name(kind); ++kind) {
      if (listed.contains(',' + std::string(name) + ',')) found |= 1U << kind;
    }
    return found;
  }();
  return bits;
}

unsigned bit_of(prof_artifact_kind kind) {
  return prof_artifact_kind_name(kind) != nullptr ? 1U << kind : 0;
}

// Running out of memory costs the artifact, never the program.
template <class Action>
void quietly(Action action) noexcept {
  const recorder::Guest guest;
  try {
    action();
  } catch (const std::exception&) {
    constexpr std::string_view kText = "there was no memory to keep a kernel artifact";
    prof_detail_device_record(wire::Type::Warning, nullptr, kText.data(), kText.size());
  }
}

void keep(const wire::ArtifactMessage& message) {
  const wire::ArtifactMessage description{
      .numbers = {.is_description = 1}, .device = message.device, .group = message.group};
  const wire::ArtifactMessage key{.numbers = {.is_description = message.numbers.is_description,
                                              .kind = message.numbers.kind,
                                              .form = message.numbers.form},
                                  .device = message.device,
                                  .group = message.group,
                                  .stage = message.stage};
  std::string bytes = message.data.size() <= wire::kMaxArtifactBytes ? message.encode() : "";
  if (!bytes.empty() && bytes.size() <= wire::kMaxMessageBytes)
    return keep_message(key.encode(), std::move(bytes), description.encode());
  keep_warning("an artifact of the kernel group " + std::string(message.group.substr(0, 100)) +
               " was left out, since it has over 64 MiB");
}

}  // namespace

bool wants_from_plugin(prof_artifact_kind kind, std::size_t size) {
  constexpr std::size_t kLargest = 1 << 20;
  constexpr std::size_t kMostInAll = 32 << 20;
  static std::atomic<std::size_t> taken;
  static const bool was_asked_for = !chosen_kinds().empty();
  if (prof_wants_artifacts(kind) == 0) return false;
  if (was_asked_for || kind == PROF_ARTIFACT_SOURCE) return true;
  return size <= kLargest && (taken += size) <= kMostInAll;
}

}  // namespace prof::devices

using namespace prof::devices;

void prof_describe_kernel_group(const prof_kernel_group* group) {
  quietly([=] {
    std::string kernels;
    for (std::size_t index = 0; index < group->kernel_count; ++index)
      kernels.append(text_of(group->kernels[index])) += '\0';
    keep({.numbers = {.is_description = 1,
                      .cache = group->cache <= PROF_CACHE_MISS ? group->cache : PROF_CACHE_UNKNOWN,
                      .is_handwritten = group->is_handwritten != 0 ? 1U : 0U,
                      .program = group->program},
          .device = text_of(group->device),
          .group = text_of(group->name),
          .hash = text_of(group->hash),
          .architecture = text_of(group->architecture),
          .kernels = kernels});
  });
}

void prof_attach_artifact(const char* device, const char* group, const prof_artifact* artifact) {
  if (bit_of(artifact->kind) == 0 || artifact->form > PROF_FORM_DOT) return;
  const bool has_failed = artifact->failure != nullptr;
  const prof::wire::ArtifactMessage message{
      .numbers = {.kind = artifact->kind,
                  .form = artifact->kind == PROF_ARTIFACT_BINARY ? PROF_FORM_SERIALIZED
                                                                 : artifact->form,
                  .has_failed = has_failed ? 1U : 0U},
      .device = text_of(device),
      .group = text_of(group),
      .stage = text_of(artifact->stage),
      .failure = text_of(artifact->failure),
      .command = text_of(artifact->command),
      .data = {static_cast<const char*>(artifact->data),
               artifact->data != nullptr ? artifact->size : 0}};
  quietly([&] {
    if (artifact->kind == PROF_ARTIFACT_SOURCE && !has_failed)
      log_source(message.device, message.group, message.data);
    if (has_failed || prof_wants_artifacts(artifact->kind) != 0) keep(message);
  });
}

int prof_wants_artifacts(prof_artifact_kind kind) {
  return (switches() & bit_of(kind)) != 0 ? 1 : 0;
}

void prof_switch_artifacts(prof_artifact_kind kind, int on) {
  on != 0 ? switches() |= bit_of(kind) : switches() &= ~bit_of(kind);
}

int prof_log_sources_to(const char* path) {
  bool is_open = false;
  quietly([&] { is_open = open_source_log(std::string(text_of(path))); });
  return is_open ? 1 : 0;
}
