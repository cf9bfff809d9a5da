#include "viewer/panels/tree_chooser.hpp"

#include <QAbstractItemView>

namespace prof::viewer {
namespace {

constexpr std::size_t kMostAllocators = 100;

}  // namespace

TreeChooser::TreeChooser(bool has_each_measure) : has_each_measure_(has_each_measure) {
  setSizeAdjustPolicy(AdjustToContents);
  setMaximumWidth(360);
  connect(this, &QComboBox::activated, this, [this](int index) {
    wanted_ = choices_[static_cast<std::size_t>(index)];
    changed();
  });
}

TreeChooser::Choice TreeChooser::choose_for(const Document& document) {
  if (view()->isVisible()) return choices_[static_cast<std::size_t>(currentIndex())];
  clear();
  choices_.clear();
  const auto add = [this](const QString& title, const Choice& choice) {
    addItem(title);
    choices_.push_back(choice);
    if (choice == wanted_) setCurrentIndex(count() - 1);
  };
  if (document.has_spans || (!document.has_samples && document.allocators.empty())) {
    add(has_each_measure_ ? "Spans: host time" : "Spans", {});
    if (has_each_measure_) {
      add("Spans: device time", {.measure = Measure::DeviceTime});
      add("Spans: bytes allocated", {.measure = Measure::AllocatedBytes});
    }
  }
  if (document.has_samples) add("CPU samples", {.what = TreeOf::Samples});
  for (const Document::Allocator& one :
       std::span(document.allocators)
           .first(std::min(document.allocators.size(), kMostAllocators))) {
    add(one.title + ": at the peak", {TreeOf::Peak, Measure::AllocatedBytes, one.info.id});
    add(one.title + ": left at the end", {TreeOf::Leaked, Measure::AllocatedBytes, one.info.id});
    add(one.title + ": all allocated", {TreeOf::Allocated, Measure::AllocatedBytes, one.info.id});
  }
  return choices_[static_cast<std::size_t>(currentIndex())];
}

}  // namespace prof::viewer
