// The trace-event format that Perfetto and chrome://tracing read.
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/compile.h>
#include <fmt/format.h>
#include <prof/stacks.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "collector/base/arg_members.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/kineto_names.hpp"
#include "collector/base/text.hpp"
#include "collector/export/exporters.hpp"
#include "collector/export/kineto.hpp"
#include "collector/export/nesting_lanes.hpp"
#include "collector/store/samples.hpp"
#include "collector/trace/memory_scan.hpp"
#include "collector/trace/sweep.hpp"

namespace prof::exporters {
namespace {

constexpr std::size_t kFlushBytes = 256 << 10;

// The system reuses pids and tids, and steps and extra lanes have none. Those get numbers from
// above the system's range.
class UniqueIds {
 public:
  std::int64_t take(std::optional<std::int64_t> wanted) {
    return wanted && used_.insert(*wanted).second ? *wanted : next_spare_++;
  }

 private:
  absl::flat_hash_set<std::int64_t> used_;
  std::int64_t next_spare_ = 10'000'000;
};

class ChromeWriter {
 public:
  ChromeWriter(const Trace& trace, const ByteSink& sink, const Progress& progress)
      : trace_(trace),
        sink_(sink),
        presenter_(trace.view().reader()),
        meter_(progress, trace::expected_events(trace.view())) {}

  void write() {
    const std::vector<Process> processes = trace_.processes();
    const std::vector<Loss> losses = trace_.losses();
    const TraceInfo info = trace_.info();
    const std::vector<Device> devices = trace_.devices();
    Json header = kineto_header(processes, devices);
    header["otherData"]["prof"] = describe(info, processes, devices, losses);
    Json& allocators = header["otherData"]["prof"]["allocators"] = Json::array();
    for (const AllocatorInfo& allocator : trace_.allocators())
      allocators.push_back(to_json(allocator));
    out_ = dump(header);
    out_.back() = ',';
    out_ += R"("traceEvents":[)";
    for (const Process& process : processes) write_process(process);
    for (const Device& device : devices) write_device(device);
    if (info.spans == 0) write_lifetimes(processes);
    // Streams come last, since their arrows start on threads.
    std::vector<Track> tracks = trace_.tracks();
    std::ranges::stable_partition(
        tracks, [](const Track& track) { return track.kind != TrackKind::Stream; });
    for (const Track& track : tracks) write_track(track);
    write_counters();
    write_memory();
    for (const Loss& loss : losses) write_loss(loss);
    out_ += "\n]";
    if (count_samples(trace_) > 0) write_frames(write_samples());
    sink_(out_ += "}\n");
  }

 private:
  void flush_if_full() {
    if (out_.size() < kFlushBytes) return;
    sink_(out_);
    out_.clear();
  }

  // "ph":"X","pid":1,"tid":2, and so on, without the braces.
  void begin_event(std::string_view members) {
    flush_if_full();
    out_ += std::exchange(is_first_, false) ? "\n{" : ",\n{";
    out_ += members;
  }

  // Microseconds with three decimals, straight from the integer.
  void append_time(std::string_view key, std::int64_t ns) {
    std::array<char, 48> text;
    char* end = std::ranges::copy(key, text.data()).out;
    end = fmt::format_to(end, FMT_COMPILE("{}."), ns / 1000);
    for (const std::int64_t unit : {100, 10, 1}) *end++ = static_cast<char>('0' + ns / unit % 10);
    out_.append(text.data(), static_cast<std::size_t>(end - text.data()));
  }

  void append_name(store::NameId id) {
    Label& label = labels_[store::number(id) % labels_.size()];
    if (label.members.empty() || label.id != id) {
      const store::Name name = presenter_.name(id);
      label.id = id;
      label.members = R"(,"cat":")";
      label.members += kineto::category_of(name.kind, name.text);
      label.members += R"(","name":)";
      append_json_string(label.members, name.text);
    }
    out_ += label.members;
  }

  void end_event(std::string_view args, std::string_view more_args = {}) {
    if (!args.empty() || !more_args.empty()) {
      out_ += R"(,"args":{)";
      constexpr std::string_view kKey = R"("correlation":)";
      // An object can have the key only once, and viewers need it for the link.
      const std::size_t own =
          more_args.starts_with(kKey) ? find_member(args, kKey) : std::string_view::npos;
      out_ += args.substr(0, own);
      if (own != std::string_view::npos) out_.append(R"("prof.)").append(args.substr(own + 1));
      if (!args.empty() && !more_args.empty()) out_ += ',';
      out_ += more_args;
      out_ += '}';
    }
    out_ += '}';
    meter_.add();
  }

