// A kernel group's description, or one of its artifacts, as it travels in MessagePart records.
#pragma once

#include <prof/artifacts.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace prof::wire {

// `prof run --artifacts` sets it to kinds with commas between them, "none" or "all".
constexpr const char* kArtifactsVariable = "PROF_ARTIFACTS";

constexpr std::size_t kMaxArtifactBytes = 64 << 20;
constexpr std::size_t kMaxMessageBytes = kMaxArtifactBytes + (16 << 20);

struct ArtifactMessage {
  struct Numbers {
    std::uint32_t is_description;
    std::uint32_t cache, is_handwritten, program;
    std::uint32_t kind, form, has_failed;
  } numbers{};
  std::string_view device{}, group{};
  std::string_view hash{}, architecture{}, kernels{};  // a NUL follows each kernel
  std::string_view stage{}, failure{}, command{}, data{};

  [[nodiscard]] std::string encode() const {
    std::string bytes(reinterpret_cast<const char*>(&numbers), sizeof numbers);
    for (const auto text : kTexts) {
      const std::uint64_t size = (this->*text).size();
      bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(this->*text);
    }
    return bytes;
  }

  // It views `bytes`. Empty if they make no sense.
  static std::optional<ArtifactMessage> decode(std::string_view bytes) {
    const auto take = [&](auto& value) {
      if (bytes.size() < sizeof value) return false;
      std::memcpy(&value, bytes.data(), sizeof value);
      bytes.remove_prefix(sizeof value);
      return true;
    };
    ArtifactMessage message;
    if (!take(message.numbers) || message.numbers.kind > PROF_ARTIFACT_INSTRUCTIONS ||
        message.numbers.form > PROF_FORM_DOT || message.numbers.cache > PROF_CACHE_MISS)
      return std::nullopt;
    for (const auto text : kTexts) {
      std::uint64_t size = 0;
      if (!take(size) || size > bytes.size()) return std::nullopt;
      message.*text = bytes.substr(0, size);
      bytes.remove_prefix(size);
    }
    return message;
  }

 private:
  using Self = ArtifactMessage;
  static constexpr std::array kTexts{&Self::device,       &Self::group,   &Self::hash,
                                     &Self::architecture, &Self::kernels, &Self::stage,
                                     &Self::failure,      &Self::command, &Self::data};
};

}  // namespace prof::wire
