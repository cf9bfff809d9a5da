#include "collector/import/chrome/document.hpp"

#include <fmt/format.h>
#include <prof/error.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "collector/base/json_report.hpp"
#include "collector/import/chrome/batch_parser.hpp"
#include "collector/import/chrome/json_text.hpp"

namespace prof::import::chrome {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

struct CutOff {};

// The part of the file that has been read and not yet taken. There is a byte to spare before it,
// and the parser's padding after it.
class Window {
 public:
  explicit Window(const DocumentVisitor& visitor) : visitor_(visitor) {}

  [[nodiscard]] std::string_view rest() const { return {bytes_.data() + begin_, end_ - begin_}; }
  char* data() { return bytes_.data() + begin_; }
  [[nodiscard]] std::int64_t offset() const { return offset_; }
  void take(std::size_t count) {
    begin_ += count;
    offset_ += static_cast<std::int64_t>(count);
  }

  // Returns false at the end of the file.
  bool read_more() {
    std::memmove(bytes_.data() + 1, data(), end_ - begin_);
    end_ -= std::exchange(begin_, 1) - 1;
    bytes_.resize(std::max(bytes_.size(), end_ + visitor_.batch_bytes + BatchParser::kPadding));
    const std::size_t count = visitor_.read({bytes_.data() + end_, visitor_.batch_bytes});
    end_ += count;
    return count > 0;
  }

  // The next byte that is not one of `skipped`. A writer that was killed can leave NULs.
  std::optional<char> peek(std::string_view skipped = kJsonSpace) {
    do {
      const std::string_view all = rest();
      take(static_cast<std::size_t>(
          std::ranges::find_if(
              all, [=](char byte) { return byte != 0 && skipped.find(byte) == kNone; }) -
          all.begin()));
    } while (rest().empty() && read_more());
    return rest().empty() ? std::nullopt : std::optional(rest()[0]);
  }

 private:
  const DocumentVisitor& visitor_;
  std::vector<char> bytes_ = std::vector<char>(1);
  std::size_t begin_ = 1;
  std::size_t end_ = 1;
  std::int64_t offset_ = 0;
};

// The last comma that seems to be between two events. If it is not, what is before it cannot parse.
std::size_t guess_cut(std::string_view text) {
  constexpr std::array<std::string_view, 8> kFirstKeys{R"("ph")",  R"("name")", R"("pid")",
                                                       R"("cat")", R"("args")", R"("ts")",
                                                       R"("tid")", R"("dur")"};
  for (std::size_t brace = text.rfind('{'); brace != kNone && brace > 0;
       brace = text.rfind('{', brace - 1)) {
    const std::size_t comma = text.find_last_not_of(kJsonSpace, brace - 1);
    const std::size_t key = text.find_first_not_of(kJsonSpace, brace + 1);
    if (comma == kNone || key == kNone || text[comma] != ',') continue;
    if (std::ranges::any_of(
            kFirstKeys, [&](std::string_view one) { return text.substr(key).starts_with(one); }))
      return comma;
  }
  return kNone;
}

// An odd quote makes one value of all that follows it, and that must not pass for a cut.
bool swallows_events(std::string_view unfinished) {
  if (guess_cut(unfinished) == kNone) return false;
  std::string repaired;
  append_repaired(repaired, unfinished.substr(0, unfinished.find_last_not_of('\0') + 1));
  try {
    return Json::parse(repaired).is_discarded();
  } catch (const Json::parse_error& error) {
    return error.byte <= repaired.size();
  } catch (const Json::exception&) {
    return true;
  }
}

class DocumentReader {
 public:
  explicit DocumentReader(const DocumentVisitor& visitor) : visitor_(visitor), window_(visitor) {}

  std::optional<std::int64_t> read() {
    while (window_.rest().size() < kByteOrderMark.size() && window_.read_more()) {
    }
    if (window_.rest().starts_with(kByteOrderMark)) window_.take(kByteOrderMark.size());
    try {
      // The format lets a bare array go without its end.
      next() == '[' ? read_events(true) : read_object();
    } catch (const CutOff&) {
      if (!has_events_) fail("the file ends before any traceEvents");
      return window_.offset();
    }
    if (!has_events_)
      throw Error("it is JSON, but has no traceEvents up to its end at byte " +
                  std::to_string(window_.offset()));
    if (window_.peek()) fail("there is more after the end of the trace");
    return std::nullopt;
  }

 private:
  [[noreturn]] static void fail(std::string_view cause, std::int64_t offset) {
    throw Error(fmt::format("at byte {}, {}", offset, cause));
  }
  [[noreturn]] void fail(std::string_view cause) const { fail(cause, window_.offset()); }

  char next(std::string_view skipped = kJsonSpace) {
    const std::optional<char> byte = window_.peek(skipped);
    if (!byte) throw CutOff();
    return *byte;
  }
  void expect(char byte) {
    if (next() != byte) fail(fmt::format("there should be a '{}'", byte));
    window_.take(1);
  }

