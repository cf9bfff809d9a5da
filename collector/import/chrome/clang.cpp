// clang's -ftime-trace ends with a span for each total, all from time 0.
#include "collector/import/chrome/dialect.hpp"

namespace prof::import::chrome {
namespace {

class Clang : public Dialect {
 public:
  using Dialect::Dialect;

  bool read(const Event& event, Reading& reading) override {
    if (!event.name.starts_with("Total ") || event.find("avg ms") == nullptr) return false;
    reading.kind = Kind::Summary;
    reading.copy_args(event);
    return true;
  }
};

}  // namespace

std::unique_ptr<Dialect> clang_dialect(Context& context) {
  return std::make_unique<Clang>(context);
}

}  // namespace prof::import::chrome
