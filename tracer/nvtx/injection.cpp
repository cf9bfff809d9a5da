// The library that NVTX loads from NVTX_INJECTION64_PATH. It needs no GPU and no CUDA.
#include <prof/prof.hpp>

#include <exception>
#include <memory>

#include "tracer/nvtx/domains.hpp"
#include "tracer/nvtx/event.hpp"
#include "tracer/nvtx/push_stack.hpp"

namespace prof::nvtx {
namespace {

using Attributes = const nvtxEventAttributes_t*;
using Begin = decltype(&prof_record_scope);

constexpr int kError = -1;

Domain* domain_of(nvtxDomainHandle_t handle) { return reinterpret_cast<Domain*>(handle); }

// NVTX takes a message as narrow text, wide text or attributes.
Text text_of(const char* text) { return text; }
std::string text_of(const wchar_t* text) { return to_utf8(text); }

template <class Char>
prof_token begin(Begin record, const Domain* /*domain*/, const Char* message) {
  const auto name = text_of(message);
  return record(name.data(), name.size(), PROF_KIND_SCOPE);
}

prof_token begin(Begin record, const Domain* domain, Attributes attributes) {
  const Event event(domain, attributes);
  const prof_token token = record(event.name().data(), event.name().size(), PROF_KIND_SCOPE);
  for (const prof_arg& arg : event.args()) prof_record_arg(token, &arg);
  return token;
}

template <class Message>
int push(nvtxDomainHandle_t domain, Message message) {
  // Kept while nothing records too, so that pops match their pushes across a start.
  PushStack::Entry& entry = PushStack::of_this_thread().push(domain_of(domain));
  if (enabled()) entry.token = begin(prof_record_scope, entry.domain, message);
  return entry.level;
}

int pop(nvtxDomainHandle_t domain) {
  PushStack& stack = PushStack::of_this_thread();
  const PushStack::Entry* entry = stack.top(domain_of(domain));
  if (entry == nullptr) {
    prof_record_unmatched_end();
    return kError;
  }
  prof_end(entry->token);
  const int level = entry->level;
  stack.remove(entry);
  return level;
}

template <class Message>
nvtxRangeId_t start(nvtxDomainHandle_t domain, Message message) {
  return enabled() ? begin(prof_record_range, domain_of(domain), message) : 0;
}

void end(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range) { prof_end(range); }

template <class Char>
void mark_text(const Char* message) {
  instant(text_of(message));
}

void mark(nvtxDomainHandle_t domain, Attributes attributes) {
  if (!enabled()) return;
  const Event event(domain_of(domain), attributes);
  prof_record_instant(event.name().data(), event.name().size(), event.args().data(),
                      event.args().size());
}

template <class Char>
void name_thread(std::uint32_t tid, const Char* name) {
  const auto text = text_of(name);
  prof_record_thread_name(tid, text.data(), text.size());
}

template <class Char>
void category(nvtxDomainHandle_t domain, std::uint32_t id, const Char* name) {
  name_category(domain_of(domain), id, text_of(name));
}

template <class Char>
nvtxStringHandle_t registered(nvtxDomainHandle_t /*domain*/, const Char* text) {
  return reinterpret_cast<nvtxStringHandle_t>(
      const_cast<std::string*>(register_string(text_of(text))));
}

template <class Char>
nvtxDomainHandle_t new_domain(const Char* name) {
  return reinterpret_cast<nvtxDomainHandle_t>(create_domain(text_of(name)));
}

// Our own allocations come back here if the program's malloc uses NVTX.
__thread bool is_in_callback __attribute__((tls_model("initial-exec")));

// Running out of memory costs the event, never the program.
template <auto Function>
struct Callback;

template <class Result, class... Args, Result (*Function)(Args...)>
struct Callback<Function> {
  static Result call(Args... args) noexcept {
    if (is_in_callback) return Result();
    is_in_callback = true;
    const auto leave = [](bool* flag) { *flag = false; };
    const std::unique_ptr<bool, decltype(leave)> left(&is_in_callback);
    try {
      return Function(args...);
    } catch (const std::exception&) {
      return Result();
    }
  }
};

template <auto Function>
struct InDefaultDomain;

template <class Result, class... Args, Result (*Function)(nvtxDomainHandle_t, Args...)>
struct InDefaultDomain<Function> {
  static Result call(Args... args) { return Function(nullptr, args...); }
};

class Module {
 public:
  Module(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &size_) == 0) size_ = 0;
  }