  std::int64_t pid_of(ProcessId process) {
    const auto [entry, is_new] = pids_.try_emplace(process);
    if (is_new) entry->second = process_ids_.take(std::nullopt);
    return entry->second;
  }

  void write_process(const Process& process) {
    const std::int64_t pid = pids_[process.id] = process_ids_.take(process.pid);
    begin_event(fmt::format(R"("ph":"M","pid":{},"name":"process_name")", pid));
    end_event(fmt::format(R"("name":{},"prof.process":{})", json_string(process.command),
                          store::number(process.id)));
  }

  void write_device(const Device& device) {
    const std::int64_t pid = device_pids_[device.id] = process_ids_.take(device.ordinal);
    begin_event(fmt::format(R"("ph":"M","pid":{},"name":"process_name")", pid));
    end_event(R"("name":)" + json_string(fmt::format("{} of pid {} ({})", device.label(),
                                                     pid_of(device.process), device.name)));
  }

  // With no spans to show, this is what tells which processes ran side by side.
  void write_lifetimes(const std::vector<Process>& processes) {
    for (const Process& process : processes) {
      for (const auto& [phase, time] :
           {std::pair('b', process.start_ns), std::pair('e', process.end_ns)}) {
        begin_event(fmt::format(
            R"("ph":"{}","pid":{},"cat":"process","id2":{{"local":{}}},"name":{})", phase,
            pid_of(processes.front().id), store::number(process.id), json_string(process.name)));
        append_time(R"(,"ts":)", time);
        end_event(phase == 'b' ? fmt::format(R"("pid":{},"command":{})", process.pid,
                                             json_string(process.command))
                               : "");
      }
    }
  }

  std::int64_t take_tid(const Track& track, std::size_t lane) {
    if (lane != 0 || !track.tid) return thread_ids_.take(std::nullopt);
    if (track.kind != TrackKind::Stream) return thread_ids_.take(track.tid);
    // Kineto's tid is the stream, whose number other devices have too.
    const bool is_free = streams_.emplace(track.device, *track.tid).second;
    return is_free ? *track.tid : thread_ids_.take(std::nullopt);
  }

  // Returns the members that put an event on the new thread.
  std::string add_thread(const Track& track, std::size_t lane) {
    const std::int64_t pid =
        track.device != DeviceId{} ? device_pids_[track.device] : pid_of(track.process);
    std::string members = fmt::format(R"("pid":{},"tid":{})", pid, take_tid(track, lane));
    begin_event(fmt::format(R"("ph":"M",{},"name":"thread_name")", members));
    const std::string name = lane == 0 ? track.name : fmt::format("{} ({})", track.name, lane + 1);
    end_event(fmt::format(R"("name":{},"prof.track":{},"prof.kind":"{}")", json_string(name),
                          store::number(track.id), to_string(track.kind)),
              lane == 0 ? track_members(track) : "");
    return members;
  }

  // What an import needs besides the track's name and kind.
  [[nodiscard]] std::string track_members(const Track& track) const {
    std::string members = fmt::format(R"("prof.device":{})", store::number(track.device));
    if (track.tid) members += fmt::format(R"(,"prof.tid":{})", *track.tid);
    const std::vector<Lane> lanes = trace_.lanes(track.id);
    const bool is_flat =
        track.kind == TrackKind::Stream ||
        (track.kind == TrackKind::Async && std::ranges::none_of(lanes, &Lane::depth));
    return is_flat ? members + R"(,"prof.flat":true)" : members;
  }

  void write_track(const Track& track) {
    const std::string thread = threads_[track.id] = add_thread(track, 0);
    std::vector<std::string> lane_members{thread};
    NestingLanes lanes;
    for (trace::Sweep sweep(trace_.view(), track.id); sweep.next();) {
      const trace::Event span = sweep.event();
      const store::Row& row = span.row();
      const std::uint32_t lane = lanes.place(row.start, row.end, sweep.parent_tag());
      sweep.set_tag(lane);
      if (lane == lane_members.size()) lane_members.push_back(add_thread(track, lane));
      write_span(span, lane_members[lane], track.kind == TrackKind::Stream, lane != 0);
      if (row.has(store::Row::kOnDevice)) write_arrow(span, lane_members[lane]);
    }

    const std::string instant_members = R"("ph":"i","s":"t",)" + thread;
    for (trace::EventScan scan(trace_.view(), LaneKind::Instant, {.track = track.id});
         scan.next();) {
      if (track.device != DeviceId{}) {
        write_device_moment(scan.event(), thread);
        continue;
      }
      begin_event(instant_members);
      append_time(R"(,"ts":)", scan.event().row().start);
      append_name(scan.event().row().name);
      end_event(scan.event().arg_members());
    }
  }

