#include "collector/import/nsys/session.hpp"

#include <fmt/format.h>

#include "collector/base/units.hpp"
#include "collector/store/trace_file.hpp"

namespace prof::import::nsys {
namespace {

// The strings include the program's whole output.
constexpr std::size_t kMaxStringBytes = 256 << 10;

}  // namespace

Session::Session(const Source& source, tree::TraceBuilder& builder)
    : builder_(builder),
      database_(store::open_database(source.name, source.path)),
      strings_(sqlite::open_scratch("cannot keep its strings in the temporary folder",
                                    "string(id INTEGER PRIMARY KEY, value)")),
      timeline_(source, builder) {
  // They are copied because a file that was cut down by hand has no index to find them by.
  for (TableRows row = rows("StringIds"); row.next();) {
    strings_.run("REPLACE INTO string VALUES(?, ?)", row.required("id"),
                 row.bytes("value").substr(0, kMaxStringBytes));
  }
}

std::string Session::string(std::optional<std::int64_t> id) {
  if (!id) return {};
  sqlite::Rows found = strings_.query("SELECT value FROM string WHERE id = ?", *id);
  return found.next() ? to_utf8(found.bytes(0)) : std::string();
}

Process& Session::process(std::int64_t global) {
  Process*& known = processes_[process_key(global)];
  if (known == nullptr)
    known = &timeline_.add_process({.pid = tid_of(process_key(global)), .running = false});
  return *known;
}

Timeline::TrackRef Session::add_track(Track track, Timeline::Layout layout) {
  // Each process counts its correlation ids from 1.
  const std::uint32_t space = store::number(track.process);
  return timeline_.add_track(std::move(track), layout, space);
}

Timeline::TrackRef Session::thread(std::int64_t global) {
  if (const auto found = threads_.find(global); found != threads_.end()) return found->second;
  return threads_[global] = add_track({.process = process(global).id,
                                       .kind = TrackKind::Thread,
                                       .name = fmt::format("thread {}", tid_of(global)),
                                       .tid = tid_of(global)},
                                      Timeline::Layout::Nested);
}

Timeline::TrackRef Session::async_track(std::int64_t global, std::string_view name) {
  const auto [entry, is_new] = async_tracks_.try_emplace({process_key(global), name});
  if (is_new) {
    entry->second = add_track(
        {.process = process(global).id, .kind = TrackKind::Async, .name = std::string(name)},
        Timeline::Layout::Flat);
  }
  return entry->second;
}

std::optional<Timeline::Span> Session::span_of(TableRows& row) {
  const std::int64_t start = row.required("start");
  const std::optional<std::int64_t> end = row.find("end");
  if (!end) return {{.start = start, .end = Timeline::kNever, .flags = store::Row::kUnfinished}};
  if (*end > Timeline::kMaxTime || start < -Timeline::kMaxTime)
    row.refuse("has an impossible time");
  if (*end >= start) return {{.start = start, .end = *end}};
  ++backward_rows_[row.table()];
  return std::nullopt;
}

void Session::name_processes() {
  for (TableRows row = rows("PROCESSES"); row.next();) {
    const auto found = processes_.find(process_key(row.number("globalPid")));
    if (found == processes_.end()) continue;
    const std::string path = row.text("name");
    found->second->name = found->second->command = path.substr(path.find_last_of("/\\") + 1);
  }
  for (TableRows row = rows("TARGET_INFO_SYSTEM_ENV"); row.next();) {
    if (row.bytes("name") != "Hostname") continue;
    for (const auto& [key, process] : processes_) {
      if (key >> 24 == row.number("globalVid") >> 48) process->host = row.text("value");
    }
  }
}

void Session::name_threads() {
  for (TableRows row = rows("ThreadNames"); row.next();) {
    const std::int64_t global = row.number("globalTid");
    if (threads_.contains(global)) given_names_.try_emplace(global, string(row.find("nameId")));
  }
  for (const auto& [global, track] : threads_) {
    const std::string& name = given_names_[global];
    if (name.empty()) continue;
    timeline_.track(track).name = name;
    // Older exports have no table of processes.
    if (Process& owner = process(global); owner.name.empty() && owner.pid == tid_of(global))
      owner.name = owner.command = name;
  }
}

std::int64_t Session::build(const Timeline::NoteReader& read_note) {
  name_processes();
  name_threads();
  for (const auto& [table, count] : backward_rows_) {
    builder_.warn(fmt::format("left out {} of {} with an end before the start",
                              count_of(count, "row", "rows"), table));
  }
  return timeline_.build({}, read_note);
}

}  // namespace prof::import::nsys
