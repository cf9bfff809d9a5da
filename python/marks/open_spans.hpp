#pragma once

#include <Python.h>
#include <prof/types.h>

#include <vector>

namespace prof::marks {

// The spans that one scope object has open. It can be entered again by recursion, by other threads
// and by other tasks of an event loop, so an exit is matched by who makes it.
class OpenSpans {
 public:
  void push(prof_token token) {
    if (latest_.thread != nullptr) earlier_.push_back(latest_);
    latest_ = here(token);
  }

  // Both give 0 if none is open.
  [[nodiscard]] prof_token peek() { return find().token; }
  prof_token pop() {
    Entry& entry = find();
    const prof_token token = entry.token;
    if (earlier_.empty()) {
      latest_ = {};
    } else if (&entry == &latest_) {
      latest_ = earlier_.back();
      earlier_.pop_back();
    } else {
      earlier_.erase(earlier_.begin() + (&entry - earlier_.data()));
    }
    return token;
  }

  [[nodiscard]] bool empty() const { return latest_.thread == nullptr; }

 private:
  struct Entry {
    prof_token token = 0;
    const void* thread = nullptr;
    const void* frame = nullptr;
  };

  // PyEval_GetFrame() would build an object, where an address is enough.
  static Entry here(prof_token token) {
    const PyThreadState* thread = PyThreadState_Get();
#if PY_VERSION_HEX >= 0x030D0000
    return {token, thread, thread->current_frame};
#elif PY_VERSION_HEX >= 0x030B0000
    return {token, thread, thread->cframe->current_frame};
#else
    return {token, thread, thread->frame};
#endif
  }

  // The latest of this frame, or else of this thread, or else of all.
  Entry& find() {
    if (earlier_.empty()) return latest_;
    const Entry caller = here(0);
    for (const auto field : {&Entry::frame, &Entry::thread}) {
      if (latest_.*field == caller.*field) return latest_;
      for (std::size_t index = earlier_.size(); index-- > 0;) {
        if (earlier_[index].*field == caller.*field) return earlier_[index];
      }
    }
    return latest_;
  }

  Entry latest_;
  std::vector<Entry> earlier_;
};

}  // namespace prof::marks
