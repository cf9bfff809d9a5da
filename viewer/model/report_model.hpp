// A table, or a tree with columns, that sorts and copies as CSV.
#pragma once

#include <prof/kind.hpp>

#include <QAbstractItemModel>

#include <optional>
#include <variant>
#include <vector>

namespace prof::viewer {

struct Report {
  // How a number is shown. CSV always has it plain.
  enum class Format : std::uint8_t { Text, Plain, Count, Duration, Share, Size, Growth };
  using Value = std::variant<std::monostate, std::int64_t, double, std::string>;

  struct Column {
    QString title;
    Format format = Format::Plain;
    QString csv_title{};  // where it differs, to give the unit
  };
  struct Row {
    std::vector<Value> values;
    std::optional<std::size_t> parent{};  // an earlier row
    Kind kind{};                          // of the name in the first column, if it has one
  };

  std::vector<Column> columns;
  std::vector<Row> rows;
};

class ReportModel : public QAbstractItemModel {
 public:
  // A share from 0 to 1 in a column of those, for a bar.
  static constexpr int kShareRole = Qt::UserRole;

  void set_report(Report report);
  [[nodiscard]] const Report& report() const { return report_; }
  [[nodiscard]] bool is_tree() const { return is_tree_; }
  // Its place in the report, whatever the order.
  [[nodiscard]] static std::size_t row_of(const QModelIndex& index) { return index.internalId(); }
  [[nodiscard]] QModelIndex index_of(std::size_t row, int column = 0) const;

  // In the order shown, with the titles first. With no `only`, all rows.
  [[nodiscard]] QString to_csv(const QModelIndexList& only = {}) const;

  [[nodiscard]] QModelIndex index(int row, int column, const QModelIndex& parent) const override;
  [[nodiscard]] QModelIndex parent(const QModelIndex& child) const override;
  [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
  [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
  [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
  [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation,
                                    int role) const override;
  void sort(int column, Qt::SortOrder order) override;

 private:
  [[nodiscard]] const std::vector<std::size_t>& children_of(const QModelIndex& parent) const;
  void number_rows();

  Report report_;
  bool is_tree_ = false;
  std::vector<std::vector<std::size_t>> children_{1};  // of each row, and last of the root
  std::vector<int> places_;                            // of each row among its siblings
};

}  // namespace prof::viewer
