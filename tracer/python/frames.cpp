#include "tracer/python/frames.hpp"

#include <utility>

namespace prof::python {
namespace {

constexpr std::size_t kNone = FrameLayout::kNone;
constexpr int kFirstVersion = 10;
// From each release's headers, for 64 bits.
constexpr std::array<FrameLayout, 6> kLayouts{{
    {24, kNone, 24, 32, 96, kNone, kNone, 112, 104},
    {56, 8, 48, 32, 56, 69, 184, 128, 112},
    {56, 0, 8, 0, 56, 70, 192, 128, 112},
    {72, kNone, 8, 0, 56, 70, 200, 128, 112},
    {72, kNone, 8, 0, 56, 74, 208, 128, 112},
    {72, kNone, 8, 0, 56, 74, 208, 128, 112},
}};
constexpr char kFirstOwnerWithoutCode = 3;
constexpr std::size_t kDeallocOffset = 48;  // tp_dealloc

}  // namespace

constinit Frames frames;

bool Frames::start(int minor_version) {
  const auto index = static_cast<std::size_t>(minor_version - kFirstVersion);
  if (free_code_ != nullptr || index >= kLayouts.size()) return is_on_;
  layout_ = kLayouts[index];
  is_on_ = true;
  is_on_ = agrees_with_python();
  if (!is_on_) return false;
  // Only 3.12 and later have an interface for this.
  auto* slot =
      reinterpret_cast<destructor*>(reinterpret_cast<char*>(&PyCode_Type) + kDeallocOffset);
  free_code_ = std::exchange(*slot, &free_code);
  return true;
}

void Frames::free_code(PyObject* code) {
  frames.deaths_[hash_of(code) >> (64 - kBucketBits)].fetch_add(1, std::memory_order_relaxed);
  frames.free_code_(code);
}

bool Frames::agrees_with_python() const {
  PyFrameObject* const theirs = PyEval_GetFrame();
  const Frame ours = innermost();
  if (theirs == nullptr || ours == nullptr) return false;
  const Owned code(reinterpret_cast<PyObject*>(PyFrame_GetCode(theirs)));
  const Owned file(PyObject_GetAttrString(code.get(), "co_filename"));
  return code_of(ours) == code.get() && field<PyObject*>(code.get(), layout_.file) == file.get() &&
         is_shown(ours) && line_of(ours).number == PyFrame_GetLineNumber(theirs);
}

bool Frames::is_shown(Frame frame) const {
  if (layout_.owner != kNone && field<char>(frame, layout_.owner) >= kFirstOwnerWithoutCode)
    return false;
  // The frame that checks what __init__ returns has that for its file too.
  auto* code = static_cast<PyObject*>(code_of(frame));
  return code != nullptr && Py_TYPE(code) == &PyCode_Type &&
         field<PyObject*>(code, layout_.name) != field<PyObject*>(code, layout_.file);
}

Line Frames::line_of(Frame frame) const {
  const auto* code = static_cast<const char*>(code_of(frame));
  return line_at(code,
                 layout_.bytecode == kNone
                     ? 2 * field<int>(frame, layout_.instruction)
                     : static_cast<int>(field<const char*>(frame, layout_.instruction) - code -
                                        static_cast<std::ptrdiff_t>(layout_.bytecode)));
}

Line Frames::first_line_of(const void* code) const { return line_at(code, -1); }

Line Frames::line_at(const void* code, int byte_offset) const {
  auto* object = static_cast<PyCodeObject*>(const_cast<void*>(code));
  const int number = PyCode_Addr2Line(object, byte_offset);
  return {.function = text_of(field<PyObject*>(code, layout_.name)),
          .file = text_of(field<PyObject*>(code, layout_.file)),
          .number = number > 0 ? number : PyCode_Addr2Line(object, -1)};
}

}  // namespace prof::python
