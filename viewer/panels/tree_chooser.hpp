#pragma once

#include <QComboBox>

#include "viewer/model/document.hpp"
#include "viewer/model/flame.hpp"
#include "viewer/model/reports.hpp"
#include "viewer/model/signal.hpp"

namespace prof::viewer {

// What the tree and the flame graph can show of a trace.
class TreeChooser : public QComboBox {
 public:
  struct Choice {
    TreeOf what{};
    Measure measure{};
    AllocatorId allocator{};

    bool operator==(const Choice&) const = default;
  };

  // A flame graph shows one of the spans' measures at a time, and a table all.
  explicit TreeChooser(bool has_each_measure);

  // The user's choice stays if it can. Until there is one, it is the first that has anything.
  Choice choose_for(const Document& document);

  Signal<> changed;

 private:
  bool has_each_measure_;
  std::vector<Choice> choices_;
  std::optional<Choice> wanted_;
};

}  // namespace prof::viewer
