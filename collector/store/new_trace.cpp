#include "collector/store/new_trace.hpp"

#include <fmt/format.h>

#include "collector/base/sqlite.hpp"
#include "collector/store/format.hpp"

namespace prof::store {

void create_empty_trace(const OutputFile& file) {
  const sqlite::Database database(sqlite::uri_of(file.temporary_path()), SQLITE_OPEN_READWRITE,
                                  "cannot write " + file.path().string());
  database.script(fmt::format(
      "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = {};"
      "PRAGMA user_version = {}; {} COMMIT",
      kApplicationId, kFormatVersion, kSchema));
}

// The name is claimed at once, so that of two recordings that start together only one gets it.
NewTrace::NewTrace(const std::filesystem::path& path, bool pick_name, bool replace, int number)
    : path_(pick_name ? path.string() + ".profdb" : path.string()),
      has_claimed_name_(claim_name(path_)) {
  for (int count = number; pick_name && !has_claimed_name_ && errno == EEXIST; ++count) {
    path_ = fmt::format("{}.{}.profdb", path.string(), count);
    has_claimed_name_ = claim_name(path_);
  }
  try {
    create_empty_trace(file_.emplace(path_, has_claimed_name_ || replace));
  } catch (...) {
    give_up_name();
    throw;
  }
}

void NewTrace::keep() {
  if (file_) file_->publish();
  file_.reset();
  has_claimed_name_ = false;
}

void NewTrace::give_up_name() const {
  if (has_claimed_name_) unlink(path_.c_str());
}

}  // namespace prof::store
