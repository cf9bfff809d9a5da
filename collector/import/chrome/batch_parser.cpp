#include "collector/import/chrome/batch_parser.hpp"

#include <absl/strings/match.h>
#include <simdjson.h>

#include <cstring>
#include <vector>

#include "collector/import/chrome/json_text.hpp"

namespace prof::import::chrome {
namespace {

namespace json = simdjson::ondemand;

static_assert(BatchParser::kPadding >= simdjson::SIMDJSON_PADDING);

struct Rejected {
  std::string cause;
};

// A token comes with the space after it.
std::string_view trimmed(std::string_view token) {
  while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  return token;
}

// By JSON's grammar alone, since its value is not needed and may be too large for any type.
bool is_number(std::string_view text) {
  const auto take = [&](char letter) {
    return text.starts_with(letter) && (text.remove_prefix(1), true);
  };
  const auto take_digits = [&] {
    std::size_t count = 0;
    while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
    text.remove_prefix(count);
    return count > 0;
  };
  take('-');
  if (!take('0') && !take_digits()) return false;
  if (take('.') && !take_digits()) return false;
  if (take('e') || take('E')) {
    if (!take('+')) take('-');
    if (!take_digits()) return false;
  }
  return text.empty();
}

// Python and PyTorch write these bare, which JSON does not allow.
std::string_view as_non_finite(std::string_view token) {
  const bool is_negative = token.starts_with('-');
  const std::string word(token.substr(is_negative ? 1 : 0, 16));
  if (absl::EqualsIgnoreCase(word, "nan")) return R"("nan")";
  if (absl::EqualsIgnoreCase(word, "inf") || absl::EqualsIgnoreCase(word, "infinity"))
    return is_negative ? R"("-inf")" : R"("inf")";
  throw Rejected{"'" + std::string(token.substr(0, 40)) + "' is not a JSON value"};
}

std::string_view key_of(json::field& field) {
  const char* const start = field.key().raw();
  const char* end = start;
  bool has_escape = false;
  for (; *end != '"'; ++end) {
    if (*end != '\\') continue;
    has_escape = true;
    ++end;
  }
  if (has_escape) field.unescaped_key().value();
  return {start, end};
}

// Checks it, and returns it as JSON.
std::string_view scalar(json::value value, std::string_view token) {
  token = trimmed(token);
  if (token.starts_with('"')) {
    if (token.contains('\\')) {
      value.get_string().value();
    } else {
      value.get_raw_json_string().value();
    }
    return token;
  }
  return is_number(token) || token == "true" || token == "false" || token == "null"
             ? token
             : as_non_finite(token);
}

bool is_container(std::string_view token) { return token[0] == '{' || token[0] == '['; }

}  // namespace

class BatchParser::State {
 public:
  void parse(std::string_view text) {
    events.clear();
    args_.clear();
    first_args_.clear();
    // Views of it must stay valid. At worst "nan," gains two quotes.
    containers_.clear();
    containers_.reserve(2 * text.size());
    json::document document = parser_.iterate(text.data(), text.size(), text.size() + kPadding);
    for (json::value element : document.get_array()) {
      if (element.raw_json_token()[0] != '{') throw Rejected{"an event must be an object"};
      first_args_.push_back(args_.size());
      read_event(element.get_object(), events.emplace_back());
    }
    if (document.current_location().error() != simdjson::OUT_OF_BOUNDS)
      throw Rejected{"its brackets do not match"};
    first_args_.push_back(args_.size());
    for (std::size_t index = 0; index < events.size(); ++index)
      events[index].args =
          std::span(args_).subspan(first_args_[index], first_args_[index + 1] - first_args_[index]);
  }

  std::vector<Event> events;

