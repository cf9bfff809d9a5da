#include "collector/store/blob.hpp"

#include <fmt/format.h>
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <new>

#include "collector/base/vectorize.hpp"

namespace prof::store {
namespace {

constexpr std::size_t kMaxPlainBytes = 256 << 20;

// Each zstd block has a Huffman table of its own, which pays only for this many bytes or more.
constexpr std::size_t kMinBlockBytes = 1024;

// In columns of numbers only long runs are worth matching, so zstd may look this far apart.
constexpr int kSkimStep = 96;

// Short matches in noisy times are chance: they cost more time and space than they save.
constexpr int kShortestMatch = 7;

std::size_t checked(std::size_t result) {
  if (ZSTD_isError(result) != 0) {
    throw Error(fmt::format("compression failed: {}", ZSTD_getErrorName(result)));
  }
  return result;
}

struct Bounds {
  std::int64_t low;
  std::int64_t high;
};

PROF_VECTORIZE Bounds bounds_of(const std::uint64_t* values, std::size_t count) {
  std::int64_t low = std::numeric_limits<std::int64_t>::max();
  std::int64_t high = std::numeric_limits<std::int64_t>::min();
  for (std::size_t index = 0; index < count; ++index) {
    low = std::min(low, static_cast<std::int64_t>(values[index]));
    high = std::max(high, static_cast<std::int64_t>(values[index]));
  }
  return {.low = low, .high = high};
}

PROF_VECTORIZE void split_plane(const std::uint64_t* __restrict values, std::size_t count,
                                std::uint64_t base, unsigned shift, char* __restrict plane) {
  for (std::size_t index = 0; index < count; ++index) {
    plane[index] = static_cast<char>((values[index] - base) >> shift);
  }
}

PROF_VECTORIZE void add_plane(std::uint64_t* __restrict values, std::size_t count, unsigned shift,
                              const char* __restrict plane) {
  for (std::size_t index = 0; index < count; ++index) {
    values[index] += std::uint64_t{static_cast<unsigned char>(plane[index])} << shift;
  }
}

}  // namespace

void BlobWriter::Free::operator()(ZSTD_CCtx_s* context) const { ZSTD_freeCCtx(context); }

BlobWriter::BlobWriter() : context_(ZSTD_createCCtx()) {
  if (!context_) throw std::bad_alloc();
  set_effort(1, kShortestMatch);
  checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1));
  // Skimming turns Huffman coding off unless this says otherwise. It is not part of zstd's stable
  // interface, so it is for the very version that this was compiled against.
  can_skim_ =
      ZSTD_versionNumber() == ZSTD_VERSION_NUMBER &&
      ZSTD_isError(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_literalCompressionMode, 1)) == 0;
}

void BlobWriter::set_effort(int level, int shortest_match) {
  checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level));
  checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_minMatch, shortest_match));
}

void BlobWriter::put_number(std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) plain_ += static_cast<char>(number | 0x80);
  plain_ += static_cast<char>(number);
}

void BlobWriter::put_bytes(std::string_view bytes) {
  put_number(bytes.size());
  has_text_ |= !bytes.empty();
  plain_ += bytes;
}

// A column is its lowest value, then the rest above it as planes: all low bytes, then the next.
void BlobWriter::put_values(std::span<const std::uint64_t> values) {
  if (values.empty()) return;
  const Bounds bounds = bounds_of(values.data(), values.size());
  const auto base = static_cast<std::uint64_t>(bounds.low);
  const auto planes =
      static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(bounds.high) - base) + 7) / 8;
  put_number(base);
  put_number(planes);
  for (unsigned plane = 0; plane < planes; ++plane) {
    const std::size_t offset = plain_.size();
    plain_.resize(offset + values.size());
    split_plane(values.data(), values.size(), base, 8 * plane, plain_.data() + offset);
    // The planes above the second hold only outliers.
    if (values.size() >= kMinBlockBytes && (plane < 2 || plane + 1 == planes))
      block_ends_.push_back(plain_.size());
  }
}

std::string_view BlobWriter::finish() {
  constexpr std::size_t kBlockOverhead = 16;
  const std::size_t bound = ZSTD_compressBound(plain_.size()) + block_ends_.size() * kBlockOverhead;
  if (compressed_.size() < bound) compressed_.resize(bound);
  checked(ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only));
  checked(ZSTD_CCtx_setPledgedSrcSize(context_.get(), plain_.size()));
  if (can_skim_) {
    const bool skim = !has_text_ && !block_ends_.empty();
    checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_targetLength, skim ? kSkimStep : 0));
  }
  ZSTD_outBuffer out{.dst = compressed_.data(), .size = compressed_.size(), .pos = 0};
  ZSTD_inBuffer in{.src = plain_.data(), .size = 0, .pos = 0};
  for (const std::size_t end : block_ends_) {
    in.size = end;
    checked(ZSTD_compressStream2(context_.get(), &out, &in, ZSTD_e_flush));
  }
  in.size = plain_.size();
  if (checked(ZSTD_compressStream2(context_.get(), &out, &in, ZSTD_e_end)) != 0) {
    throw Error("compression failed: the output did not fit");
  }
  plain_.clear();
  block_ends_.clear();
  has_text_ = false;
  return {compressed_.data(), out.pos};
}

std::string_view BlobWriter::finish_tightly() {
  constexpr int kLevel = 9;
  set_effort(kLevel, 0);
  has_text_ = true;  // so it is not skimmed
  const std::string_view blob = finish();
  set_effort(1, kShortestMatch);
  return blob;
}

void BlobReader::Free::operator()(ZSTD_DCtx_s* context) const { ZSTD_freeDCtx(context); }

BlobReader::BlobReader() : context_(ZSTD_createDCtx()) {
  if (!context_) throw std::bad_alloc();
}

void BlobReader::open(std::string_view blob) {
  const unsigned long long size = ZSTD_getFrameContentSize(blob.data(), blob.size());
  if (size > kMaxPlainBytes) throw Corrupt("a block of data has a damaged header");
  if (plain_.size() < size) plain_.resize(size);
  const std::size_t result =
      ZSTD_decompressDCtx(context_.get(), plain_.data(), size, blob.data(), blob.size());
  if (result != size) throw Corrupt("a block of data is damaged");
  rest_ = {plain_.data(), result};
}

std::string_view BlobReader::take(std::size_t bytes) {
  if (bytes > rest_.size()) throw Corrupt("a block of data ends early");
  const std::string_view taken = rest_.substr(0, bytes);
  rest_.remove_prefix(bytes);
  return taken;
}

std::uint64_t BlobReader::get_number() {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take(1)[0]);
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  throw Corrupt("a number is too long");
}

std::size_t BlobReader::get_count(std::size_t limit) {
  const std::uint64_t count = get_number();
  if (count > limit) throw Corrupt("a count is out of range");
  return count;
}

std::string_view BlobReader::get_bytes() { return take(get_number()); }

void BlobReader::skip_column(std::size_t count) {
  if (count == 0) return;
  get_number();
  take(count * get_count(sizeof(std::uint64_t)));
}

const std::uint64_t* BlobReader::get_values(std::size_t count) {
  if (count == 0) return nullptr;
  values_.assign(count, get_number());
  const std::size_t planes = get_count(sizeof(std::uint64_t));
  for (unsigned plane = 0; plane < planes; ++plane) {
    add_plane(values_.data(), count, 8 * plane, take(count).data());
  }
  return values_.data();
}

}  // namespace prof::store
