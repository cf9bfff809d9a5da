// Tables over lists that are small enough to read whole.
#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "collector/sql/table.hpp"
#include "collector/trace/view.hpp"

namespace prof::sql {

using Value = Query::Value;

constexpr std::string_view kInteger = "INTEGER";
constexpr std::string_view kText = "TEXT";

template <class Id>
Value id_value(Id id) {
  return id == Id{} ? Value() : Value(static_cast<std::int64_t>(id));
}

inline Value optional_value(std::optional<std::int64_t> number) {
  return number ? Value(*number) : Value();
}

template <class Item>
struct ListColumn {
  Column column;
  Value (*get)(const Item&);
};

// Over a list that is read when it is first needed, and is in order of id if it has one.
template <class Item>
class ListCursor : public Cursor {
 public:
  struct List {
    const Trace& trace;
    std::function<std::vector<Item>(const Trace&)> read;
    std::vector<ListColumn<Item>> columns;
    std::vector<Item> items{};
  };

  explicit ListCursor(std::shared_ptr<List> list) : list_(std::move(list)) {
    if (list_->items.empty()) list_->items = list_->read(list_->trace);
  }

  void start(const Filter& filter) override {
    rest_ = list_->items;
    if constexpr (requires(Item item) { item.id; }) {
      if (filter.id) {
        rest_ = std::ranges::equal_range(
            list_->items, store::number(*filter.id), {},
            [](const Item& item) { return std::uint64_t{store::number(item.id)}; });
      }
    }
  }
  bool next() override {
    if (rest_.empty()) return false;
    item_ = &rest_.front();
    rest_ = rest_.subspan(1);
    return true;
  }
  Value value(std::size_t column) override { return list_->columns[column].get(*item_); }
  [[nodiscard]] std::int64_t row_id() const override { return item_ - list_->items.data(); }

 private:
  std::shared_ptr<List> list_;
  std::span<const Item> rest_;
  const Item* item_ = nullptr;
};

template <class Described>
std::vector<Column> columns_of(const std::vector<Described>& described) {
  std::vector<Column> columns(described.size());
  std::ranges::transform(described, columns.begin(), &Described::column);
  return columns;
}

template <class Item>
Table list_table(std::string_view name, const Trace& trace,
                 std::function<std::vector<Item>(const Trace&)> read,
                 const std::vector<ListColumn<Item>>& columns) {
  using List = typename ListCursor<Item>::List;
  return {.name = name,
          .columns = columns_of(columns),
          .rows = trace.view().reader().state().tracks,
          .open = [list = std::make_shared<List>(List{trace, std::move(read), columns})] {
            return std::make_unique<ListCursor<Item>>(list);
          }};
}

}  // namespace prof::sql
