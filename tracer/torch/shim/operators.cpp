// Passes PyTorch's RecordFunction events on to prof. It is compiled on first use, as C++17 or 20,
// since these types differ from one build of PyTorch to the next.
#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>

#include <cstdlib>
#include <string>

#include "operators_host.h"

namespace {

using Values = c10::ArrayRef<const c10::IValue>;

// As torch.profiler, which shows nothing of a longer list.
constexpr std::size_t kLongestList = 30;

const prof_torch_operators_host* host = nullptr;

// Null if it has none, or if asking would throw or call back into Python.
const c10::TensorImpl* with_shape(const c10::IValue& value) {
  const c10::TensorImpl* tensor = value.toTensor().unsafeGetTensorImpl();
  return value.toTensor().defined() && !tensor->is_nested() && !tensor->has_symbolic_sizes_strides()
             ? tensor
             : nullptr;
}

bool has_tensors(const c10::IValue& value) {
  if (!value.isList() || value.toListRef().empty()) return false;
  const c10::IValue& first = value.toListRef().front();
  return first.isTensor() || has_tensors(first);
}

// Covers all that the description depends on.
class Hash {
 public:
  void add(const c10::IValue& value) {
    if (value.isTensor()) return add_tensor(value);
    if (!value.isList()) return mix(value.isScalar() ? 1 : 2);
    const auto items = value.toListRef();
    mix(items.size() << 8 | (!items.empty() && items.front().isScalar() ? 3 : 4));
    if (!has_tensors(value)) return;
    for (const c10::IValue& item : items) add(item);
  }
  [[nodiscard]] std::uint64_t value() const { return hash_; }

 private:
  void add_tensor(const c10::IValue& value) {
    const c10::TensorImpl* tensor = with_shape(value);
    const c10::IntArrayRef sizes = tensor != nullptr ? tensor->sizes_default() : c10::IntArrayRef();
    caffe2::TypeMeta type = value.toTensor().dtype();  // In 2.5, toScalarType() is not const.
    mix(sizes.size() << 16 |
        (type.isScalarType() ? static_cast<unsigned>(type.toScalarType()) + 1 : 0) << 8 | 5);
    for (const std::int64_t size : sizes) mix(static_cast<std::uint64_t>(size));
  }
  void mix(std::uint64_t word) {
    hash_ = (hash_ ^ word) * 0x9e3779b97f4a7c15;
    hash_ ^= hash_ >> 32;
  }

  std::uint64_t hash_ = 0;
};

// In torch.profiler's words, so that a recording and an import read alike.
std::string type_of(const c10::IValue& value) {
  if (value.isTensor())
    return value.toTensor().defined() ? std::string(value.toTensor().dtype().name()) : "";
  if (!value.isList()) return value.isScalar() ? "Scalar" : "";
  if (value.isTensorList()) return "TensorList";
  const auto items = value.toListRef();
  return items.empty() || (items.size() <= kLongestList && items.front().isScalar()) ? "ScalarList"
                                                                                     : "";
}

void append_shape(std::string& out, const c10::IValue& value) {
  out += '[';
  if (const c10::TensorImpl* tensor = value.isTensor() ? with_shape(value) : nullptr) {
    for (const std::int64_t size : tensor->sizes_default()) (out += std::to_string(size)) += ',';
  } else if (value.isTensorList() && value.toListRef().size() <= kLongestList) {
    for (const c10::IValue& item : value.toListRef()) {
      append_shape(out, item);
      out += ',';
    }
  }
  if (out.back() == ',') out.pop_back();
  out += ']';
}

std::uint64_t bytes_of(const c10::IValue& value) {
  std::uint64_t bytes = 0;
  if (const c10::TensorImpl* tensor = value.isTensor() ? with_shape(value) : nullptr) {
    bytes = tensor->dtype().itemsize();
    for (const std::int64_t size : tensor->sizes_default())
      bytes *= static_cast<std::uint64_t>(size);
  } else if (has_tensors(value)) {
    for (const c10::IValue& item : value.toListRef()) bytes += bytes_of(item);
  }
  return bytes;
}

struct Span : at::ObserverContext, prof_torch_span {
  Span() : prof_torch_span{} {}
};

struct Described {
  const at::RecordFunction& record;
  std::string& members;
};

prof_torch_inputs describe(const void* context) noexcept {
  const auto& [record, members] = *static_cast<const Described*>(context);
  try {
    std::string types;
    std::uint64_t bytes = 0;
    for (const c10::IValue& value : record.inputs()) {
      append_shape(members += types.empty() ? R"("shapes":[)" : ",", value);
      types += (types.empty() ? R"(],"dtypes":[")" : R"(,")") + type_of(value) + '"';
      bytes += bytes_of(value);
    }
    if (!types.empty()) members += types + ']';
    return {members.c_str(), bytes};
  } catch (const std::exception&) {
    return {"", 0};
  }
}

std::unique_ptr<at::ObserverContext> on_begin(const at::RecordFunction& record) {
  Hash hash;
  for (const c10::IValue& value : record.inputs()) hash.add(value);
  prof_torch_role role = PROF_TORCH_OPERATOR;
  if (record.scope() == at::RecordScope::BACKWARD_FUNCTION) role = PROF_TORCH_BACKWARD;
  if (record.scope() == at::RecordScope::USER_SCOPE) role = PROF_TORCH_LABEL;
  std::string members;
  const Described described{record, members};
  const prof_torch_call call{record.name(),
                             role,
                             record.isAsync() ? 1 : 0,
                             record.seqNr(),
                             record.forwardThreadId(),
                             hash.value(),
                             &described,
                             describe};
  auto span = std::make_unique<Span>();
  host->begin(&call, span.get());
  return span;
}

void on_end(const at::RecordFunction& /*record*/, at::ObserverContext* context) {
  if (auto* span = static_cast<Span*>(context))
    host->end(span,
              span->sequence >= 0 ? static_cast<std::int64_t>(at::sequence_number::peek()) : 0,
              at::RecordFunction::currentThreadId);
}

}  // namespace

void prof_torch_observe(const prof_torch_operators_host* given) {
  static at::CallbackHandle handle = 0;
  if (handle != 0) at::removeCallback(std::exchange(handle, 0));
  if (given == nullptr) return;
  host = given;
  handle = at::addGlobalCallback(at::RecordFunctionCallback(on_begin, on_end).needsInputs(true));
}
