#pragma once

#include <prof/artifacts.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace prof {

enum class ArtifactKind : std::uint8_t {
  Ir = PROF_ARTIFACT_IR,
  Source = PROF_ARTIFACT_SOURCE,
  Ptx = PROF_ARTIFACT_PTX,
  Binary = PROF_ARTIFACT_BINARY,
  Instructions = PROF_ARTIFACT_INSTRUCTIONS,
};

enum class ArtifactForm : std::uint8_t {
  Text = PROF_FORM_TEXT,
  Serialized = PROF_FORM_SERIALIZED,
  Dot = PROF_FORM_DOT,
};

// Of the compiler's own cache.
enum class CacheResult : std::uint8_t {
  Unknown = PROF_CACHE_UNKNOWN,
  Hit = PROF_CACHE_HIT,
  Miss = PROF_CACHE_MISS,
};

// The names in reports and SQL.
inline std::string_view to_string(ArtifactKind kind) {
  const char* name = prof_artifact_kind_name(static_cast<unsigned>(kind));
  return name != nullptr ? name : "unknown";
}
inline std::string_view to_string(ArtifactForm form) {
  return std::array{"text", "serialized", "dot"}.at(static_cast<std::size_t>(form));
}
inline std::string_view to_string(CacheResult cache) {
  return std::array{"unknown", "hit", "miss"}.at(static_cast<std::size_t>(cache));
}

}  // namespace prof
