#include "collector/import/oom_snapshot.hpp"

#include <fmt/format.h>

#include <istream>

#include "collector/base/gzip.hpp"
#include "collector/base/json_report.hpp"
#include "memstats/model/report_json.hpp"

namespace prof::import {
namespace {

using store::MemoryOp;
using store::MemoryRow;

constexpr int kMaxDepth = 16;

std::uint64_t whole_number(const Json& json) {
  if (!json.is_number_unsigned())
    throw Error(fmt::format("{:.40} is not a size or an address", dump(json)));
  return json.get<std::uint64_t>();
}

class FileBuffer : public std::streambuf {
 public:
  explicit FileBuffer(const std::filesystem::path& path) : reader_(path) {}

 private:
  int_type underflow() override {
    setg(bytes_.data(), bytes_.data(), bytes_.data() + reader_.read(bytes_));
    return gptr() != egptr() ? traits_type::to_int_type(*gptr()) : traits_type::eof();
  }

  FileReader reader_;
  std::string bytes_ = std::string(64 << 10, 0);
};

class SnapshotReader {
 public:
  explicit SnapshotReader(tree::TraceBuilder& builder) : builder_(builder) {}

  void read(std::istream& source) {
    // Each row is taken as it is parsed, so that the document never holds them.
    const Json header =
        Json::parse(source, [this](int depth, Json::parse_event_t event, Json& json) {
          if (depth > kMaxDepth) throw Error("it is nested too deeply");
          if (depth == 1 && event == Json::parse_event_t::key) key_ = json;
          if (depth != 2 || event != Json::parse_event_t::array_end) return true;
          if (key_ == "blocks" || key_ == "segments") add_row(json);
          return false;
        });
    if (header.at(memstats::kSnapshotKey) != memstats::kSnapshotVersion)
      throw Error("it is of a newer version; upgrade prof to open it");
    store(header);
  }

 private:
  store::LabelId label_of(const Json& text) {
    const auto& name = text.get_ref<const std::string&>();
    return name.empty() ? store::LabelId{} : store::label_of(builder_.intern(name));
  }

  void add_row(const Json& row) {
    const std::uint64_t bytes = whole_number(row.at(1));
    rows_.push_back(
        {.address = whole_number(row.at(0)),
         .bytes = bytes,
         .stream = whole_number(row.at(2)),
         .padding = static_cast<std::uint32_t>(bytes - std::min(bytes, whole_number(row.at(4)))),
         .label = label_of(row.at(3)),
         .op = key_ == "blocks" ? MemoryOp::Allocate : MemoryOp::Reserve,
         .flags = static_cast<std::uint8_t>(whole_number(row.at(5)) & MemoryRow::kMobilityMask)});
  }

  void store(const Json& header) {
    const std::string program = header.at("program");
    const ProcessId process =
        builder_
            .add_process(
                {.pid = header.at("pid"), .name = program, .command = program, .running = false})
            .id;
    tree::MemoryBuilder& memory =
        builder_.add_allocator({.process = process,
                                .name = header.at("allocator"),
                                .place = header.at("place"),
                                .capacity_bytes = whole_number(header.at("capacity_bytes")),
                                .offloaded_bytes = whole_number(header.at("offloaded_bytes"))});
    memory.replace_all(0, std::move(rows_));
    const Json& request = header.at("request");
    const std::uint64_t bytes = whole_number(request.at("bytes"));
    // The others were for earlier requests, and a snapshot has no earlier time to put them at.
    for (const Json& action : header.value("actions", Json::array())) {
      if (action.at("requested_bytes") == bytes ||
          action.at("allocations") == header.at("allocations"))
        memory.act({}, memstats::action_from_json(action));
    }
    memory.fail({.bytes = bytes,
                 .stream = whole_number(request.at("stream")),
                 .label = label_of(request.at("pool"))});
    builder_.set_property("source", "oom_snapshot");
  }

  tree::TraceBuilder& builder_;
  std::string key_;
  std::vector<MemoryRow> rows_;
};

}  // namespace

std::int64_t import_oom_snapshot(const Source& source, tree::TraceBuilder& builder) {
  FileBuffer buffer(source.path);
  std::istream stream(&buffer);
  try {
    SnapshotReader(builder).read(stream);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw Error(fmt::format("the snapshot is damaged: {}", what.substr(what.find("] ") + 2)));
  } catch (const std::invalid_argument& error) {
    throw Error(error.what());
  }
  return 0;
}

}  // namespace prof::import
