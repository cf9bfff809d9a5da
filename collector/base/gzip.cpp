#include "collector/base/gzip.hpp"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <prof/error.hpp>

#include "collector/base/system.hpp"

namespace prof {
namespace {

constexpr std::uint32_t kBufferBytes = 256 << 10;

// ISA-L does not write to its input, though it is not declared const.
unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<unsigned char*>(const_cast<char*>(text.data()));
}

}  // namespace

bool starts_as_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

FileReader::FileReader(const std::filesystem::path& path)
    : name_(path.string()), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_) throw_system_error("cannot open " + name_);
  stored_bytes_ = lseek(file_.get(), 0, SEEK_END);
  std::string magic(2, 0);
  read_stored(magic);
  stored_bytes_read_ = 0;
  if (!starts_as_gzip(magic)) return;
  input_.resize(kBufferBytes);
  state_ = std::make_unique<inflate_state>();
  isal_inflate_init(state_.get());
  state_->crc_flag = ISAL_GZIP;
}

FileReader::~FileReader() = default;

std::size_t FileReader::read_stored(std::span<char> buffer) {
  const ssize_t size =
      TEMP_FAILURE_RETRY(pread(file_.get(), buffer.data(), buffer.size(), stored_bytes_read_));
  if (size < 0) throw_system_error("cannot read " + name_);
  stored_bytes_read_ += size;
  return static_cast<std::size_t>(size);
}

std::size_t FileReader::inflate(std::span<char> buffer) {
  const auto room = static_cast<std::uint32_t>(std::min<std::size_t>(buffer.size(), UINT32_MAX));
  for (;;) {
    const bool finished = state_->block_state == ISAL_BLOCK_FINISH;
    if (state_->avail_in == 0 && (finished || !has_output_pending_)) {
      state_->avail_in = static_cast<std::uint32_t>(read_stored(input_));
      state_->next_in = bytes_of(input_);
      is_cut_off_ = state_->avail_in == 0 && !finished;
      if (state_->avail_in == 0) return 0;
    }
    if (finished) {  // Another member follows, as parallel compressors write them.
      isal_inflate_reset(state_.get());
      state_->crc_flag = ISAL_GZIP;
    }
    state_->next_out = reinterpret_cast<unsigned char*>(buffer.data());
    state_->avail_out = room;
    if (isal_inflate(state_.get()) != ISAL_DECOMP_OK) {
      throw Error(name_ + " is corrupt: its gzip data is damaged before byte " +
                  std::to_string(stored_bytes_read_ - state_->avail_in));
    }
    has_output_pending_ = state_->avail_out == 0;
    if (state_->avail_out < room) return room - state_->avail_out;
  }
}

std::size_t FileReader::read(std::span<char> buffer) {
  std::size_t filled = 0;
  for (std::size_t more = 1; more > 0 && filled < buffer.size(); filled += more)
    more = state_ ? inflate(buffer.subspan(filled)) : read_stored(buffer.subspan(filled));
  return filled;
}

void gunzip(const std::filesystem::path& path, const ByteSink& sink) {
  FileReader reader(path);
  std::string output(kBufferBytes, 0);
  while (const std::size_t size = reader.read(output))
    sink(std::string_view(output).substr(0, size));
  if (reader.is_cut_off()) throw Error(path.string() + " is truncated: its gzip data ends early");
}

GzipWriter::GzipWriter(ByteSink sink)
    : sink_(std::move(sink)),
      stream_(std::make_unique<isal_zstream>()),
      workspace_(ISAL_DEF_LVL1_DEFAULT),
      output_(kBufferBytes, 0) {
  isal_deflate_init(stream_.get());
  stream_->gzip_flag = IGZIP_GZIP;
  stream_->level = 1;
  stream_->level_buf = workspace_.data();
  stream_->level_buf_size = static_cast<std::uint32_t>(workspace_.size());
}

GzipWriter::~GzipWriter() = default;

void GzipWriter::write(std::string_view bytes) {
  stream_->next_in = bytes_of(bytes);
  stream_->avail_in = static_cast<std::uint32_t>(bytes.size());
  do {
    stream_->next_out = bytes_of(output_);
    stream_->avail_out = kBufferBytes;
    if (isal_deflate(stream_.get()) != COMP_OK) throw Error("gzip compression failed");
    sink_(std::string_view(output_).substr(0, kBufferBytes - stream_->avail_out));
  } while (stream_->avail_out == 0 || stream_->avail_in != 0);
}

void GzipWriter::finish() {
  stream_->end_of_stream = 1;
  write("");
}

}  // namespace prof
