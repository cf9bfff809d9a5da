#include "collector/doctor/roles.hpp"

#include <algorithm>
#include <initializer_list>

#include "collector/analysis/kernel_purpose.hpp"
#include "tracer/wire/torch_names.hpp"

namespace prof::doctor {
namespace {

bool has_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.contains(part); });
}

Role role_of_kernel(std::string_view name) {
  const analysis::KernelPurpose purpose = analysis::purpose_of_kernel(name);
  if (purpose == analysis::KernelPurpose::Copy) return Role::Copy;
  return purpose == analysis::KernelPurpose::Collective ? Role::Collective : Role::Kernel;
}

Role role_of_call(std::string_view name) {
  if (has_any(name, {"Synchronize", "clFinish", "clWaitForEvents"})) return Role::SyncCall;
  if (has_any(name, {"Memcpy", "clEnqueueRead", "clEnqueueWrite", "clEnqueueMap"}))
    return Role::CopyCall;
  if (has_any(name, {"Malloc", "Free", "MemAlloc", "HostAlloc", "HostRegister", "MemCreate",
                     "MemMap", "MemUnmap", "MemRelease", "clCreateBuffer", "clSVMAlloc"}))
    return Role::AllocationCall;
  if (has_any(name, {"ModuleLoad", "LibraryLoad", "BuildProgram", "CompileProgram", "LinkProgram"}))
    return Role::Compile;
  return name.ends_with("Query") ? Role::PollCall : Role::Call;
}

Role role_on_host(store::Name name) {
  const std::string_view text = name.text;
  if (has_any(text, {"(dynamo_timed)", "compile_inner", "backend_compile", "XlaCompile"}) ||
      text == "torch.compile")
    return Role::Compile;
  if (name.kind == Kind::GarbageCollection || text == "Python GC" || text == "garbage collection")
    return Role::Collection;
  // Old files call PyTorch's labels operators.
  const Kind label = wire::kind_of_torch_label(text);
  if (name.kind == Kind::DataLoad || label == Kind::DataLoad) return Role::DataLoad;
  if (name.kind == Kind::Communication || label == Kind::Communication) return Role::Communication;
  if (name.kind == Kind::Operator && label == Kind::Scope) return Role::Operator;
  if (name.kind == Kind::Python &&
      (text.starts_with('<') || text.starts_with("torch/") || text.contains("/torch/")))
    return Role::LibraryFrame;
  return Role::Scope;
}

Role role_of_name(store::Name name) {
  switch (name.kind) {
    case Kind::Kernel:
      return role_of_kernel(name.text);
    case Kind::Memset:
      return Role::Kernel;
    case Kind::Memcpy:
      return name.text.contains("(Managed -> Managed)") ? Role::Migration : Role::Copy;
    case Kind::Runtime:
      return role_of_call(name.text);
    case Kind::DeviceAllocate:
    case Kind::DeviceFree:
      return Role::AllocationCall;
    case Kind::Overhead:
      return Role::Overhead;
    case Kind::Summary:
      return Role::Ignored;
    default:
      return role_on_host(name);
  }
}

}  // namespace

Role Context::judge(store::NameId name) {
  // This throws for a name that a damaged file does not have, before room is made for it.
  const Role role = role_of_name(presenter_.name(name));
  const std::size_t index = store::number(name);
  if (index >= roles_.size()) roles_.resize(index + 1);
  return roles_[index] = role;
}

std::vector<store::NameId> Context::names_with(Role role) {
  std::vector<store::NameId> names;
  for (std::uint32_t id = 0; id < reader.state().names; ++id) {
    if (role_of(store::NameId{id}) == role) names.push_back(store::NameId{id});
  }
  return names;
}

}  // namespace prof::doctor
