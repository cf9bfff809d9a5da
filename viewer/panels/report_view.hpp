#pragma once

#include <QPushButton>
#include <QTreeView>

#include "viewer/model/report_model.hpp"
#include "viewer/model/signal.hpp"

namespace prof::viewer {

class ReportView : public QTreeView {
 public:
  // Where the first column has names, it takes the room that the others leave.
  explicit ReportView(bool stretches_first_column);

  // With `keeps_place`, the order, the open rows and the current one stay, going by their names.
  void set_report(Report report, bool keeps_place);
  [[nodiscard]] const ReportModel& report_model() const { return model_; }
  QPushButton* make_copy_button();

  // Each with the row's place in the report.
  Signal<std::size_t> row_chosen;  // by a click, or by Enter
  Signal<std::size_t> row_reached;

 protected:
  void resizeEvent(QResizeEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;

 private:
  [[nodiscard]] std::vector<std::size_t> path_hashes() const;
  void fit_columns();
  void stretch_first_column();

  ReportModel model_;
  bool stretches_first_column_;
};

}  // namespace prof::viewer
