#pragma once

#include <filesystem>
#include <optional>

#include "collector/base/output_file.hpp"

namespace prof::store {

// Writes the tables of a trace with nothing in it.
void create_empty_trace(const OutputFile& file);

// An empty trace for a recording that is about to start. Unless keep() is called, things go back
// to how they were: a recording that never starts leaves no file, and replaces none.
class NewTrace {
 public:
  // With `pick_name`, `path` is a stem: the trace is STEM.profdb, or STEM.2.profdb and so on. The
  // search goes on from `number`.
  NewTrace(const std::filesystem::path& path, bool pick_name, bool replace, int number = 2);
  ~NewTrace() { give_up_name(); }
  NewTrace(const NewTrace&) = delete;
  NewTrace& operator=(const NewTrace&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void keep();

 private:
  void give_up_name() const;

  std::filesystem::path path_;
  bool has_claimed_name_ = false;
  std::optional<OutputFile> file_;
};

}  // namespace prof::store
