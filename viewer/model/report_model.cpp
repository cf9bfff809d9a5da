#include "viewer/model/report_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "collector/base/units.hpp"
#include "collector/phrases/changes.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

using Format = Report::Format;

std::string plain(const Report::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : "";
}

std::string formatted(const Report::Value& value, Format format) {
  if (value.index() == 0) return format <= Format::Plain ? "NULL" : "";
  if (const auto* text = std::get_if<std::string>(&value)) return text->substr(0, 8000);
  if (format == Format::Count) return format_count(std::get<std::int64_t>(value));
  if (format == Format::Duration) return format_duration(std::get<std::int64_t>(value));
  if (format == Format::Share) return format_percent(std::get<double>(value));
  if (format == Format::Size) {
    const std::int64_t bytes = std::get<std::int64_t>(value);
    return (bytes < 0 ? "-" : "") + format_size(static_cast<std::uint64_t>(std::abs(bytes)));
  }
  if (format == Format::Growth) return phrases::growth_text(std::get<double>(value));
  return plain(value);
}

// A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
QString csv_text(QString text) {
  if (!text.isEmpty() && QStringView(u"=+-@\t\r").contains(text.front())) text.prepend('\'');
  const bool needs_quotes =
      std::ranges::any_of(text, [](QChar one) { return QStringView(u",;\"\t\r\n").contains(one); });
  return needs_quotes ? '"' + text.replace('"', "\"\"") + '"' : text;
}

QString csv_field(const Report::Value& value) {
  const QString text = QString::fromStdString(plain(value));
  return std::holds_alternative<std::string>(value) ? csv_text(text) : text;
}

// As in SQL: nothing, then numbers, then text.
bool is_less(const Report::Value& a, const Report::Value& b) {
  const auto* integer_a = std::get_if<std::int64_t>(&a);
  const auto* integer_b = std::get_if<std::int64_t>(&b);
  if (integer_a != nullptr && std::holds_alternative<double>(b))
    return static_cast<double>(*integer_a) < std::get<double>(b);
  if (integer_b != nullptr && std::holds_alternative<double>(a))
    return std::get<double>(a) < static_cast<double>(*integer_b);
  return a < b;
}

Qt::Alignment alignment_of(Format format) {
  return Qt::AlignVCenter | (format == Format::Text ? Qt::AlignLeft : Qt::AlignRight);
}

}  // namespace

void ReportModel::set_report(Report report) {
  beginResetModel();
  report_ = std::move(report);
  const std::size_t root = report_.rows.size();
  children_.assign(root + 1, {});
  for (std::size_t row = 0; row < root; ++row)
    children_[report_.rows[row].parent.value_or(root)].push_back(row);
  is_tree_ = children_.back().size() != root;
  number_rows();
  endResetModel();
}

void ReportModel::number_rows() {
  places_.resize(report_.rows.size());
  for (const std::vector<std::size_t>& siblings : children_) {
    for (int place = 0; const std::size_t row : siblings) places_[row] = place++;
  }
}

const std::vector<std::size_t>& ReportModel::children_of(const QModelIndex& parent) const {
  return parent.isValid() ? children_[row_of(parent)] : children_.back();
}

QModelIndex ReportModel::index_of(std::size_t row, int column) const {
  return createIndex(places_[row], column, row);
}

QModelIndex ReportModel::index(int row, int column, const QModelIndex& parent) const {
  if (!hasIndex(row, column, parent)) return {};
  return createIndex(row, column, children_of(parent)[static_cast<std::size_t>(row)]);
}

QModelIndex ReportModel::parent(const QModelIndex& child) const {
  const std::optional<std::size_t> above =
      child.isValid() ? report_.rows[row_of(child)].parent : std::nullopt;
  return above ? index_of(*above) : QModelIndex();
}

int ReportModel::rowCount(const QModelIndex& parent) const {
  return parent.column() > 0 ? 0 : static_cast<int>(children_of(parent).size());
}

int ReportModel::columnCount(const QModelIndex& /*parent*/) const {
  return static_cast<int>(report_.columns.size());
}

QVariant ReportModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const auto column = static_cast<std::size_t>(index.column());
  const Report::Value& value = report_.rows[row_of(index)].values[column];
  const Format format = report_.columns[column].format;
  if (role == Qt::DisplayRole) {
    const Kind kind = column == 0 ? report_.rows[row_of(index)].kind : Kind::Scope;
    return shown(label_of(formatted(value, format), kind), 400);
  }
  if (role == Qt::TextAlignmentRole) return static_cast<int>(alignment_of(format));
  if (role == kShareRole && format == Format::Share) return std::get<double>(value);
  if (role == Qt::ToolTipRole && std::holds_alternative<std::string>(value))
    return as_html(shown_lines(std::get<std::string>(value), 2000));
  return {};
}

QVariant ReportModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount({})) return {};
  const Report::Column& column = report_.columns[static_cast<std::size_t>(section)];
  if (role == Qt::TextAlignmentRole) return static_cast<int>(alignment_of(column.format));
  if (role == Qt::InitialSortOrderRole)
    return column.format == Format::Text ? Qt::AscendingOrder : Qt::DescendingOrder;
  return role == Qt::DisplayRole ? column.title : QVariant();
}

void ReportModel::sort(int column, Qt::SortOrder order) {
  if (column < 0 || column >= columnCount({})) return;
  Q_EMIT layoutAboutToBeChanged();
  const auto value_of = [&](std::size_t row) -> const Report::Value& {
    return report_.rows[row].values[static_cast<std::size_t>(column)];
  };
  for (std::vector<std::size_t>& siblings : children_) {
    std::ranges::stable_sort(siblings, [&](std::size_t a, std::size_t b) {
      return order == Qt::AscendingOrder ? is_less(value_of(a), value_of(b))
                                         : is_less(value_of(b), value_of(a));
    });
  }
  number_rows();
  for (const QModelIndex& old : persistentIndexList())
    changePersistentIndex(old, index_of(row_of(old), old.column()));
  Q_EMIT layoutChanged();
}

QString ReportModel::to_csv(const QModelIndexList& only) const {
  std::set<std::size_t> wanted;
  for (const QModelIndex& index : only) wanted.insert(row_of(index));
  QStringList fields;
  if (is_tree_) fields << "depth";
  for (const Report::Column& column : report_.columns)
    fields << csv_text(column.csv_title.isEmpty() ? column.title : column.csv_title);
  QString csv = fields.join(',') + '\n';
  // A loop, since a tree can be deeper than the stack.
  for (std::vector<std::span<const std::size_t>> levels{children_.back()}; !levels.empty();) {
    if (levels.back().empty()) {
      levels.pop_back();
      continue;
    }
    const std::size_t row = levels.back().front();
    levels.back() = levels.back().subspan(1);
    if (wanted.empty() || wanted.contains(row)) {
      fields.clear();
      if (is_tree_) fields << QString::number(levels.size() - 1);
      for (const Report::Value& value : report_.rows[row].values) fields << csv_field(value);
      csv += fields.join(',') + '\n';
    }
    levels.emplace_back(children_[row]);
  }
  return csv;
}

}  // namespace prof::viewer
