#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "collector/import/chrome/event.hpp"
#include "collector/import/timeline.hpp"

namespace prof::import::chrome {

using TrackRef = Timeline::TrackRef;

// Turns a file's pids and tids into processes, devices and tracks. What they are called, and which
// process uses the devices, is settled at the end, since a file can say that anywhere.
class Catalog {
 public:
  // What has one pid: a process, a device, or only a heading in a viewer.
  struct Party {
    std::string pid;
    std::string name;
    std::string labels;
    bool is_heading = false;  // its tracks go to the main process
    std::int64_t spans = 0;
    std::int64_t launches = 0;
    ProcessId process{};
  };

  Catalog(tree::TraceBuilder& builder, Timeline& timeline)
      : builder_(builder), timeline_(timeline) {}

  // Names, from an event of phase M.
  void read_metadata(const Event& event);
  Party& party(std::string_view pid);
  void name_thread(std::string_view pid, std::string_view tid, std::string_view name);
  [[nodiscard]] std::string thread_name(std::string_view pid, std::string_view tid) const;

  TrackRef thread(const Event& event);
  TrackRef steps(const Event& event);
  TrackRef async(const Event& event, std::string_view name,
                 Timeline::Layout layout = Timeline::Layout::Flat);
  // The stream of the event's pid and tid. With a `suffix`, a track beside it, for what is not
  // work.
  TrackRef stream(const Event& event, std::int64_t device, std::int64_t number,
                  std::string_view suffix = {});
  // From now on that is the track of the event's pid and tid.
  void set_thread(const Event& event, TrackRef track);

  // Only those with a stream enter the trace.
  Device& device(std::int64_t ordinal);
  // Of all devices, such as "cuda". It is "gpu" unless a dialect knows better.
  std::string device_type = "gpu";
  // Of the main process: the one that launches most, or else has most spans.
  std::string host;
  std::optional<std::int64_t> rank;

  void finish();

 private:
  struct Entry {
    TrackRef track;
    Party* party;
    std::string tid;
    std::optional<std::int64_t> device{};
    std::string suffix{};
  };

  const std::string& key_of(char sort, std::string_view pid, std::string_view tid,
                            std::string_view more = {});
  template <class Describe>
  TrackRef find_or_add(const std::string& key, const Event& event, Timeline::Layout layout,
                       Describe describe);
  ProcessId process_of(Party& party);
  Party& main_party();

  tree::TraceBuilder& builder_;
  Timeline& timeline_;
  std::string key_;
  absl::node_hash_map<std::string, Party> parties_;
  Party* last_party_ = nullptr;
  Party* main_ = nullptr;
  absl::flat_hash_map<std::string, TrackRef> tracks_;
  absl::flat_hash_map<std::pair<std::string, std::string>, std::string> thread_names_;
  std::deque<Entry> entries_;
  std::map<std::int64_t, Device> devices_;
};

}  // namespace prof::import::chrome
