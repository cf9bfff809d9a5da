#pragma once

#include <QFileDialog>

#include "viewer/model/document.hpp"

namespace prof::viewer {

// Starts beside the open trace, if there is one, and calls use(path) with the user's choice.
template <class Use>
void choose_trace(QWidget* parent, const QString& title, const DocumentPtr& open, Use use) {
  auto* dialog = new QFileDialog(
      parent, title, open ? QFile::decodeName(open->path.parent_path().c_str()) : "",
      "Traces (*.profdb *.json *.sqlite *.pickle *.pkl *.gz);;All files (*)");
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setFileMode(QFileDialog::ExistingFile);
  QObject::connect(dialog, &QFileDialog::fileSelected, parent,
                   [use](const QString& file) { use(QFile::encodeName(file).toStdString()); });
  dialog->open();
}

}  // namespace prof::viewer
