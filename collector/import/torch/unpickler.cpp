#include "collector/import/torch/unpickler.hpp"

#include <fmt/format.h>
#include <prof/error.hpp>

#include <algorithm>
#include <vector>

namespace prof::import::torch {
namespace {

using Ref = Pickle::Ref;
using Type = Pickle::Type;

constexpr std::uint64_t kMaxItemBytes = 16 << 20;
constexpr std::size_t kMaxStack = 16 << 20;
constexpr std::uint64_t kOldestProtocol = 2;
constexpr std::uint64_t kNewestProtocol = 5;
constexpr Ref kUnset{UINT32_MAX};

// Named as in Python's pickletools.
enum class Op : std::uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Pop = '0',
  PopMark = '1',
  Dup = '2',
  BinBytes = 'B',
  ShortBinBytes = 'C',
  BinFloat = 'G',
  BinInt = 'J',
  BinInt1 = 'K',
  BinInt2 = 'M',
  None = 'N',
  BinString = 'T',
  ShortBinString = 'U',
  BinUnicode = 'X',
  EmptyList = ']',
  Append = 'a',
  Dict = 'd',
  Appends = 'e',
  BinGet = 'h',
  LongBinGet = 'j',
  List = 'l',
  BinPut = 'q',
  LongBinPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Proto = 0x80,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  NewTrue = 0x88,
  NewFalse = 0x89,
  Long1 = 0x8a,
  Long4 = 0x8b,
  ShortBinUnicode = 0x8c,
  BinUnicode8 = 0x8d,
  BinBytes8 = 0x8e,
  EmptySet = 0x8f,
  AddItems = 0x90,
  FrozenSet = 0x91,
  Memoize = 0x94,
  Frame = 0x95,
  ByteArray8 = 0x96,
};

[[noreturn]] void refuse(std::uint8_t opcode) {
  constexpr std::pair<std::uint8_t, std::string_view> kCalls[] = {
      {'c', "GLOBAL"}, {0x93, "STACK_GLOBAL"}, {'R', "REDUCE"},     {'b', "BUILD"}, {'i', "INST"},
      {'o', "OBJ"},    {0x81, "NEWOBJ"},       {0x92, "NEWOBJ_EX"}, {0x82, "EXT1"}, {0x83, "EXT2"},
      {0x84, "EXT4"},  {'P', "PERSID"},        {'Q', "BINPERSID"}};
  for (const auto& [code, name] : kCalls) {
    if (code == opcode)
      throw Error(fmt::format("a snapshot is plain data, and {} would import or call code", name));
  }
  throw Error(fmt::format("{:#04x} is not an opcode for plain data", opcode));
}

class Input {
 public:
  explicit Input(const ByteSource& source) : source_(source) {}

  [[nodiscard]] std::uint64_t offset() const { return taken_ - rest_.size(); }
  bool is_at_end() { return rest_.empty() && !refill(); }

  std::uint8_t byte() {
    need_more();
    const auto value = static_cast<std::uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return value;
  }
  // The lowest byte is first.
  std::uint64_t number(unsigned bytes) {
    std::uint64_t value = 0;
    for (unsigned index = 0; index < bytes; ++index) value |= std::uint64_t{byte()} << 8 * index;
    return value;
  }
  // After a length of that many bytes. Valid until the next call.
  std::string_view counted(unsigned length_bytes) {
    const std::uint64_t size = number(length_bytes);
    if (size > kMaxItemBytes)
      throw Error(fmt::format("an item of {} bytes is over the limit of 16 MiB", size));
    for (item_.clear(); item_.size() < size;) {
      need_more();
      const std::string_view part = rest_.substr(0, size - item_.size());
      item_ += part;
      rest_.remove_prefix(part.size());
    }
    return item_;
  }

 private:
  void need_more() {
    if (is_at_end()) throw Error("the pickle is cut off");
  }
  bool refill() {
    rest_ = {buffer_.data(), source_(buffer_)};
    taken_ += rest_.size();
    return !rest_.empty();
  }

  const ByteSource& source_;
  std::string buffer_ = std::string(64 << 10, 0);
  std::string_view rest_;
  std::uint64_t taken_ = 0;
  std::string item_;
};

class Unpickler {
 public:
  Unpickler(const ByteSource& source, Pickle& pickle) : in_(source), pickle_(pickle) {}

