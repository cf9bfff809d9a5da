#include <fmt/format.h>

#include "collector/base/json_report.hpp"
#include "collector/drain/work.hpp"
#include "collector/import/nsys/host.hpp"

namespace prof::import::nsys {
namespace {

using drain::add_member;

enum class Type : std::uint8_t { Other, Category, Domain, ThreadName, Mark, Scope, Range };

// The second of each pair is for events that came from an NVTXT file.
Type type_of(TableRows& row) {
  switch (row.find("eventType").value_or(59)) {
    case 33:
    case 64:
      return Type::Category;
    case 34:
    case 65:
      return Type::Mark;
    case 39:
      return Type::ThreadName;
    case 59:
    case 70:
      return Type::Scope;
    case 60:
    case 71:
      return Type::Range;
    case 75:
      return Type::Domain;
    default:
      return Type::Other;
  }
}

// PyTorch's emit_nvtx() writes "aten::mm, seq = 3, op_id = 41, sizes = [[8, 64], [64, 32]]", which
// would give each call a name of its own. Returns the name, and adds the rest to `args`.
std::string_view take_torch_fields(std::string_view text, std::string& args) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kFieldsFromLast{
      {{", input_op_ids = ", "input_op_ids"},
       {", sizes = ", "shapes"},
       {", op_id = ", "op_id"},
       {", seq = ", "seq"}}};
  constexpr std::size_t kLongestList = 4096;
  if (!text.contains(", op_id = ") && !text.contains(", seq = ")) {
    return text;
  }
  for (const auto& [marker, key] : kFieldsFromLast) {
    const std::size_t place = text.rfind(marker);
    if (place == std::string_view::npos) continue;
    const std::string_view value = text.substr(place + marker.size());
    if (value.size() <= kLongestList && std::ranges::count(value, '[') < 500 &&
        Json::accept(value)) {
      args += fmt::format(R"({}"{}":{})", args.empty() ? "" : ",", key, dump(Json::parse(value)));
    } else {
      add_member(args, key, value);
    }
    text = text.substr(0, place);
  }
  return text;
}

void add_payload(TableRows& row, std::string& args) {
  for (const char* column : {"int64Value", "uint32Value", "int32Value"}) {
    if (const auto value = row.find(column)) return add_member(args, "payload", *value);
  }
  for (const char* column : {"doubleValue", "floatValue"}) {
    if (const auto value = row.real(column)) return add_member(args, "payload", *value);
  }
  if (const auto bits = row.find("uint64Value")) {
    args += fmt::format(R"({}"payload":{})", args.empty() ? "" : ",",
                        static_cast<std::uint64_t>(*bits));
  }
}

class NvtxReader {
 public:
  explicit NvtxReader(Session& session) : session_(session) {}

  // A name can come after the events that use it.
  void read() {
    for (TableRows row = session_.rows("NVTX_EVENTS"); row.next();) read_name(row);
    for (TableRows row = session_.rows("NVTX_EVENTS"); row.next();) read_event(row);
  }

 private:
  // A process, a domain, and a category or kDomainItself.
  using Key = std::tuple<std::int64_t, std::int64_t, std::int64_t>;
  static constexpr std::int64_t kDomainItself = -1;

  static Key key_of(TableRows& row, std::int64_t category) {
    return {Session::process_key(row.number("globalTid")), row.number("domainId"), category};
  }

  std::string message_of(TableRows& row) {
    std::string registered = session_.string(row.find("textId"));
    return registered.empty() ? row.text("text") : std::move(registered);
  }

  void read_name(TableRows& row) {
    const Type type = type_of(row);
    if (type == Type::Domain) names_[key_of(row, kDomainItself)] = message_of(row);
    if (type == Type::Category) names_[key_of(row, row.number("category"))] = message_of(row);
    if (type == Type::ThreadName) session_.name_thread(row.number("globalTid"), message_of(row));
  }

  // The same as those of a recording.
  std::string args_of(TableRows& row) {
    std::string args;
    const auto add_named = [&](std::string_view key, std::int64_t id, std::int64_t category) {
      if (id == 0) return;
      const auto name = names_.find(key_of(row, category));
      name != names_.end() ? add_member(args, key, name->second) : add_member(args, key, id);
    };
    add_named("domain", row.number("domainId"), kDomainItself);
    add_named("category", row.number("category"), row.number("category"));
    if (const auto color = row.find("color"))
      add_member(args, "color", fmt::format("#{:06x}", *color & 0xff'ffff));
    add_payload(row, args);
    return args;
  }

  void read_event(TableRows& row) {
    const Type type = type_of(row);
    if (type < Type::Mark) return;
    const std::int64_t thread = row.number("globalTid");
    std::string args = args_of(row);
    const store::NameId name = session_.builder().intern(take_torch_fields(message_of(row), args));
    if (type == Type::Mark) {
      return session_.timeline().add_instant(session_.thread(thread), name, row.required("start"),
                                             args);
    }
    std::optional<Timeline::Span> span = session_.span_of(row);
    if (!span) return;
    span->name = name;
    span->track =
        type == Type::Scope ? session_.thread(thread) : session_.async_track(thread, "ranges");
    session_.timeline().add_span(*span, args);
  }

  Session& session_;
  absl::flat_hash_map<Key, std::string> names_;
};

}  // namespace

void read_nvtx(Session& session) { NvtxReader(session).read(); }

}  // namespace prof::import::nsys
