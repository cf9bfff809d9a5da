#include "tracer/unwind/call_frame_info.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

namespace prof::unwind {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t kSpRegister = 7;
constexpr std::uint64_t kFpRegister = 6;
#else
constexpr std::uint64_t kSpRegister = 31;
constexpr std::uint64_t kFpRegister = 29;
#endif

// DW_EH_PE_*: a size in the low four bits, and what it is relative to in the next three.
constexpr std::uint8_t kRelativeMask = 0x70;
constexpr std::uint8_t kFromItself = 0x10;
constexpr std::uint8_t kFourBytesFromIndex = 0x3b;

// Past the end it gives zeros, and is no longer sound.
class Reader {
 public:
  Reader(const FrameTables& tables, std::uint64_t address)
      : tables_(tables), at_(address - tables.address), end_(tables.bytes.size()) {}

  [[nodiscard]] bool is_sound() const { return at_ <= end_; }
  [[nodiscard]] bool has_more() const { return at_ < end_; }
  [[nodiscard]] std::uint64_t address() const { return tables_.address + at_; }
  void fail() { at_ = UINT64_MAX; }

  // Takes the next `size` bytes as a reader of their own.
  Reader block(std::uint64_t size) {
    Reader part = *this;
    is_sound() && size <= end_ - at_ ? void(at_ += size) : fail();
    is_sound() ? void(part.end_ = at_) : part.fail();
    return part;
  }

  template <class Number>
  Number fixed() {
    Number number{};
    const Reader part = block(sizeof number);
    if (is_sound()) std::memcpy(&number, tables_.bytes.data() + part.at_, sizeof number);
    return number;
  }
  std::uint8_t byte() { return fixed<std::uint8_t>(); }
  std::uint64_t uleb() { return leb(false); }
  std::int64_t sleb() { return static_cast<std::int64_t>(leb(true)); }

  std::uint64_t pointer(std::uint8_t encoding) {
    const std::uint64_t base = (encoding & kRelativeMask) == kFromItself ? address() : 0;
    switch (encoding & 0xf) {
      case 0x1:
        return base + uleb();
      case 0x2:
        return base + fixed<std::uint16_t>();
      case 0x3:
        return base + fixed<std::uint32_t>();
      case 0x9:
        return base + leb(true);
      case 0xa:
        return base + static_cast<std::uint64_t>(fixed<std::int16_t>());
      case 0xb:
        return base + static_cast<std::uint64_t>(fixed<std::int32_t>());
      default:
        return base + fixed<std::uint64_t>();
    }
  }

 private:
  std::uint64_t leb(bool is_signed) {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64;) {
      const std::uint8_t part = byte();
      number |= std::uint64_t{part & 0x7fU} << shift;
      shift += 7;
      if ((part & 0x80) != 0) continue;
      return is_signed && (part & 0x40) != 0 && shift < 64 ? number | UINT64_MAX << shift : number;
    }
    return number;
  }

  const FrameTables& tables_;
  std::uint64_t at_;
  std::uint64_t end_;
};

// What the entries of many functions share: DWARF's CIE.
struct Common {
  Reader instructions;
  std::uint64_t code_step = 0;
  std::uint64_t data_step = 0;  // negative, modulo 2^64
  std::uint64_t return_register = 0;
  std::uint8_t encoding = 0;
  bool has_extras = false;
  bool is_signal = false;
};

Reader entry_at(const FrameTables& tables, std::uint64_t address) {
  Reader reader(tables, address);
  return reader.block(reader.fixed<std::uint32_t>());
}

Common read_common(const FrameTables& tables, std::uint64_t address) {
  Common common{.instructions = entry_at(tables, address)};
  Reader& reader = common.instructions;
  if (reader.fixed<std::uint32_t>() != 0) reader.fail();
  const std::uint8_t version = reader.byte();
  Reader letters = reader;
  while (reader.byte() != 0) {
  }
  common.code_step = reader.uleb();
  common.data_step = static_cast<std::uint64_t>(reader.sleb());
  common.return_register = version == 1 ? reader.byte() : reader.uleb();
  common.has_extras = letters.byte() == 'z';
  if (!common.has_extras) return common;
  Reader extras = reader.block(reader.uleb());
  for (std::uint8_t letter = letters.byte(); letter != 0; letter = letters.byte()) {
    if (letter == 'R') common.encoding = extras.byte();
    if (letter == 'P') extras.pointer(extras.byte());
    if (letter == 'L') extras.byte();
    if (letter == 'S') common.is_signal = true;
  }
  return common;
}

// DWARF's FDE.
struct Function {
  Common common;
  Reader instructions;
  std::uint64_t start;
  std::uint64_t size;
};