  Ref run() {
    std::uint64_t start = 0;
    try {
      for (Op op = Op::Stop; (op = static_cast<Op>(in_.byte())) != Op::Stop; start = in_.offset())
        apply(op);
      if (stack_.size() != 1 || !marks_.empty())
        throw Error("the pickle does not end on one value");
      if (in_.offset() < frame_end_) throw Error("the pickle ends within a frame");
      ++start;
      if (!in_.is_at_end()) throw Error("more follows the end of the pickle");
    } catch (const Error& error) {
      throw Error(fmt::format("at byte {}: {}", start, error.what()));
    }
    return stack_.back();
  }

 private:
  void apply(Op op) {
    switch (op) {
      case Op::Proto:
        return check_protocol(in_.byte());
      case Op::Frame:
        return begin_frame(in_.number(8));
      case Op::Mark:
        return mark();
      case Op::Pop:
        return pop();
      case Op::PopMark:
        return stack_.resize(take_mark());
      case Op::Dup:
        return push(top());
      case Op::Memoize:
        return memo_.push_back(top());
      case Op::BinPut:
        return remember(in_.number(1));
      case Op::LongBinPut:
        return remember(in_.number(4));
      case Op::BinGet:
        return recall(in_.number(1));
      case Op::LongBinGet:
        return recall(in_.number(4));
      case Op::None:
        return push(pickle_.add(Type::None));
      case Op::NewFalse:
        return push(pickle_.add(Type::Bool, 0));
      case Op::NewTrue:
        return push(pickle_.add(Type::Bool, 1));
      case Op::BinInt1:
        return push(pickle_.add(Type::Natural, in_.number(1)));
      case Op::BinInt2:
        return push(pickle_.add(Type::Natural, in_.number(2)));
      case Op::BinInt:
        return push_signed(static_cast<std::int32_t>(in_.number(4)));
      case Op::Long1:
        return push_long(in_.counted(1));
      case Op::Long4:
        return push_long(in_.counted(4));
      case Op::BinFloat:
        return push(pickle_.add(Type::Float, __builtin_bswap64(in_.number(8))));
      case Op::ShortBinString:
      case Op::ShortBinUnicode:
        return push_text(Type::String, 1);
      case Op::BinString:
      case Op::BinUnicode:
        return push_text(Type::String, 4);
      case Op::BinUnicode8:
        return push_text(Type::String, 8);
      case Op::ShortBinBytes:
        return push_text(Type::Bytes, 1);
      case Op::BinBytes:
        return push_text(Type::Bytes, 4);
      case Op::BinBytes8:
      case Op::ByteArray8:
        return push_text(Type::Bytes, 8);
      case Op::EmptyTuple:
        return push(pickle_.add(Type::Tuple));
      case Op::EmptyList:
        return push(pickle_.add(Type::List));
      case Op::EmptySet:
        return push(pickle_.add(Type::Set));
      case Op::EmptyDict:
        return push(pickle_.add(Type::Dict));
      case Op::Tuple1:
        return gather(Type::Tuple, last(1));
      case Op::Tuple2:
        return gather(Type::Tuple, last(2));
      case Op::Tuple3:
        return gather(Type::Tuple, last(3));
      case Op::Tuple:
        return gather(Type::Tuple, take_mark());
      case Op::List:
        return gather(Type::List, take_mark());
      case Op::FrozenSet:
        return gather(Type::Set, take_mark());
      case Op::Dict:
        return gather(Type::Dict, take_mark());
      case Op::Append:
        return append(Type::List, last(1));
      case Op::Appends:
        return append(Type::List, take_mark());
      case Op::AddItems:
        return append(Type::Set, take_mark());
      case Op::SetItem:
        return append(Type::Dict, last(2));
      case Op::SetItems:
        return append(Type::Dict, take_mark());
      default:
        refuse(static_cast<std::uint8_t>(op));
    }
  }

  static void check_protocol(std::uint64_t protocol) {
    if (protocol < kOldestProtocol || protocol > kNewestProtocol)
      throw Error(fmt::format("its pickle protocol is {}, and prof reads 2 to 5", protocol));
  }

  // A frame only says how much may be read ahead.
  void begin_frame(std::uint64_t bytes) {
    if (in_.offset() < frame_end_) throw Error("a frame begins within another");
    frame_end_ = in_.offset() + std::min(bytes, UINT64_MAX - in_.offset());
  }