  // Kineto's readers skip events that have no duration, so a wait gets one.
  void write_device_moment(const trace::Event& moment, std::string_view thread) {
    const std::string name = json_string(presenter_.name(moment.row().name).text);
    begin_event(R"("ph":"X","dur":0,"cat":"cuda_sync",)");
    out_ += fmt::format(R"({},"name":{})", thread, name);
    append_time(R"(,"ts":)", moment.row().start);
    append_json_number(more_args_ = R"("correlation":)", store::number(moment.row().parent));
    more_args_ += R"(,"cuda_sync_kind":)" + name;
    end_event(moment.arg_members(), more_args_);
  }

  // A launch and its work have the launch's id as their correlation.
  void write_span(const trace::Event& span, std::string_view thread, bool is_on_stream,
                  bool overlaps) {
    const store::Row& row = span.row();
    begin_event(R"("ph":"X",)");
    out_ += thread;
    append_time(R"(,"ts":)", row.start);
    append_time(R"(,"dur":)", row.duration());
    append_name(row.name);
    more_args_.clear();
    const auto add = [this](std::string_view member) -> std::string& {
      return more_args_.append(more_args_.empty() ? "" : ",").append(member);
    };
    if (is_on_stream || row.has(store::Row::kLaunch)) {
      const SpanId launch = is_on_stream && row.parent != SpanId{} ? row.parent : span.id();
      append_json_number(add(R"("correlation":)"), store::number(launch));
    } else if (span.arg_members().contains(R"("correlation":)")) {
      add(R"("prof.unlinked":true)");
    }
    if (row.has(store::Row::kUnfinished)) add(R"("prof.unfinished":true)");
    // Times alone cannot say what these are inside.
    if (!is_on_stream && (row.duration() == 0 || overlaps))
      append_json_number(add(R"("prof.depth":)"), std::uint64_t{span.lane->depth});
    end_event(span.arg_members(), more_args_);
  }

  void write_arrow(const trace::Event& work, std::string_view stream) {
    const SpanId parent = work.row().parent;
    store::StoreReader& reader = trace_.view().reader();
    const std::optional<store::FoundRow> launch =
        parent != SpanId{} ? reader.find_row(parent) : std::nullopt;
    const TimeRange window = trace_.view().window();
    if (!launch || !window.overlaps(launch->row().start, launch->row().end)) return;
    // An id serves one arrow, and Kineto's is the correlation. A graph's further kernels use their
    // own.
    SpanId id = work.id();
    launches_with_arrows_.get(parent, [&] { return id = parent; });
    const auto write_end = [&](std::string_view phase, std::string_view thread, std::int64_t time) {
      begin_event(phase);
      out_ += thread;
      append_json_number(out_ += R"(,"cat":"ac2g","name":"ac2g","id":)", store::number(id));
      append_time(R"(,"ts":)", time);
      out_ += '}';
    };
    const std::int64_t launched = std::max(launch->row().start, window.start_ns);
    if (launched > work.row().start)
      return;  // Two clocks never quite agree, and arrows cannot go back.
    write_end(R"("ph":"s",)", threads_[reader.lane(launch->chunk->lane).track], launched);
    write_end(R"("ph":"f","bp":"e",)", stream, work.row().start);
  }

  void write_counters() {
    std::string value;
    for (trace::EventScan scan(trace_.view(), LaneKind::Counter, {}); scan.next_slice();) {
      const std::string members =
          fmt::format(R"("ph":"C","pid":{},"name":{})", pid_of(scan.lane().process),
                      json_string(presenter_.name(scan.lane().name).text));
      for (const store::Row& row : scan.slice().rows()) {
        begin_event(members);
        append_time(R"(,"ts":)", row.start);
        append_json_number(value = R"("value":)", row.sample());
        end_event(value);
      }
    }
  }

