#pragma once

#include <prof/trace.hpp>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "viewer/model/outline.hpp"
#include "viewer/model/sheet.hpp"

namespace prof::viewer {

// Something that went wrong at one time.
struct Mark {
  enum class Type : std::uint8_t { Loss, Failure };

  Type type{};
  std::int64_t time_ns = 0;
  QString text;
  AllocatorId allocator{};  // of a failure

  [[nodiscard]] Link link() const {
    return type == Type::Failure ? Link(FailureLink{allocator, time_ns}) : TimeLink{time_ns};
  }
};

// An open trace as of one commit, with what the UI thread may know without asking a worker.
struct Document {
  static constexpr std::size_t kWorkers = 4;

  // The first is for the timeline's tiles, and then there is one for each worker.
  std::vector<Trace> traces;
  std::filesystem::path path;
  std::string identity;  // tells one recording from the next of the same name
  TimeRange extent;
  bool is_complete = false;
  bool has_spans = false;
  bool has_samples = false;
  bool is_about_memory = false;  // a request failed, or there is little else in it
  std::vector<std::string> caveats;
  Outline outline;
  std::vector<Mark> marks;  // in order of time

  struct Allocator {
    AllocatorInfo info;
    QString title;
  };
  // Those that failed come first, and then the largest.
  std::vector<Allocator> allocators;

  [[nodiscard]] const Allocator* find(AllocatorId id) const;
  // As in "worker 1 (4711)". Empty if it has nothing to draw.
  [[nodiscard]] QString title_of(TrackId track) const;
};
using DocumentPtr = std::shared_ptr<const Document>;

DocumentPtr read_document(const std::filesystem::path& path, const Progress& progress = {});

}  // namespace prof::viewer