  // The values below the latest mark are out of reach.
  [[nodiscard]] std::size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }
  // Where the last `count` values begin.
  [[nodiscard]] std::size_t last(std::size_t count) const {
    if (stack_.size() - floor() < count) throw Error("an opcode lacks the values that it takes");
    return stack_.size() - count;
  }
  [[nodiscard]] Ref top() const { return stack_[last(1)]; }

  void push(Ref value) {
    if (stack_.size() == kMaxStack) throw Error("more than 16 million values are in no container");
    stack_.push_back(value);
  }
  void pop() {
    if (!marks_.empty() && stack_.size() == floor()) return marks_.pop_back();
    stack_.resize(last(1));
  }
  void mark() {
    if (marks_.size() == Pickle::kMaxDepth)
      throw Error(fmt::format("it is nested more than {} deep", Pickle::kMaxDepth));
    marks_.push_back(stack_.size());
  }
  std::size_t take_mark() {
    if (marks_.empty()) throw Error("an opcode lacks its mark");
    const std::size_t first = marks_.back();
    marks_.pop_back();
    return first;
  }

  // Picklers count from 0 or 1, so an index never needs a table much larger than the file.
  void remember(std::uint64_t index) {
    if (index > in_.offset() + UINT8_MAX)
      throw Error(fmt::format("the memo index {} is out of range", index));
    if (index >= memo_.size()) memo_.resize(index + 1, kUnset);
    memo_[index] = top();
  }
  void recall(std::uint64_t index) {
    if (index >= memo_.size() || memo_[index] == kUnset)
      throw Error(fmt::format("the memo has no value {}", index));
    push(memo_[index]);
  }

  void push_signed(std::int64_t value) {
    push(
        pickle_.add(value < 0 ? Type::Negative : Type::Natural, static_cast<std::uint64_t>(value)));
  }
  // Two's complement, with the lowest byte first.
  void push_long(std::string_view bytes) {
    const bool is_negative = !bytes.empty() && static_cast<std::int8_t>(bytes.back()) < 0;
    std::uint64_t bits = is_negative ? UINT64_MAX : 0;
    const std::string_view low = bytes.substr(0, sizeof bits);
    for (std::size_t index = low.size(); index > 0; --index)
      bits = bits << 8 | static_cast<std::uint8_t>(low[index - 1]);
    const bool fits = bytes.find_first_not_of(is_negative ? '\xff' : '\0', low.size()) ==
                          std::string_view::npos &&
                      (!is_negative || bits > INT64_MAX);
    if (!fits) return push(pickle_.add(Type::Huge));
    push(pickle_.add(is_negative ? Type::Negative : Type::Natural, bits));
  }
  void push_text(Type type, unsigned length_bytes) {
    push(pickle_.add_text(type, in_.counted(length_bytes)));
  }

  void move_into(Ref container, std::size_t first) {
    if (pickle_.type(container) == Type::Dict && (stack_.size() - first) % 2 != 0)
      throw Error("a key has no value");
    pickle_.extend(container, std::span(stack_).subspan(first));
    stack_.resize(first);
  }
  void gather(Type type, std::size_t first) {
    const Ref container = pickle_.add(type);
    move_into(container, first);
    push(container);
  }
  void append(Type type, std::size_t first) {
    if (first == floor() || pickle_.type(stack_[first - 1]) != type)
      throw Error("items are added to a value that cannot take them");
    move_into(stack_[first - 1], first);
  }

  Input in_;
  Pickle& pickle_;
  std::vector<Ref> stack_;
  std::vector<std::size_t> marks_;
  std::deque<Ref> memo_;
  std::uint64_t frame_end_ = 0;
};

}  // namespace

bool starts_as_pickle(std::string_view bytes) {
  constexpr std::uint8_t kFarthestProtocol = 15;  // so that a newer one is refused by name
  return bytes.size() >= 2 && static_cast<Op>(bytes[0]) == Op::Proto &&
         static_cast<std::uint8_t>(bytes[1]) <= kFarthestProtocol;
}

Pickle::Ref unpickle(const ByteSource& source, Pickle& pickle) {
  return Unpickler(source, pickle).run();
}

}  // namespace prof::import::torch
