// What prof itself exports. Its header and its metadata say all that others leave to be guessed.
#include "collector/base/kineto_names.hpp"
#include "collector/import/chrome/dialect.hpp"

namespace prof::import::chrome {
namespace {

using Layout = Timeline::Layout;

std::optional<std::int64_t> optional_integer(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<std::int64_t>());
}

Kind kind_of(std::string_view category) {
  for (unsigned number = 0; prof_kind_name(number) != nullptr; ++number) {
    const auto kind = static_cast<Kind>(number);
    if (category == kineto::category_of(kind, "") ||
        category == kineto::category_of(kind, "cuInit"))
      return kind;
  }
  return Kind::Scope;
}

TrackKind track_kind_of(std::string_view name) {
  for (const TrackKind kind : {TrackKind::Stream, TrackKind::Step, TrackKind::Async}) {
    if (name == to_string(kind)) return kind;
  }
  return TrackKind::Thread;
}

class OwnExport : public Dialect {
 public:
  using Dialect::Dialect;

  void read_header(std::string_view key, const Json& value) override {
    if (key != "otherData" || !value.contains("prof") || is_ours_) return;
    const Json& header = value["prof"];
    for (const Json& process : header.at("processes")) read_process(process);
    for (const Json& one : header.at("devices")) {
      Device& device = devices_[one.at("id")] = {.process = process(one.at("process")),
                                                 .type = one.at("type"),
                                                 .ordinal = one.at("ordinal"),
                                                 .name = one.at("name"),
                                                 .properties = dump(one.at("properties"))};
      context_.builder.put_device(device);
    }
    for (const Json& one : header.at("allocators")) read_allocator(one);
    for (const Json& loss : header.at("losses")) {
      context_.builder.lose(process(loss.at("process")), loss.at("cause").get<std::string>(),
                            std::clamp<std::int64_t>(loss.at("count"), 0, INT32_MAX),
                            loss.at("time_ns"));
    }
    for (const Json& warning : header.at("warnings"))
      context_.builder.warn(warning.get<std::string>());
    for (const auto& [name, text] : header.at("properties").items())
      context_.builder.set_property(name, text.get<std::string>());
    context_.origin = 0;
    const auto time = [&](const char* name) {
      return std::clamp<std::int64_t>(header.at(name), 0, store::kMaxTimeNs / 4);
    };
    context_.end = time("start_ns") + time("duration_ns");
    context_.timeline.trust_order();
    is_ours_ = true;
  }

  void read_metadata(const Event& event) override {
    if (!is_ours_) return;
    if (const auto id = event.integer("prof.process"); id && processes_.contains(*id)) {
      context_.rely_on(event);
      context_.catalog.party(event.pid).process = processes_[*id];
    }
    if (const auto id = event.integer("prof.track"); id && event.name == "thread_name")
      read_track(event, *id);
  }

  bool read(const Event& event, Reading& reading) override {
    if (!is_ours_) return false;
    // The header has these, or they follow from the events.
    reading.is_left_out = event.category == "ac2g" || event.category == "process" ||
                          event.category == "loss" || event.category == "memory";
    if (reading.is_left_out || event.phase == 'C') return reading.is_left_out;
    if (const auto allocator = allocators_.find(event.integer("prof.allocator").value_or(0));
        allocator != allocators_.end()) {
      read_memory(event, allocator->second);
      return reading.is_left_out = true;
    }
    reading.track = context_.catalog.thread(event);
    const Track& track = context_.timeline.track(*reading.track);
    reading.is_instant = event.category == "cuda_sync";
    if (event.category != category_) kind_ = kind_of(category_ = event.category);
    reading.kind = kind_;
    const bool is_on_stream = track.kind == TrackKind::Stream;
    if (is_on_stream && kind_ >= Kind::Kernel && kind_ <= Kind::Memset)
      reading.flags |= store::Row::kOnDevice;
    if (kind_ == Kind::Overhead && event.name == tree::kStallName)
      reading.flags |= store::Row::kStall;
    if (event.find("prof.unfinished") != nullptr) reading.flags |= store::Row::kUnfinished;
    if (const auto depth = event.integer("prof.depth"))
      reading.depth = static_cast<std::uint16_t>(*depth);
    copy_args(event, reading);
    return true;
  }

 private:
  struct Allocator {
    std::uint32_t number;
    TrackRef unplaced;  // for its events that have no thread
    bool is_driver;
  };

  ProcessId process(std::int64_t id) {
    const auto found = processes_.find(id);
    if (found == processes_.end()) throw Error("its header names a process that it does not list");
    return found->second;
  }

