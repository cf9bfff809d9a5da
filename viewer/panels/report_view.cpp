#include "viewer/panels/report_view.hpp"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QScrollBar>
#include <QStyledItemDelegate>

#include <set>

#include "viewer/paint/theme.hpp"

namespace prof::viewer {
namespace {

class ShareBars : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option,
             const QModelIndex& index) const override {
    QStyledItemDelegate::paint(painter, option, index);
    QRect bar = option.rect.adjusted(8, 2, 0, -2);
    bar.setWidth(
        qRound(bar.width() * std::min(index.data(ReportModel::kShareRole).toDouble(), 1.0)));
    if (bar.width() > 0) painter->fillRect(bar, translucent(theme().accent, 55));
  }

  [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option,
                               const QModelIndex& index) const override {
    return QStyledItemDelegate::sizeHint(option, index) + QSize(8, 4);
  }
};

}  // namespace

ReportView::ReportView(bool stretches_first_column)
    : stretches_first_column_(stretches_first_column) {
  setModel(&model_);
  setItemDelegate(new ShareBars(this));
  setFrameShape(NoFrame);
  setUniformRowHeights(true);
  setAlternatingRowColors(true);
  setAllColumnsShowFocus(true);
  setSelectionMode(ExtendedSelection);
  setIndentation(14);
  header()->setStretchLastSection(!stretches_first_column);
  header()->setResizeContentsPrecision(50);
  header()->setSortIndicator(-1, Qt::DescendingOrder);
  setSortingEnabled(true);
  connect(this, &QTreeView::clicked, this, [this](const QModelIndex& index) {
    if (QApplication::keyboardModifiers() == Qt::NoModifier) row_chosen(ReportModel::row_of(index));
  });
}

QPushButton* ReportView::make_copy_button() {
  auto* button = new QPushButton("Copy as CSV");
  button->setToolTip("All rows. In the table, Ctrl+C copies the selected ones.");
  connect(button, &QPushButton::clicked, this,
          [this] { QApplication::clipboard()->setText(model_.to_csv()); });
  return button;
}

std::vector<std::size_t> ReportView::path_hashes() const {
  std::vector<std::size_t> hashes;
  for (const Report::Row& row : model_.report().rows)
    hashes.push_back(std::hash<Report::Value>()(row.values.front()) +
                     31 * (row.parent ? hashes[*row.parent] : 0));
  return hashes;
}

void ReportView::set_report(Report report, bool keeps_place) {
  const int sorted = header()->sortIndicatorSection();
  const QVariant sorted_title =
      keeps_place ? model_.headerData(sorted, Qt::Horizontal, Qt::DisplayRole) : QVariant();
  const int scrolled = verticalScrollBar()->value();
  std::set<std::size_t> open;
  std::optional<std::size_t> current;
  if (keeps_place) {
    const std::vector<std::size_t> hashes = path_hashes();
    for (std::size_t row = 0; row < hashes.size() && model_.is_tree(); ++row) {
      if (isExpanded(model_.index_of(row))) open.insert(hashes[row]);
    }
    if (currentIndex().isValid()) current = hashes[ReportModel::row_of(currentIndex())];
  }
  model_.set_report(std::move(report));
  setRootIsDecorated(model_.is_tree());
  const std::vector<Report::Column>& columns = model_.report().columns;
  const auto same = std::ranges::find(columns, sorted_title.toString(), &Report::Column::title);
  {
    const QSignalBlocker quiet(header());
    header()->setSortIndicator(sorted_title.isValid() && same != columns.end()
                                   ? static_cast<int>(same - columns.begin())
                                   : -1,
                               header()->sortIndicatorOrder());
  }
  model_.sort(header()->sortIndicatorSection(), header()->sortIndicatorOrder());
  fit_columns();
  if (!keeps_place) return;
  for (std::size_t row = 0; const std::size_t hash : path_hashes()) {
    if (open.contains(hash)) expand(model_.index_of(row));
    if (hash == current) setCurrentIndex(model_.index_of(row));
    ++row;
  }
  doItemsLayout();
  verticalScrollBar()->setValue(scrolled);
}

void ReportView::fit_columns() {
  constexpr int kWidest = 480;
  const int narrowest = fontMetrics().horizontalAdvance("00.0 ms") + 12;
  for (int column = 0; column < model_.columnCount({}); ++column) {
    const int wanted = std::max(sizeHintForColumn(column), header()->sectionSizeHint(column));
    setColumnWidth(column, std::clamp(wanted, narrowest, kWidest));
  }
  stretch_first_column();
}

// In a narrow window the last figures scroll out of sight, rather than the names be cut.
void ReportView::stretch_first_column() {
  if (!stretches_first_column_ || model_.columnCount({}) == 0) return;
  const int others = header()->length() - columnWidth(0);
  setColumnWidth(0, std::max(viewport()->width() - others,
                             std::min(sizeHintForColumn(0), viewport()->width() / 3)));
}

void ReportView::resizeEvent(QResizeEvent* event) {
  QTreeView::resizeEvent(event);
  stretch_first_column();
}

void ReportView::keyPressEvent(QKeyEvent* event) {
  if (event->matches(QKeySequence::Copy)) {
    QApplication::clipboard()->setText(model_.to_csv(selectedIndexes()));
  } else if ((event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) &&
             currentIndex().isValid()) {
    row_chosen(ReportModel::row_of(currentIndex()));
  } else {
    QTreeView::keyPressEvent(event);
  }
}

void ReportView::currentChanged(const QModelIndex& current, const QModelIndex& previous) {
  QTreeView::currentChanged(current, previous);
  if (current.isValid()) row_reached(ReportModel::row_of(current));
}

}  // namespace prof::viewer
