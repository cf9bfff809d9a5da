#include "collector/drain/device_events.hpp"

#include <algorithm>
#include <cstring>

#include "tracer/wire/hash.hpp"

namespace prof::drain {
namespace {

using wire::Type;

// Waiting a little puts the buffers of one flush in order, and brings the next clock reading.
constexpr std::int64_t kHoldNs = 150'000'000;
constexpr std::size_t kMaxHeld = 16384;
constexpr std::int64_t kFutureSlackNs = 1'000'000'000;
constexpr std::uint64_t kMaxDevices = 256;

}  // namespace

DeviceEvents::DeviceEvents(tree::TraceBuilder& builder, ProcessId process, const TraceClock& clock,
                           LaunchTable& launches, const RecordedTimes& recorded, bool is_late)
    : builder_(builder),
      process_(process),
      clock_(clock),
      launches_(launches),
      recorded_(recorded),
      is_late_(is_late) {}

DeviceSource& DeviceEvents::source(std::uint64_t number) {
  std::unique_ptr<DeviceSource>& found = sources_[number % sources_.size()];
  if (!found) found = std::make_unique<DeviceSource>(builder_, process_, launches_.new_space());
  return *found;
}

std::shared_ptr<Work> DeviceEvents::define_work(std::uint64_t source, const prof_work& fields,
                                                const std::string& name) {
  if (source >= wire::kMaxSources || fields.kind > PROF_WORK_FREE || fields.device >= kMaxDevices)
    return nullptr;
  const auto intern = [&] { return builder_.intern(name_of(fields, name), kind_of(fields)); };
  // A kernel comes again with each new grid, and demangling is slow.
  const XXH128_hash_t hash = XXH3_128bits(name.data(), name.size());
  return std::make_shared<Work>(Work{
      .source = static_cast<std::uint32_t>(source),
      .fields = fields,
      .name = fields.kind == PROF_WORK_KERNEL ? kernel_names_.get({hash.low64, hash.high64}, intern)
                                              : intern(),
      .args = args_of(fields)});
}

void DeviceEvents::add_launch(std::uint64_t number, std::uint64_t correlation,
                              const LaunchTable::Launch& launch) {
  launches_.add(source(number).launch_space(), correlation, launch);
}

void DeviceEvents::add_activity(const std::shared_ptr<Work>& work, std::int64_t time,
                                Fields fields) {
  Activity& activity = activities_.emplace_back();
  activity.work = work;
  activity.sent_at = time;
  activity.correlation = fields[0];
  activity.start_ns = fields[1];
  activity.end_ns = is_moment(work->fields) ? fields[1] : fields[2];
  if (fields.size() == 3) return;
  activity.details = std::make_unique<Details>();
  std::memcpy(activity.details.get(), &fields[3], sizeof(Details));
}

void DeviceEvents::add_captured_node(std::int64_t time, std::uint64_t source, std::uint64_t node,
                                     std::optional<store::NameId> scope) {
  changes_.push_back(
      {.time = time, .type = Type::NodeCaptured, .fields = {source, node}, .scope = scope});
}

bool DeviceEvents::add_record(Type type, std::int64_t time, Fields fields,
                              const std::string& text) {
  constexpr std::size_t kLongestWarning = 1024;
  switch (type) {
    case Type::Source:
      source(fields[0]).set_type(text);
      return true;
    case Type::Warning:
      builder_.warn(std::string_view(text).substr(0, kLongestWarning));
      return true;
    case Type::DeviceLoss:
      builder_.lose(
          process_,
          fields[0] == PROF_LOSS_DROPPED ? cause::kDeviceDropped : cause::kDeviceUnfinished,
          static_cast<std::uint32_t>(std::min<std::uint64_t>(fields[1], UINT32_MAX)), time);
      return true;
    case Type::DeviceInfo: {
      prof_device_info info{};
      if (text.size() != sizeof info || fields[1] >= kMaxDevices) return false;
      std::memcpy(&info, text.data(), sizeof info);
      descriptions_.push_back(
          {.source = fields[0], .ordinal = static_cast<std::uint32_t>(fields[1]), .info = info});
      return true;
    }
    case Type::ClockPair:
    case Type::DeviceUsage:
      if (fields[1] >= kMaxDevices && (fields[1] != PROF_ALL_DEVICES || type != Type::ClockPair))
        return false;
      [[fallthrough]];
    case Type::NodeCloned:
      changes_.push_back({.time = time, .type = type, .fields = {}});
      std::copy_n(fields.begin(), wire::fields_of(type), changes_.back().fields.begin());
      return true;
    default:
      return false;
  }
}

void DeviceEvents::apply_before(std::int64_t horizon) {
  const bool is_due = (!activities_.empty() && activities_.front().sent_at < horizon - kHoldNs) ||
                      (!changes_.empty() && changes_.front().time < horizon - kHoldNs);
  if (is_due || activities_.size() + changes_.size() >= kMaxHeld) apply(horizon);
}

void DeviceEvents::close() {
  apply(INT64_MAX);
  for (const std::unique_ptr<DeviceSource>& one : sources_) {
    if (one) one->close();
  }
}

void DeviceEvents::apply(std::int64_t until) {
  for (const Description& one : std::exchange(descriptions_, {}))
    source(one.source).describe(one.ordinal, one.info);
  std::ranges::stable_sort(changes_, {}, &Change::time);
  const auto later_changes = std::ranges::lower_bound(changes_, until, {}, &Change::time);
  std::for_each(changes_.begin(), later_changes, [this](const Change& change) { apply(change); });
  changes_.erase(changes_.begin(), later_changes);

  // Sorting their places is quicker than sorting them.
  std::vector<std::pair<std::uint64_t, std::uint32_t>> order;
  order.reserve(activities_.size());
  for (std::uint32_t index = 0; index < activities_.size(); ++index) {
    if (activities_[index].sent_at < until) order.emplace_back(activities_[index].start_ns, index);
  }
  if (!std::ranges::is_sorted(order))
    std::ranges::stable_sort(order, {}, [](const auto& place) { return place.first; });
  const std::int64_t now = clock_.now();
  for (const auto& [start, index] : order) store(activities_[index], now);
  std::erase_if(activities_, [=](const Activity& activity) { return activity.sent_at < until; });
}

void DeviceEvents::apply(const Change& change) {
  const auto& [number, first, second, third] = change.fields;
  const auto ordinal = static_cast<std::uint32_t>(first);
  if (change.type == Type::ClockPair) {
    source(number).add_clock_pair(ordinal, second, third);
  } else if (change.type == Type::DeviceUsage) {
    source(number).report_usage(ordinal, change.time, static_cast<std::int64_t>(second),
                                static_cast<std::int64_t>(third));
  } else if (change.type == Type::NodeCaptured) {
    source(number).set_capturing_scope(first, change.scope);
  } else {
    source(number).set_capturing_scope(first, source(number).capturing_scope(second));
  }
}

void DeviceEvents::store(const Activity& activity, std::int64_t now) {
  const Work& work = *activity.work;
  DeviceSource& from = source(work.source);
  const std::int64_t limit = now + kFutureSlackNs;
  const std::uint64_t duration = activity.end_ns - activity.start_ns;
  if (activity.start_ns == 0 || duration > static_cast<std::uint64_t>(limit)) {
    return builder_.lose(process_, cause::kDeviceTime, 1, activity.sent_at);
  }
  const DeviceClock::Interval mapped =
      from.clock_of(work.fields).map(activity.start_ns, static_cast<std::int64_t>(duration));
  const std::int64_t zero = clock_.monotonic_start_ns();
  if (mapped.start < zero && is_late_) return;
  if (mapped.start < zero || mapped.start > zero + limit - mapped.duration) {
    return builder_.lose(process_, cause::kDeviceTime, 1, activity.sent_at);
  }

  store::Row row{.start = mapped.start - zero,
                 .end = mapped.start - zero + mapped.duration,
                 .name = work.name};
  const tree::StreamBuilder::Launch launch =
      activity.correlation != 0
          ? launches_.find(from.launch_space(), activity.correlation, row.start)
          : std::nullopt;
  // CUPTI reports a poll that succeeds as a wait, and polls are not recorded.
  if (!launch && activity.correlation != 0 && work.fields.kind == PROF_WORK_WAIT) return;
  // Kept in a pause too, since what is live afterwards depends on it.
  if (work.fields.kind >= PROF_WORK_ALLOCATE) {
    const Details details = activity.details ? *activity.details : Details{};
    store::MemoryRow call{.time = row.start, .address = details.handle, .bytes = details.bytes};
    if (launch) call.origin = {.span = launch->id, .site = builder_.site_of(launch->path)};
    return from.add_memory(work.fields, call);
  }
  // Some devices are traced through a pause, since turning that off can deadlock.
  if (!launch && !recorded_.includes(row.start)) return;

  std::string_view args = work.args;
  if (activity.details) {
    add_details(activity, row);
    args = args_;
  }
  tree::StreamBuilder& track = from.track_for(work.fields);
  if (is_moment(work.fields)) return track.add_instant(row, launch, args);
  row.bits = work.fields.kind != PROF_WORK_OVERHEAD ? store::Row::kOnDevice : 0;
  track.add_span(row, launch, args);
}

void DeviceEvents::add_details(const Activity& activity, const store::Row& row) {
  const Work& work = *activity.work;
  const Details& details = *activity.details;
  args_ = work.args;
  if (details.handle != 0)
    add_member(args_, work.fields.kind == PROF_WORK_WAIT ? "event" : "address", details.handle);
  add_bytes(args_, details.bytes, row.duration());
  for (const auto& [key, ns] :
       {std::pair("queued_ns", details.queued_ns), std::pair("submitted_ns", details.submitted_ns),
        std::pair("completed_ns", details.completed_ns)}) {
    if (ns != 0)
      add_member(args_, key, static_cast<std::uint64_t>(row.start) + (ns - activity.start_ns));
  }
  if (details.graph_node == 0) return;
  if (const std::optional<store::NameId> scope =
          source(work.source).capturing_scope(details.graph_node)) {
    add_member(args_, "captured_in", *scope_names_.get(*scope, [&] {
      return std::make_shared<const std::string>(builder_.text_of(*scope));
    }));
  }
}

}  // namespace prof::drain
