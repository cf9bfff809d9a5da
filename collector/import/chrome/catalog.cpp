#include "collector/import/chrome/catalog.hpp"

#include <fmt/format.h>

namespace prof::import::chrome {
namespace {

// Ten times what the busiest real files have. Each costs memory until the end.
constexpr std::size_t kMaxTracks = 200'000;

void check_count(std::size_t count) {
  if (count > kMaxTracks) throw Error("it has more than 200,000 processes, threads or streams");
}

std::string default_thread_name(const std::string& tid) {
  if (tid.empty()) return "events";
  return parse_integer(tid) ? "thread " + tid : tid;
}

}  // namespace

Catalog::Party& Catalog::party(std::string_view pid) {
  if (last_party_ != nullptr && last_party_->pid == pid) return *last_party_;
  const auto [entry, is_new] = parties_.try_emplace(std::string(pid));
  if (is_new) entry->second = {.pid = entry->first, .is_heading = pid.empty()};
  check_count(parties_.size());
  return *(last_party_ = &entry->second);
}

void Catalog::read_metadata(const Event& event) {
  if (event.name == "process_name") party(event.pid).name = event.text("name");
  if (event.name == "process_labels") party(event.pid).labels = event.text("labels");
  if (event.name == "thread_name") name_thread(event.pid, event.tid, event.text("name"));
}

void Catalog::name_thread(std::string_view pid, std::string_view tid, std::string_view name) {
  // Some files name far more threads than they use.
  if (thread_names_.size() < kMaxTracks) thread_names_[{std::string(pid), std::string(tid)}] = name;
}

std::string Catalog::thread_name(std::string_view pid, std::string_view tid) const {
  const auto found = thread_names_.find(std::pair(std::string(pid), std::string(tid)));
  return found != thread_names_.end() ? found->second : "";
}

const std::string& Catalog::key_of(char sort, std::string_view pid, std::string_view tid,
                                   std::string_view more) {
  key_ = sort;
  return key_.append(pid).append(1, '\0').append(tid).append(1, '\0').append(more);
}

template <class Describe>
TrackRef Catalog::find_or_add(const std::string& key, const Event& event, Timeline::Layout layout,
                              Describe describe) {
  const auto [found, is_new] = tracks_.try_emplace(key);
  if (!is_new) return found->second;
  check_count(tracks_.size());
  const TrackRef track = found->second = timeline_.add_track({}, layout);
  describe(timeline_.track(track),
           entries_.emplace_back(Entry{track, &party(event.pid), std::string(event.tid)}));
  return track;
}

TrackRef Catalog::thread(const Event& event) {
  return find_or_add(key_of('t', event.pid, event.tid), event, Timeline::Layout::Nested,
                     [&](Track& track, Entry&) { track.tid = parse_integer(event.tid); });
}

void Catalog::set_thread(const Event& event, TrackRef track) {
  tracks_[key_of('t', event.pid, event.tid)] = track;
  check_count(tracks_.size());
}

TrackRef Catalog::steps(const Event& event) {
  return find_or_add(
      key_of('p', event.pid, ""), event, Timeline::Layout::Nested,
      [](Track& track, Entry&) { track = {.kind = TrackKind::Step, .name = "steps"}; });
}

TrackRef Catalog::async(const Event& event, std::string_view name, Timeline::Layout layout) {
  return find_or_add(
      key_of(layout == Timeline::Layout::Flat ? 'a' : 'n', event.pid, name), event, layout,
      [&](Track& track, Entry&) { track = {.kind = TrackKind::Async, .name = std::string(name)}; });
}

TrackRef Catalog::stream(const Event& event, std::int64_t device, std::int64_t number,
                         std::string_view suffix) {
  const std::array<std::int64_t, 2> numbers{device, number};
  key_of('s', event.pid, event.tid, suffix);
  key_.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  return find_or_add(key_, event, Timeline::Layout::Flat, [&](Track& track, Entry& entry) {
    track = {.kind = TrackKind::Stream, .tid = number};
    entry.device = device;
    entry.suffix = suffix;
  });
}

Device& Catalog::device(std::int64_t ordinal) {
  check_count(devices_.size());
  return devices_.try_emplace(ordinal, Device{.ordinal = ordinal}).first->second;
}

Catalog::Party& Catalog::main_party() {
  if (main_ != nullptr) return *main_;
  for (const Entry& entry : entries_) {
    Party& one = *entry.party;
    if (entry.device || one.is_heading) continue;
    if (main_ == nullptr ||
        std::tie(one.launches, one.spans) > std::tie(main_->launches, main_->spans))
      main_ = &one;
  }
  return *(main_ = main_ != nullptr ? main_ : &party(""));
}

ProcessId Catalog::process_of(Party& party) {
  if (party.process != ProcessId{}) return party.process;
  const std::optional<std::int64_t> pid = parse_integer(party.pid);
  std::string name = party.name;
  if (name.empty()) name = pid ? "process " + party.pid : party.pid.empty() ? "process" : party.pid;
  const bool is_main = &party == &main_party();
  return party.process = timeline_
                             .add_process({.pid = pid.value_or(0),
                                           .name = name,
                                           .command = name,
                                           .host = host,
                                           .rank = is_main ? rank : std::nullopt,
                                           .running = false})
                             .id;
}

void Catalog::finish() {
  if (!entries_.empty()) process_of(main_party());
  for (const Entry& entry : entries_) {
    Track& track = timeline_.track(entry.track);
    track.process =
        process_of(entry.device || entry.party->is_heading ? main_party() : *entry.party);
    if (entry.device) {
      Device& used = device(*entry.device);
      if (used.id == DeviceId{}) {
        used.process = track.process;
        used.type = device_type;
        if (used.name.empty())
          used.name = entry.party->labels.empty() ? device_type : entry.party->labels;
        builder_.put_device(used);
      }
      track.device = used.id;
      track.name = fmt::format("{} stream {}{}{}", used.label(), track.tid.value_or(0),
                               entry.suffix.empty() ? "" : ", ", entry.suffix);
    } else if (track.kind == TrackKind::Thread) {
      track.name = thread_name(entry.party->pid, entry.tid);
      if (track.name.empty()) track.name = default_thread_name(entry.tid);
    }
  }
}

}  // namespace prof::import::chrome
