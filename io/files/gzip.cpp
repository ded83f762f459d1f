#include "io/files/gzip.hpp"

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>

#include <new>

namespace batchbayes::detail {
namespace {

constexpr int gzip_window = MAX_WBITS + 16;

void end_inflating(z_stream* stream) {
  inflateEnd(stream);
  delete stream;
}

}  // namespace

UnpackedFile::UnpackedFile(InputFile file)
    : file_(std::move(file)), stream_(nullptr, end_inflating) {
  if (!file_.start().starts_with("\x1F\x8B")) return;
  packed_.resize(std::size_t{1} << 16);
  stream_.reset(new z_stream{});
  if (inflateInit2(stream_.get(), gzip_window) != Z_OK) throw std::bad_alloc();
}

Index UnpackedFile::read_some(std::span<char> buffer) {
  if (!stream_) return file_.read_some(buffer);
  stream_->next_out = reinterpret_cast<Bytef*>(buffer.data());
  stream_->avail_out = static_cast<uInt>(buffer.size());
  while (stream_->avail_out > 0) {
    if (stream_->avail_in == 0) {
      stream_->next_in = reinterpret_cast<const Bytef*>(packed_.data());
      stream_->avail_in = static_cast<uInt>(file_.read_some(packed_));
    }
    if (stream_->avail_in == 0 && !inside_member_) break;
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    inside_member_ = status != Z_STREAM_END;
    if (status == Z_STREAM_END) {
      inflateReset(stream_.get());
    } else if (status != Z_OK) {
      throw FileError(fmt::format("{} is {}; copy it, or pack it with gzip, again", file_.name(),
                                  status == Z_BUF_ERROR ? "cut short" : "damaged"));
    }
  }
  return std::ssize(buffer) - stream_->avail_out;
}

std::string gzip(std::string_view bytes) {
  z_stream stream{};
  constexpr int memory_level = 8;
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace batchbayes::detail