  void read_process(const Json& json) {
    const auto parent = processes_.find(optional_integer(json.at("parent_process")).value_or(0));
    const ProcessId id =
        context_.timeline
            .add_process({.parent = parent != processes_.end() ? parent->second : ProcessId{},
                          .pid = json.at("pid"),
                          .name = json.at("name"),
                          .command = json.at("command"),
                          .host = json.at("host"),
                          .rank = optional_integer(json.at("rank")),
                          .start_ns = json.at("began_ns"),
                          .end_ns = json.at("ended_ns"),
                          .running = json.at("running"),
                          .exit_code = optional_integer(json.at("exit_code")),
                          .signal = optional_integer(json.at("signal")),
                          .cpu_ns = json.at("cpu_ns"),
                          .peak_resident_bytes = json.at("peak_resident_bytes"),
                          .read_bytes = json.at("read_bytes"),
                          .written_bytes = json.at("written_bytes")},
                         true)
            .id;
    processes_[json.at("id")] = id;
  }

  void read_allocator(const Json& json) {
    const AllocatorInfo info{.name = json.at("name"),
                             .place = json.at("place"),
                             .is_driver = json.at("is_driver"),
                             .capacity_bytes = json.at("capacity_bytes"),
                             .warm_up_end_ns = json.at("warm_up_end_ns"),
                             .destroyed_ns = optional_integer(json.at("destroyed_ns")),
                             .sample_bytes = json.value("sample_bytes", std::uint64_t{0})};
    const TrackRef unplaced = context_.timeline.add_track(
        {.process = process(json.at("process"))}, info.is_driver ? Layout::Flat : Layout::Nested);
    allocators_[json.at("id")] = {context_.memory.add_allocator(info), unplaced, info.is_driver};
  }

  // Spans that overlap are on further tids, which name the same track.
  void read_track(const Event& event, std::int64_t id) {
    if (!tracks_.contains(id)) {
      Track track{.process = context_.catalog.party(event.pid).process,
                  .kind = track_kind_of(event.text("prof.kind")),
                  .name = event.text("name"),
                  .tid = event.integer("prof.tid")};
      if (const auto device = devices_.find(event.integer("prof.device").value_or(0));
          device != devices_.end()) {
        track.process = device->second.process;
        track.device = device->second.id;
      }
      if (track.process == ProcessId{}) return;
      tracks_[id] = context_.timeline.add_track(
          std::move(track), event.find("prof.flat") != nullptr ? Layout::Flat : Layout::Nested);
    }
    context_.catalog.set_thread(event, tracks_[id]);
  }

  void read_memory(const Event& event, const Allocator& allocator) {
    std::optional<MemoryNote> note = read_memory_note(event);
    if (!note) return;
    if (event.find("prof.free") != nullptr) note->type = MemoryEventType::Free;
    note->allocator = allocator.number;
    note->flags = static_cast<std::uint8_t>(event.integer("prof.flags").value_or(0) & 15);
    note->requested_bytes = static_cast<std::uint64_t>(event.integer("requested").value_or(0));
    note->stream = static_cast<std::uint64_t>(event.integer("stream").value_or(0));
    if (event.find("label") != nullptr)
      note->label = store::label_of(context_.builder.intern(event.text("label")));
    const std::int64_t time = event.time.value_or(0);
    if (allocator.is_driver)
      return context_.timeline.add_note(allocator.unplaced, time, note->as_text(),
                                        event.integer("correlation"));
    if (event.find("prof.no_thread") != nullptr)
      return context_.timeline.add_loose_note(allocator.unplaced, time, note->as_text());
    context_.timeline.add_note(context_.catalog.thread(event), time, note->as_text());
  }

  // Takes out the arguments that the export added, in whatever order a JSON tool has left them.
  static void copy_args(const Event& event, Reading& reading) {
    const bool is_linked = event.phase == 'X' && event.find("prof.unlinked") == nullptr;
    for (Arg arg : event.args) {
      if (arg.key == "correlation" && is_linked) {
        reading.correlation = arg.integer();
        continue;
      }
      if (arg.key == "prof.correlation") arg.key = "correlation";
      if (arg.key != "prof.unlinked" && arg.key != "prof.unfinished" && arg.key != "prof.depth" &&
          !(reading.is_instant && arg.key == "cuda_sync_kind"))
        append_arg(reading.args, arg);
    }
  }

  bool is_ours_ = false;
  std::map<std::int64_t, ProcessId> processes_;
  std::map<std::int64_t, Device> devices_;
  std::map<std::int64_t, TrackRef> tracks_;
  std::map<std::int64_t, Allocator> allocators_;
  std::string category_;
  Kind kind_ = Kind::Scope;
};

}  // namespace

std::unique_ptr<Dialect> own_export_dialect(Context& context) {
  return std::make_unique<OwnExport>(context);
}

}  // namespace prof::import::chrome
