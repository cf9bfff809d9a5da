#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <prof/arrow.hpp>

#include <cerrno>

#include "collector/arrow/ownership.hpp"
#include "collector/sql/kept_rows.hpp"
#include "python/native/bindings.hpp"
#include "python/native/shared_trace.hpp"

namespace prof::python {
namespace {

nb::object to_object(const Query::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return nb::int_(*integer);
  if (const auto* real = std::get_if<double>(&value)) return nb::float_(*real);
  if (const auto* text = std::get_if<std::string_view>(&value)) return to_str(*text);
  if (const auto* blob = std::get_if<std::span<const std::byte>>(&value))
    return nb::bytes(blob->data(), blob->size());
  return nb::none();
}

// One run of a query, as Python's values.
class Rows {
 public:
  Rows(const SharedTrace& shared, const std::string& sql) : shared_(shared) {
    query_ = shared.guard(shared.without_gil([&] {
      auto query = std::make_shared<Query>(shared.trace, sql, interruptible());
      columns_ = query->distinct_columns();
      return query;
    }));
  }

  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }

  nb::list fetch() {
    constexpr std::size_t kBytes = 256 << 10;
    sql::KeptRows kept;
    shared_.without_gil([&] {
      while (kept.bytes() < kBytes && query_->next()) {
        for (std::size_t column = 0; column < columns_.size(); ++column)
          kept.add(query_->value(column));
      }
    });
    nb::list rows;
    for (auto value = kept.values().begin(); value != kept.values().end();) {
      const nb::object row = nb::steal(PyTuple_New(std::ssize(columns_)));
      if (!row.is_valid()) throw nb::python_error();
      for (Py_ssize_t column = 0; column < std::ssize(columns_); ++column)
        PyTuple_SET_ITEM(row.ptr(), column, to_object(*value++).release().ptr());
      rows.append(row);
    }
    return rows;
  }

 private:
  SharedTrace shared_;
  std::vector<std::string> columns_;
  std::shared_ptr<Query> query_;
};

struct Stream : ArrowArrayStream {
  Stream() : ArrowArrayStream{} {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    if (release != nullptr) release(this);
  }
};

// The collector's stream, for consumers that call from any thread, with or without the GIL.
class SharedStream {
 public:
  SharedStream(const SharedTrace& shared, const ArrowQuery& query)
      : shared_(shared), inner_(shared.guard(std::make_shared<Stream>())) {
    query.open(*inner_);
  }

  static void give_to(ArrowArrayStream& stream, std::unique_ptr<SharedStream> owned) {
    stream.get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) {
      return of(self).inner_->get_schema(of(self).inner_.get(), schema);
    };
    stream.get_next = [](ArrowArrayStream* self, ArrowArray* batch) {
      const int status = of(self).next(batch);
      if (status != 0) raise_interruption_later();
      return status;
    };
    stream.get_last_error = [](ArrowArrayStream* self) { return of(self).last_error(); };
    arrow::own(stream, std::move(owned));
  }

 private:
  static SharedStream& of(ArrowArrayStream* stream) {
    return *static_cast<SharedStream*>(stream->private_data);
  }

  int next(ArrowArray* batch) try {
    return shared_.without_gil([&] { return inner_->get_next(inner_.get(), batch); });
  } catch (const std::exception& error) {
    failure_ = error.what();
    return EIO;
  }

  [[nodiscard]] const char* last_error() const {
    return failure_.empty() ? inner_->get_last_error(inner_.get()) : failure_.c_str();
  }

  SharedTrace shared_;
  std::shared_ptr<Stream> inner_;
  std::string failure_;
};

class Table {
 public:
  Table(const SharedTrace& shared, const std::string& sql)
      : shared_(shared),
        query_(shared.without_gil([&] { return ArrowQuery(shared.trace, sql, interruptible()); })) {
  }

  [[nodiscard]] nb::object stream() const {
    auto stream = std::make_unique<Stream>();
    SharedStream::give_to(*stream, std::make_unique<SharedStream>(shared_, query_));
    return nb::capsule(stream.release(), "arrow_array_stream",
                       [](void* held) noexcept { delete static_cast<Stream*>(held); });
  }

 private:
  SharedTrace shared_;
  ArrowQuery query_;
};

}  // namespace

void bind_query(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Rows>(module, "Rows")
      .def(nb::init<const SharedTrace&, const std::string&>(), "trace"_a, "sql"_a)
      .def_prop_ro("columns", &Rows::columns)
      .def("fetch", &Rows::fetch,
           nb::sig("def fetch(self) -> list[tuple[int | float | str | bytes | None, ...]]"),
           "The next few rows, and none at the end.");
  nb::class_<Table>(module, "ArrowQuery")
      .def(nb::init<const SharedTrace&, const std::string&>(), "trace"_a, "sql"_a)
      .def("stream", &Table::stream);
}

}  // namespace prof::python