std::optional<Function> read_function(const FrameTables& tables, std::uint64_t address) {
  Reader reader = entry_at(tables, address);
  const std::uint64_t from = reader.address();
  const auto back = reader.fixed<std::uint32_t>();
  if (back == 0) return std::nullopt;
  const Common common = read_common(tables, from - back);
  const std::uint64_t start = reader.pointer(common.encoding);
  const std::uint64_t size = reader.pointer(common.encoding & 0xf);
  if (common.has_extras) reader.block(reader.uleb());
  if (!reader.is_sound() || !common.instructions.is_sound()) return std::nullopt;
  return Function{common, reader, start, size};
}

using Place = FrameRule::Saved;

struct Row {
  Place cfa{Base::Unknown};
  Place return_address;
  Place fp;
  unsigned cfa_flags = 0;
};

Base base_of(std::uint64_t number) {
  if (number == kSpRegister) return Base::Sp;
  return number == kFpRegister ? Base::Fp : Base::Unknown;
}

// DW_OP_breg*, with which each expression that compilers write begins.
Place read_place(Reader& expression) {
  const Base base = base_of(expression.byte() - std::uint64_t{0x70});
  return {base, static_cast<std::uint64_t>(expression.sleb())};
}

// Runs a function's instructions up to one pc.
class Interpreter {
 public:
  Interpreter(const Function& function, std::uint64_t pc)
      : common_(function.common), pc_(pc), location_(function.start) {
    run(common_.instructions);
    initial_ = row_;
    run(function.instructions);
  }

  [[nodiscard]] FrameRule rule() const {
    const auto fits = [](std::uint64_t offset, unsigned bits) {
      return (offset + (std::uint64_t{1} << (bits - 1))) >> bits == 0;
    };
    const auto is_usable = [&](Place place) {
      return place.base != Base::Unknown && place.offset % 8 == 0 &&
             fits(place.offset, FrameRule::kSavedBits);
    };
    if (row_.return_address.base == Base::Undefined) return {0, 0, {Base::Undefined}, {}};
    if (!is_sound_ || row_.cfa.base == Base::Unknown ||
        !fits(row_.cfa.offset, FrameRule::kCfaBits) || !is_usable(row_.return_address) ||
        !is_usable(row_.fp)) {
      return {};
    }
    return {row_.cfa.offset,
            row_.cfa_flags | (row_.cfa.base == Base::Fp ? FrameRule::kCfaFromFp : 0) |
                (common_.is_signal ? FrameRule::kSignal : 0),
            row_.return_address, row_.fp.base != Base::Undefined ? row_.fp : Place{}};
  }

 private:
  void run(Reader reader) {
    while (reader.has_more() && location_ <= pc_) {
      const std::uint8_t code = reader.byte();
      const std::uint64_t operand = code & 0x3fU;
      if (code >> 6 == 1) {
        location_ += operand * common_.code_step;
      } else if (code >> 6 == 2) {
        save(operand, {Base::Cfa, reader.uleb() * common_.data_step});
      } else if (code >> 6 == 3) {
        restore(operand);
      } else if (!move_or_define_cfa(code, reader)) {
        define_register(code, reader);
      }
    }
    is_sound_ &= reader.is_sound();
  }

  bool move_or_define_cfa(std::uint8_t code, Reader& reader) {
    const auto scaled = [&] {
      return static_cast<std::uint64_t>(reader.sleb()) * common_.data_step;
    };
    switch (code) {
      case 0x00:  // nop
      case 0x2d:  // AARCH64_negate_ra_state
        break;
      case 0x01:  // set_loc
        location_ = reader.pointer(common_.encoding);
        break;
      case 0x02:  // advance_loc1
        location_ += reader.byte() * common_.code_step;
        break;
      case 0x03:  // advance_loc2
        location_ += reader.fixed<std::uint16_t>() * common_.code_step;
        break;
      case 0x04:  // advance_loc4
        location_ += reader.fixed<std::uint32_t>() * common_.code_step;
        break;
      case 0x0a:  // remember_state
        depth_ < remembered_.size() ? void(remembered_[depth_++] = row_) : reader.fail();
        break;
      case 0x0b:  // restore_state
        depth_ > 0 ? void(row_ = remembered_[--depth_]) : reader.fail();
        break;
      case 0x0c:  // def_cfa
      case 0x0d:  // def_cfa_register
      case 0x12:  // def_cfa_sf
        row_.cfa.base = base_of(reader.uleb());
        row_.cfa_flags = 0;
        if (code != 0x0d) row_.cfa.offset = code == 0x0c ? reader.uleb() : scaled();
        break;
      case 0x0e:  // def_cfa_offset
        row_.cfa.offset = reader.uleb();
        break;
      case 0x13:  // def_cfa_offset_sf
        row_.cfa.offset = scaled();
        break;
      case 0x0f:  // def_cfa_expression
        define_cfa(reader.block(reader.uleb()));
        break;
      case 0x2e:  // GNU_args_size
        reader.uleb();
        break;
      default:
        return false;
    }
    return true;
  }

