// Shared ownership within one thread. The atomic counts of std::shared_ptr would be a third of the
// time of a walk.
#pragma once

#include <cstddef>
#include <utility>

namespace prof::detail {

class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

 private:
  template <class>
  friend class Ref;

  mutable std::size_t owners_ = 0;
};

// `Object` is a Counted that was made with new. It need be complete only where it is used.
// NOLINTBEGIN(clang-analyzer-cplusplus.NewDelete*): the analyser does not follow counts.
template <class Object>
class Ref {
 public:
  Ref() = default;
  explicit Ref(Object* object) : Ref(object, 0) {}
  Ref(const Ref& other) : Ref(other.counted_, 0) {}
  Ref(Ref&& other) noexcept : counted_(std::exchange(other.counted_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(counted_, other.counted_);
    return *this;
  }
  ~Ref() {
    if (counted_ != nullptr && --counted_->owners_ == 0) delete counted_;
  }

  explicit operator bool() const { return counted_ != nullptr; }
  bool operator==(const Ref&) const = default;
  Object* operator->() const { return static_cast<Object*>(counted_); }
  Object& operator*() const { return *operator->(); }

 private:
  Ref(Counted* counted, int /*tag*/) : counted_(counted) {
    if (counted_ != nullptr) ++counted_->owners_;
  }

  Counted* counted_ = nullptr;
};
// NOLINTEND(clang-analyzer-cplusplus.NewDelete*)

}  // namespace prof::detail
