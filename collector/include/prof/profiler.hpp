// Records the calling process, with no `prof run`. Link prof::collector.
//
//   prof::Profiler profiler({.output = "run.profdb"});
//   profiler.start();
//   ...
//   prof::Trace trace = profiler.stop();
#pragma once

#include <prof/trace.hpp>

#include <filesystem>
#include <memory>

namespace prof {

struct ProfilerOptions {
  std::filesystem::path output{};  // a .profdb; empty picks a new name in the current folder
  Level level = Level::Default;
  bool replace = false;  // a file that was there before
};

// One can be active in a process at a time, beside `prof run`. Its collector has a thread of its
// own. A forked child is not recorded, and there the Profiler is not active.
class Profiler {
 public:
  explicit Profiler(ProfilerOptions options = {});
  // Stops, if it is active.
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  // Throws if a Profiler is active or the file cannot be written. After run.profdb, later
  // recordings of this Profiler are run.2.profdb and so on, unless `replace` is set.
  void start();

  // Throws if writing failed along the way; the file then holds what came before. A spare call
  // returns the last trace again.
  Trace stop();

  [[nodiscard]] bool active() const;

 private:
  class Session;

  void end_session();

  ProfilerOptions options_;
  std::unique_ptr<Session> session_;
  std::filesystem::path last_path_;
};

}  // namespace prof
