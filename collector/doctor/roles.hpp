// What a span means to the doctor, judged by its name and kind.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collector/trace/event_scan.hpp"

namespace prof::doctor {

enum class Role : std::uint8_t {
  Unjudged,
  Ignored,  // a total, not a stretch of work
  // On the host. These name a part of the program.
  Scope,
  DataLoad,
  Compile,
  Collection,
  Communication,
  Overhead,
  // These happen inside one.
  LibraryFrame,
  Operator,
  Call,
  SyncCall,
  CopyCall,
  AllocationCall,
  PollCall,
  // On a device.
  Kernel,
  Collective,
  Copy,
  Migration,
};

constexpr bool is_scope(Role role) { return role >= Role::Scope && role <= Role::Overhead; }
constexpr bool is_call(Role role) { return role >= Role::Call && role <= Role::PollCall; }
constexpr bool is_transfer(Role role) { return role == Role::Copy || role == Role::Migration; }

// The state that all parts of one diagnosis share.
class Context {
 public:
  Context(const Trace& whole, const Progress& progress)
      : trace(whole), reader(whole.view().reader()), meter(progress, 0), presenter_(reader) {}

  Role role_of(store::NameId name) {
    const std::size_t index = store::number(name);
    return index < roles_.size() && roles_[index] != Role::Unjudged ? roles_[index] : judge(name);
  }
  // Valid until the next call.
  std::string_view text_of(store::NameId name) { return presenter_.name(name).text; }
  std::vector<store::NameId> names_with(Role role);

  const Trace& trace;
  store::StoreReader& reader;
  trace::ProgressMeter meter;

 private:
  Role judge(store::NameId name);

  trace::Presenter presenter_;
  std::vector<Role> roles_;
};

}  // namespace prof::doctor