 private:
  // NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxDepth.
  void copy(json::value value, int depth) {
    const std::string_view token = value.raw_json_token();
    if (!is_container(token)) {
      containers_ += scalar(value, token);
      return;
    }
    if (depth > kMaxDepth) throw Rejected{"it is nested too deeply"};
    containers_ += token[0];
    if (token[0] == '[') {
      for (json::value element : value.get_array()) {
        copy(element, depth + 1);
        containers_ += ',';
      }
    } else {
      for (json::field field : value.get_object()) {
        containers_.append(1, '"').append(key_of(field)).append("\":");
        copy(field.value(), depth + 1);
        containers_ += ',';
      }
    }
    if (containers_.back() == ',') containers_.pop_back();
    containers_ += token[0] == '[' ? ']' : '}';
  }

  std::string_view json_of(json::value value, int depth) {
    const std::string_view token = value.raw_json_token();
    if (!is_container(token)) return scalar(value, token);
    const std::size_t start = containers_.size();
    copy(value, depth);
    return std::string_view(containers_).substr(start);
  }

  // A string without its quotes and escapes, nothing for null, and the JSON of anything else.
  std::string_view text_of(json::value value) {
    const std::string_view token = value.raw_json_token();
    if (token[0] == '"' && token.contains('\\')) return value.get_string();
    const std::string_view text = json_of(value, 2);
    if (text[0] == '"') return text.substr(1, text.size() - 2);
    return text != "null" ? text : "";
  }

  std::optional<std::int64_t> time_of(json::value value, std::string_view key) {
    const std::string_view text = text_of(value);
    const std::optional<std::int64_t> ns = microseconds_to_ns(text);
    if (ns || text.empty()) return ns;
    throw Rejected{std::string(key) + " is '" + std::string(text.substr(0, 40)) +
                   "', which is not a number of microseconds within 146 years"};
  }

  void read_args(json::value value) {
    if (value.raw_json_token()[0] != '{') {
      if (const std::string_view text = json_of(value, 2); text != "null")
        args_.push_back({"value", text});
      return;
    }
    for (json::field field : value.get_object()) {
      const std::string_view key = key_of(field);
      args_.push_back({key, json_of(field.value(), 3)});
    }
  }

  void read_scoped_id(json::value value, Event& event) {
    for (json::field field : value.get_object()) {
      event.is_id_global = key_of(field) == "global";
      event.id = text_of(field.value());
    }
  }

  void read_event(json::object object, Event& event) {
    for (json::field field : object) {
      const std::string_view key = key_of(field);
      const json::value value = field.value();
      if (key == "ph") {
        const std::string_view phase = text_of(value);
        event.phase = phase.size() == 1 ? phase[0] : '?';
      } else if (key == "ts") {
        event.time = time_of(value, key);
      } else if (key == "pid") {
        event.pid = text_of(value);
      } else if (key == "tid") {
        event.tid = text_of(value);
      } else if (key == "cat") {
        event.category = text_of(value);
      } else if (key == "dur") {
        event.duration = time_of(value, key);
      } else if (key == "name") {
        event.name = text_of(value);
      } else if (key == "args") {
        read_args(value);
      } else if (key == "id") {
        event.id = text_of(value);
      } else if (key == "id2") {
        read_scoped_id(value, event);
      } else if (key == "scope") {
        event.id_scope = text_of(value);
      } else {
        json_of(value, 2);
      }
    }
  }

  json::parser parser_;
  std::vector<Arg> args_;
  std::vector<std::size_t> first_args_;
  std::string containers_;
};

BatchParser::BatchParser() : state_(std::make_unique<State>()) {}
BatchParser::~BatchParser() = default;

std::optional<std::string> BatchParser::parse(std::string_view array) {
  try {
    state_->parse(array);
    return std::nullopt;
  } catch (const simdjson::simdjson_error& error) {
    return std::string("it is not valid JSON: ") + error.what();
  } catch (Rejected& rejected) {
    return std::move(rejected.cause);
  }
}

std::span<const Event> BatchParser::events() const { return state_->events; }

}  // namespace prof::import::chrome
