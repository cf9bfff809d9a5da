#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collector/sampling/perf_events.hpp"
#include "collector/symbols/frame_index.hpp"

namespace prof::sampling {

// A file of code as it was when a process mapped it. It is read once a sample is in it.
class Binary {
 public:
  // `version` tells it from an earlier or a later file at that path.
  Binary(std::string path, std::optional<std::string> version)
      : path_(std::move(path)), version_(std::move(version)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  // These two are valid after frames(), and never change then.
  [[nodiscard]] const std::string& build_id() const { return build_id_; }
  [[nodiscard]] bool is_readable() const { return is_readable_; }
  const symbols::FrameIndex& frames();

 private:
  std::string path_;
  std::optional<std::string> version_;
  std::string build_id_;
  bool is_readable_ = false;
  std::optional<symbols::FrameIndex> frames_;
};

// One for each file, however many processes map it.
class Binaries {
 public:
  // Null for code that has no file.
  std::shared_ptr<Binary> find(const Event& event, const event::Code& code);

 private:
  absl::flat_hash_map<std::pair<std::string, std::string>, std::shared_ptr<Binary>> known_;
  std::size_t limit_ = 0;
};

// With no binary, `address` is one of the marks in tracer/wire/stack_calls.hpp.
struct SampledFrame {
  std::shared_ptr<Binary> binary;
  std::uint64_t address;
};

// Where a process has its code.
class AddressSpace {
 public:
  // It takes the place of what was there.
  void map(const event::Code& code, std::shared_ptr<Binary> binary);
  // Innermost first.
  [[nodiscard]] std::vector<SampledFrame> unwind(pid_t pid, const event::Sample& sample) const;

 private:
  struct Mapping {
    std::uint64_t start;
    std::uint64_t offset;
    std::shared_ptr<Binary> binary;
  };

  absl::btree_map<std::uint64_t, Mapping> by_end_;
};

}  // namespace prof::sampling
