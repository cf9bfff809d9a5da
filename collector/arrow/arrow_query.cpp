#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <prof/arrow.hpp>

#include <algorithm>
#include <cerrno>

#include "collector/arrow/column.hpp"
#include "collector/arrow/ownership.hpp"
#include "collector/base/text.hpp"
#include "collector/sql/kept_rows.hpp"

namespace prof {

struct ArrowQuery::Plan {
  Trace trace;
  std::string sql;
  Progress progress;
  std::vector<std::string> names{};
  std::vector<arrow::Type> types{};
  std::optional<sql::KeptRows> result{};
};

namespace {

using Plan = ArrowQuery::Plan;

constexpr std::size_t kKeptBytes = 16 << 20;
constexpr std::size_t kBatchBytes = 4 << 20;
// A batch of slow rows ends early, since a consumer can cancel only between two.
constexpr int kBatchProgressCalls = 32;

std::vector<std::optional<arrow::Type>> declared_types(const Query& query, const std::string& sql) {
  // SQLite gives a compound the declared types of just one of its parts.
  const bool may_be_compound = absl::AsciiStrToLower(sql).contains("union");
  std::vector<std::optional<arrow::Type>> types(query.columns().size());
  for (std::size_t column = 0; column < types.size() && !may_be_compound; ++column)
    types[column] = arrow::declared_type(query.declared_type(column));
  return types;
}

// Returns the rows too, if they are few.
std::optional<sql::KeptRows> survey(Query& query, std::vector<arrow::TypeSurvey>& columns) {
  std::optional<sql::KeptRows> rows(std::in_place);
  while (query.next()) {
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const Query::Value value = query.value(column);
      columns[column].add(value);
      if (rows) rows->add(value);
    }
    if (rows && rows->bytes() > kKeptBytes) rows.reset();
  }
  return rows;
}

class Stream {
 public:
  explicit Stream(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  // After a failure it fails for good, since a later batch would hide the gap.
  template <auto kMethod, class Out>
  static int call(ArrowArrayStream* stream, Out* out) noexcept {
    Stream& self = of(stream);
    try {
      if (!self.failure_) (self.*kMethod)(*out);
    } catch (...) {
      self.failure_ = std::current_exception();
    }
    return self.failure_ ? EIO : 0;
  }

  static const char* last_error(ArrowArrayStream* stream) noexcept try {
    if (of(stream).failure_) std::rethrow_exception(of(stream).failure_);
    return nullptr;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "the query was cancelled";
  }

  void write_schema(ArrowSchema& schema) const {
    auto fields = std::make_unique<arrow::Children<ArrowSchema>>(plan_->names.size());
    for (std::size_t column = 0; column < plan_->names.size(); ++column) {
      auto name = std::make_unique<std::string>(to_utf8(plan_->names[column]));
      (*fields)[column] = {.format = arrow::format_of(plan_->types[column]),
                           .name = name->c_str(),
                           .flags = ARROW_FLAG_NULLABLE};
      arrow::own((*fields)[column], std::move(name));
    }
    schema = {.format = "+s", .name = ""};
    adopt(schema, std::move(fields));
  }

  void write_batch(ArrowArray& batch) {
    std::vector<arrow::ColumnBuilder> columns(plan_->types.begin(), plan_->types.end());
    std::size_t rows = 0;
    progress_calls_ = 0;
    for (std::size_t bytes = 0;
         bytes < kBatchBytes && progress_calls_ < kBatchProgressCalls && next();) {
      bytes = ++rows * columns.size() * sizeof(std::int64_t);
      for (std::size_t column = 0; column < columns.size(); ++column) {
        if (!columns[column].add(value(column))) throw_changed(column);
        bytes += columns[column].text_bytes();
      }
    }
    batch = {};
    if (rows == 0) return;
    auto arrays = std::make_unique<arrow::Children<ArrowArray>>(columns.size());
    for (std::size_t column = 0; column < columns.size(); ++column)
      std::move(columns[column]).move_to((*arrays)[column]);
    static constinit const void* no_nulls = nullptr;
    batch = {.length = static_cast<std::int64_t>(rows), .n_buffers = 1, .buffers = &no_nulls};
    adopt(batch, std::move(arrays));
  }

 private:
  static Stream& of(ArrowArrayStream* stream) {
    return *static_cast<Stream*>(stream->private_data);
  }

  bool next() {
    if (const auto& kept = plan_->result) {
      row_ = std::span(kept->values()).subspan(values_read_);
      if (!row_.empty()) values_read_ += plan_->types.size();
      return !row_.empty();
    }
    if (!query_) {
      query_ = std::make_unique<Query>(plan_->trace, plan_->sql, [this](auto done, auto total) {
        ++progress_calls_;
        if (plan_->progress) plan_->progress(done, total);
      });
    }
    return query_->next();
  }

  [[nodiscard]] Query::Value value(std::size_t column) const {
    return query_ ? query_->value(column) : row_[column];
  }

  [[noreturn]] void throw_changed(std::size_t column) const {
    throw Error(fmt::format("the column '{}' changed its type between two runs; cast it to one",
                            to_utf8(plan_->names[column])));
  }

  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<Query> query_;
  std::span<const Query::Value> row_;  // of a kept result, and those after it
  std::size_t values_read_ = 0;
  int progress_calls_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

ArrowQuery::ArrowQuery(const Trace& trace, std::string sql, Progress progress) {
  Plan plan{.trace = trace, .sql = std::move(sql), .progress = std::move(progress)};
  Query query(trace, plan.sql, plan.progress);
  plan.names = query.distinct_columns();
  const std::vector<std::optional<arrow::Type>> declared = declared_types(query, plan.sql);
  std::vector<arrow::TypeSurvey> found(declared.size());
  if (!std::ranges::all_of(declared, &std::optional<arrow::Type>::has_value))
    plan.result = survey(query, found);
  for (std::size_t column = 0; column < declared.size(); ++column)
    plan.types.push_back(std::max(found[column].type(), declared[column].value_or(arrow::Type{})));
  plan_ = std::make_shared<const Plan>(std::move(plan));
}

void ArrowQuery::open(ArrowArrayStream& stream) const {
  stream = {.get_schema = Stream::call<&Stream::write_schema>,
            .get_next = Stream::call<&Stream::write_batch>,
            .get_last_error = Stream::last_error};
  arrow::own(stream, std::make_unique<Stream>(plan_));
}

}  // namespace prof