  template <auto Function>
  void set(unsigned id) const {
    if (id >= size_ || table_[id] == nullptr) return;
    *table_[id] = reinterpret_cast<NvtxFunctionPointer>(&Callback<Function>::call);
  }
  template <auto Function>
  void set_in_default_domain(unsigned id) const {
    set<&InDefaultDomain<Function>::call>(id);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

void inject(const NvtxExportTableCallbacks& callbacks) {
  const Module core(callbacks, NVTX_CB_MODULE_CORE);
  core.set_in_default_domain<mark>(NVTX_CBID_CORE_MarkEx);
  core.set<mark_text<char>>(NVTX_CBID_CORE_MarkA);
  core.set<mark_text<wchar_t>>(NVTX_CBID_CORE_MarkW);
  core.set_in_default_domain<start<Attributes>>(NVTX_CBID_CORE_RangeStartEx);
  core.set_in_default_domain<start<const char*>>(NVTX_CBID_CORE_RangeStartA);
  core.set_in_default_domain<start<const wchar_t*>>(NVTX_CBID_CORE_RangeStartW);
  core.set_in_default_domain<end>(NVTX_CBID_CORE_RangeEnd);
  core.set_in_default_domain<push<Attributes>>(NVTX_CBID_CORE_RangePushEx);
  core.set_in_default_domain<push<const char*>>(NVTX_CBID_CORE_RangePushA);
  core.set_in_default_domain<push<const wchar_t*>>(NVTX_CBID_CORE_RangePushW);
  core.set_in_default_domain<pop>(NVTX_CBID_CORE_RangePop);
  core.set_in_default_domain<category<char>>(NVTX_CBID_CORE_NameCategoryA);
  core.set_in_default_domain<category<wchar_t>>(NVTX_CBID_CORE_NameCategoryW);
  core.set<name_thread<char>>(NVTX_CBID_CORE_NameOsThreadA);
  core.set<name_thread<wchar_t>>(NVTX_CBID_CORE_NameOsThreadW);

  const Module core2(callbacks, NVTX_CB_MODULE_CORE2);
  core2.set<mark>(NVTX_CBID_CORE2_DomainMarkEx);
  core2.set<start<Attributes>>(NVTX_CBID_CORE2_DomainRangeStartEx);
  core2.set<end>(NVTX_CBID_CORE2_DomainRangeEnd);
  core2.set<push<Attributes>>(NVTX_CBID_CORE2_DomainRangePushEx);
  core2.set<pop>(NVTX_CBID_CORE2_DomainRangePop);
  core2.set<category<char>>(NVTX_CBID_CORE2_DomainNameCategoryA);
  core2.set<category<wchar_t>>(NVTX_CBID_CORE2_DomainNameCategoryW);
  core2.set<registered<char>>(NVTX_CBID_CORE2_DomainRegisterStringA);
  core2.set<registered<wchar_t>>(NVTX_CBID_CORE2_DomainRegisterStringW);
  core2.set<new_domain<char>>(NVTX_CBID_CORE2_DomainCreateA);
  core2.set<new_domain<wchar_t>>(NVTX_CBID_CORE2_DomainCreateW);
}

}  // namespace
}  // namespace prof::nvtx

// Called once for each library in the process that uses NVTX.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_export_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  prof::nvtx::inject(*callbacks);
  return 1;
}
