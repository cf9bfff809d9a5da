#pragma once

#include <QObject>
#include <QPointer>

#include <functional>
#include <vector>

namespace prof::viewer {

// Tells listeners on the UI thread. Unlike Qt's own signals it needs no generated code.
template <class... Values>
class Signal {
 public:
  // `listener` is called for as long as `owner` lives.
  void connect(QObject* owner, std::function<void(Values...)> listener) {
    listeners_.emplace_back(owner, std::move(listener));
  }

  void operator()(Values... values) const {
    for (const auto& [owner, listener] : listeners_) {
      if (owner) listener(values...);
    }
  }

 private:
  std::vector<std::pair<QPointer<QObject>, std::function<void(Values...)>>> listeners_;
};

}  // namespace prof::viewer
