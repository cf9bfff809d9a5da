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

void gunzip(const std::filesystem::path& path, const ByteSink& sink) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_system_error("cannot open " + path.string());
  std::string input(kBufferBytes, 0);
  std::string output(kBufferBytes, 0);
  const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_GZIP;
  for (;;) {
    const bool finished = state->block_state == ISAL_BLOCK_FINISH;
    const bool output_pending = !finished && state->next_out != nullptr && state->avail_out == 0;
    if (state->avail_in == 0 && !output_pending) {
      const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), input.data(), input.size()));
      if (size < 0) throw_system_error("cannot read " + path.string());
      if (size == 0 && finished) return;
      if (size == 0) throw Error(path.string() + " is truncated: its gzip data ends early");
      state->next_in = bytes_of(input);
      state->avail_in = static_cast<std::uint32_t>(size);
    }
    if (finished) {  // Another member follows, as parallel compressors write them.
      isal_inflate_reset(state.get());
      state->crc_flag = ISAL_GZIP;
    }
    state->next_out = bytes_of(output);
    state->avail_out = kBufferBytes;
    if (isal_inflate(state.get()) != ISAL_DECOMP_OK) {
      throw Error(path.string() + " is corrupt: its gzip data is damaged");
    }
    sink(std::string_view(output).substr(0, kBufferBytes - state->avail_out));
  }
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