  // A block is Kineto's "[memory]" instant. The totals are a counter too, for viewers to draw.
  void write_memory() {
    std::string process;
    std::string common_args;
    std::string counter;
    AllocatorId allocator{};
    for (trace::MemoryEventScan scan(trace_.view(), {}); scan.next();) {
      const MemoryEvent& event = scan.event();
      if (std::exchange(allocator, event.allocator) != event.allocator) {
        process = fmt::format(R"("pid":{0},"tid":{0})", pid_of(event.process));
        common_args = memory_members(scan.allocator());
        counter = fmt::format(R"("ph":"C","cat":"memory","pid":{},"name":{})",
                              pid_of(event.process), json_string(scan.allocator().label()));
      }
      const auto thread = threads_.find(event.track);
      begin_event(R"("ph":"i","s":"t","cat":"cpu_instant_event",)");
      out_ += thread != threads_.end() ? thread->second : process;
      append_time(R"(,"ts":)", event.time_ns);
      append_json_string(out_ += R"(,"name":)", memory_event_name(event.type));
      more_args_.clear();
      append_memory_members(more_args_, event, scan.row());
      end_event(common_args, more_args_);

      begin_event(counter);
      append_time(R"(,"ts":)", event.time_ns);
      append_json_number(more_args_ = R"("allocated":)", event.allocated_bytes);
      append_json_number(more_args_ += R"(,"reserved":)", event.reserved_bytes);
      end_event(more_args_);
    }
  }

  void write_loss(const Loss& loss) {
    begin_event(fmt::format(R"("ph":"i","s":"p","pid":{},"cat":"loss","name":"prof: events lost")",
                            pid_of(loss.process)));
    append_time(R"(,"ts":)", std::max<std::int64_t>(loss.time_ns, 0));
    end_event(fmt::format(R"("cause":{},"count":{})", json_string(loss.cause), loss.count));
  }

  // Returns their stacks. Samples and frames have lists of their own, after the events.
  absl::btree_set<store::FrameId> write_samples() {
    absl::btree_set<store::FrameId> stacks;
    out_ += R"(,"samples":[)";
    is_first_ = true;
    for (store::SampleScan scan(trace_.view().reader(), trace_.view().window()); scan.next();) {
      const auto thread = threads_.find(scan.row().track);
      if (thread == threads_.end() || scan.row().stack == store::FrameId{}) continue;
      stacks.insert(scan.row().stack);
      begin_event(R"("name":"cpu","weight":1,)");
      append_json_number(out_.append(thread->second) += R"(,"sf":)",
                         std::uint64_t{store::number(scan.row().stack)});
      append_time(R"(,"ts":)", scan.row().time);
      out_ += '}';
    }
    out_ += "\n]";
    return stacks;
  }

  // A caller has a lower id than its callees, so from the highest down each is written once.
  void write_frames(absl::btree_set<store::FrameId> frames) {
    store::StoreReader& reader = trace_.view().reader();
    out_ += R"(,"stackFrames":{)";
    for (const char* separator = "\n"; !frames.empty(); separator = ",\n") {
      const store::FrameId id = *frames.rbegin();
      frames.erase(id);
      const store::FrameNode frame = reader.frame(id);
      flush_if_full();
      out_ += fmt::format(R"({}"{}":{{"name":{},"category":{})", separator, store::number(id),
                          json_string(store::read_label(reader, frame.function)),
                          json_string(store::read_label(reader, frame.module)));
      if (frame.parent != store::FrameId{}) {
        frames.insert(frame.parent);
        out_ += fmt::format(R"(,"parent":"{}")", store::number(frame.parent));
      }
      out_ += '}';
    }
    out_ += "\n}";
  }

  struct Label {
    store::NameId id{};
    std::string members;
  };

  const Trace& trace_;
  const ByteSink& sink_;
  trace::Presenter presenter_;
  trace::ProgressMeter meter_;
  std::string out_;
  bool is_first_ = true;
  std::vector<Label> labels_ = std::vector<Label>(4096);
  absl::flat_hash_map<ProcessId, std::int64_t> pids_;
  absl::flat_hash_map<DeviceId, std::int64_t> device_pids_;
  absl::flat_hash_map<TrackId, std::string> threads_;
  store::Memo<SpanId, SpanId> launches_with_arrows_;
  std::string more_args_;
  UniqueIds process_ids_;
  UniqueIds thread_ids_;
  absl::flat_hash_set<std::pair<DeviceId, std::int64_t>> streams_;
};

}  // namespace

void write_chrome_json(const Trace& trace, const ByteSink& sink, const Progress& progress) {
  ChromeWriter(trace, sink, progress).write();
}

}  // namespace prof::exporters