  // Reads on until the window has the whole value at its start, and returns its size. One that is
  // too large is refused, or with `may_skip` taken, and then has no size.
  std::optional<std::size_t> measure_value(bool may_skip) {
    ValueScanner scanner;
    const std::int64_t start = window_.offset();
    for (std::size_t size = 0;;) {
      size += scanner.feed(window_.rest().substr(size));
      if (scanner.is_too_deep())
        fail(fmt::format("a value is nested more than {} deep", kMaxDepth), start);
      if (size > kMaxEventBytes || window_.offset() != start) {
        if (!may_skip) fail("an event is larger than 16 MiB, or a quote or a bracket is missing");
        window_.take(std::exchange(size, 0));
      }
      if (scanner.is_done()) return window_.offset() == start ? std::optional(size) : std::nullopt;
      if (window_.read_more()) continue;
      if (window_.offset() == start && swallows_events(window_.rest()))
        fail("a value never ends: it has a stray quote, or lacks one or a bracket");
      throw CutOff();
    }
  }

  std::optional<std::string> take_value(bool may_skip) {
    const std::optional<std::size_t> size = measure_value(may_skip);
    if (!size) return std::nullopt;
    if (*size == 0) fail("a value is missing");
    std::string value;
    append_repaired(value, window_.rest().substr(0, *size));
    window_.take(*size);
    return value;
  }

  void read_object() {
    expect('{');
    while (next() != '}') {
      if (next() != '"') fail("there should be a key in quotes");
      const std::string key = take_value(false).value_or("");
      expect(':');
      const char first = next();
      if (key == R"("traceEvents")") {
        if (first != '[') fail("traceEvents is not an array");
        read_events(false);
      } else if (const std::optional<std::string> value = take_value(true)) {
        visitor_.on_member(std::string_view(key).substr(1, key.size() - 2), *value);
      }
      if (next() != '}') expect(',');
    }
    window_.take(1);
  }

  void read_events(bool may_lack_end) {
    has_events_ = true;
    window_.take(1);
    constexpr std::string_view kBetween = " \t\r\n,";
    while (!may_lack_end || window_.peek(kBetween)) {
      if (next(kBetween) == ']') return window_.take(1);
      if (window_.rest().size() < visitor_.batch_bytes / 2) window_.read_more();
      if (!read_guessed_batch()) read_scanned_batch();
    }
  }

  // In place, with brackets written over the bytes on either side.
  bool read_guessed_batch() {
    const std::size_t cut = guess_cut(window_.rest());
    if (cut > kMaxEventBytes) return false;  // or there is none
    char* const text = window_.data();
    text[-1] = '[';
    text[cut] = ']';
    const bool is_sound = !parser_.parse({text - 1, cut + 2});
    text[cut] = ',';
    if (!is_sound) return false;
    visitor_.on_events(parser_.events());
    window_.take(cut + 1);
    return true;
  }

  // Finds each event's true end, and repairs its strings. The first may need more of the file.
  void read_scanned_batch() {
    measure_value(false);
    const std::string_view text = window_.rest();
    std::vector<std::pair<std::size_t, std::size_t>> events;
    repaired_ = '[';
    std::size_t end = 0;
    for (std::size_t start = 0;
         start != kNone && text[start] != ']' && (start == 0 || text[start] == '{');
         start = text.find_first_not_of(" \t\r\n,", end)) {
      ValueScanner scanner;
      const std::size_t size = scanner.feed(text.substr(start));
      if (start != 0 && (!scanner.is_done() || size > kMaxEventBytes)) break;
      if (size == 0) fail("there is a stray '}'");
      events.emplace_back(start, size);
      append_repaired(repaired_, text.substr(start, size));
      repaired_ += ',';
      end = start + size;
    }
    if (parse_repaired()) {
      for (const auto& [start, size] : events) {
        append_repaired(repaired_ = '[', text.substr(start, size));
        repaired_ += ',';
        if (const std::optional<std::string> cause = parse_repaired())
          fail("an event is bad: " + *cause, window_.offset() + static_cast<std::int64_t>(start));
      }
      fail("the events are not valid JSON");
    }
    visitor_.on_events(parser_.events());
    window_.take(end);
  }

  std::optional<std::string> parse_repaired() {
    repaired_.back() = ']';
    const std::size_t size = repaired_.size();
    repaired_.resize(size + BatchParser::kPadding);
    return parser_.parse({repaired_.data(), size});
  }

  const DocumentVisitor& visitor_;
  Window window_;
  BatchParser parser_;
  std::string repaired_;
  bool has_events_ = false;
};

}  // namespace

std::optional<std::int64_t> read_document(const DocumentVisitor& visitor) {
  return DocumentReader(visitor).read();
}

}  // namespace prof::import::chrome
