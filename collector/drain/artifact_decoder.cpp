#include "collector/drain/artifact_decoder.hpp"

#include <ranges>

#include "collector/store/artifacts.hpp"
#include "collector/symbols/demangle.hpp"
#include "tracer/wire/artifact_message.hpp"

namespace prof::drain {

void ArtifactDecoder::add_part(std::uint64_t offset, std::string_view part) {
  if (offset != message_.size()) message_.clear();
  if (offset == message_.size() && offset + part.size() <= wire::kMaxMessageBytes) message_ += part;
}

bool ArtifactDecoder::finish(tree::TraceBuilder& builder, ProcessId process, std::int64_t time,
                             std::uint64_t size) {
  std::string bytes;
  bytes.swap(message_);
  if (bytes.size() != size) return true;
  const std::optional<wire::ArtifactMessage> message = wire::ArtifactMessage::decode(bytes);
  if (!message) return false;
  const auto& numbers = message->numbers;
  KernelGroupInfo group{.process = process,
                        .device = std::string(message->device),
                        .name = std::string(message->group),
                        .time_ns = time,
                        .hash = std::string(message->hash),
                        .architecture = std::string(message->architecture),
                        .cache = static_cast<CacheResult>(numbers.cache),
                        .is_handwritten = numbers.is_handwritten != 0,
                        .program = numbers.program};
  const KernelGroupId id = store::put_group(builder.store(), group);
  if (numbers.is_description != 0) {
    for (const auto kernel : std::views::split(message->kernels, '\0')) {
      if (!kernel.empty())
        group.kernels.push_back(symbols::demangled({kernel.begin(), kernel.end()}));
    }
    store::describe_group(builder.store(), id, group);
    return true;
  }
  store::put_artifact(
      builder.store(),
      {.group = id,
       .kind = static_cast<ArtifactKind>(numbers.kind),
       .stage = std::string(message->stage),
       .form = static_cast<ArtifactForm>(numbers.form),
       .failure =
           numbers.has_failed != 0 ? std::optional<std::string>(message->failure) : std::nullopt,
       .command = std::string(message->command)},
      message->data);
  return true;
}

}  // namespace prof::drain