  void define_register(std::uint8_t code, Reader& reader) {
    const std::uint64_t number = reader.uleb();
    switch (code) {
      case 0x05:  // offset_extended
        return save(number, {Base::Cfa, reader.uleb() * common_.data_step});
      case 0x11:  // offset_extended_sf
        return save(number,
                    {Base::Cfa, static_cast<std::uint64_t>(reader.sleb()) * common_.data_step});
      case 0x06:  // restore_extended
        return restore(number);
      case 0x07:  // undefined
        return save(number, {Base::Undefined});
      case 0x08:  // same_value
        return save(number, {Base::Unchanged});
      case 0x09:  // register
      case 0x14:  // val_offset
      case 0x15:  // val_offset_sf
        reader.uleb();
        return save(number, {Base::Unknown});
      case 0x10:    // expression
      case 0x16: {  // val_expression
        Reader expression = reader.block(reader.uleb());
        const Place place = read_place(expression);
        return save(number, code == 0x10 && !expression.has_more() ? place : Place{Base::Unknown});
      }
      default:
        return reader.fail();
    }
  }

  // Those of signal frames, of functions that realign the stack, and of the linker's stubs.
  void define_cfa(Reader expression) {
    row_.cfa = read_place(expression);
    std::array<std::uint8_t, 10> rest{};
    for (std::uint8_t& code : rest) code = expression.has_more() ? expression.byte() : 0;
    using Codes = decltype(rest);
    row_.cfa_flags = rest == Codes{0x06} ? FrameRule::kCfaStored : 0;  // deref
    if (rest == Codes{0x06, 0x23, 8})                                  // then plus_uconst
      row_.cfa_flags = FrameRule::kCfaStored | FrameRule::kCfaOneMore;
    if (row_.cfa_flags != 0 || rest == Codes{}) return;
    // A stub of 16 bytes has pushed a word from some byte on: + ((pc & 15) >= literal) << 3.
    if (rest == Codes{0x80, 0, 0x3f, 0x1a, rest[4], 0x2a, 0x33, 0x24, 0x22}) {
      row_.cfa.offset += (pc_ & 15) >= rest[4] - std::uint64_t{0x30} ? 8U : 0U;
    } else {
      row_.cfa.base = Base::Unknown;
    }
  }

  void save(std::uint64_t number, Place place) {
    if (number == common_.return_register) row_.return_address = place;
    if (number == kFpRegister) row_.fp = place;
  }
  void restore(std::uint64_t number) {
    save(number, number == kFpRegister ? initial_.fp : initial_.return_address);
  }

  const Common& common_;
  std::uint64_t pc_;
  std::uint64_t location_;
  Row row_;
  Row initial_;
  std::array<Row, 4> remembered_;
  std::size_t depth_ = 0;
  bool is_sound_ = true;
};

// The last entry that starts at or before `pc`.
FrameEntry search_index(const FrameTables& tables, std::uint64_t pc) {
  Reader reader(tables, tables.index);
  const auto [version, frame_encoding, count_encoding, encoding] =
      reader.fixed<std::array<std::uint8_t, 4>>();
  if (tables.index == 0 || version != 1 || encoding != kFourBytesFromIndex) return {};
  reader.pointer(frame_encoding);
  std::uint64_t count = std::min<std::uint64_t>(reader.pointer(count_encoding), UINT32_MAX);
  FrameEntry found;
  for (std::uint64_t first = 0; count > 0;) {
    Reader row(tables, reader.address() + 8 * (first + count / 2));
    const std::uint64_t function = tables.index + row.pointer(encoding);
    if (function > pc) {
      count /= 2;
      continue;
    }
    found = {.address = tables.index + row.pointer(encoding), .function = function};
    first += count / 2 + 1;
    count -= count / 2 + 1;
  }
  return found;
}

}  // namespace

FrameDescription describe_frame(const FrameTables& tables, FrameEntry entry, std::uint64_t pc) {
  if (entry.address == 0) return {};
  const std::optional<Function> function = read_function(tables, entry.address);
  if (!function || pc - function->start >= function->size) return {};
  return {.rule = Interpreter(*function, pc).rule(), .function = function->start};
}

FrameDescription describe_frame(const FrameTables& tables, std::uint64_t pc) {
  return describe_frame(tables, search_index(tables, pc), pc);
}

FrameEntry next_entry(const FrameTables& tables, std::uint64_t& address) {
  if (!entry_at(tables, address).has_more()) return {};
  const std::optional<Function> function = read_function(tables, address);
  const FrameEntry entry{.address = address, .function = function ? function->start : 0};
  address += sizeof(std::uint32_t) + Reader(tables, address).fixed<std::uint32_t>();
  return entry;
}

}  // namespace prof::unwind
