#include "io/files/text_stream.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "io/text.hpp"

namespace batchbayes::detail {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view bytes;
  const char* meaning;
};

constexpr std::array<Signature, 5> byte_order_marks{{{"\xEF\xBB\xBF", "UTF-8"},
                                                     {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                     {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                     {"\xFF\xFE", "UTF-16LE"},
                                                     {"\xFE\xFF", "UTF-16BE"}}};

constexpr std::array<Signature, 7> other_formats{{
    {"PK\x03\x04", "a workbook or a zip archive; save or unpack it as CSV or NPY"},
    {"\xD0\xCF\x11\xE0", "a workbook; save it as CSV"},
    {"\x28\xB5\x2F\xFD", "packed with zstd; pipe it through zstdcat, and give - as the file"},
    {"\xFD\x37zXZ", "packed with xz; pipe it through xzcat, and give - as the file"},
    {"BZh91AY", "packed with bzip2; pipe it through bzcat, and give - as the file"},
    {"PAR1\x15", "a Parquet file inside gzip; unpack it"},
    {"\x93NUMPY", "an NPY file inside gzip; unpack it"},
}};

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80;
}

}  // namespace

TextStream::TextStream(InputFile file, const std::string& encoding, WarningHandler on_warning)
    : bytes_(std::move(file)),
      on_warning_(std::move(on_warning)),
      converter_(nullptr, iconv_close) {
  if (!encoding.empty()) convert_from(encoding);
}

void TextStream::convert_from(const std::string& encoding) {
  encoding_ = encoding;
  if (lower_case(encoding) == "utf-8") return;
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw UsageError(
        fmt::format("the encoding '{}' is not known; give --encoding one that `iconv -l` lists, "
                    "such as windows-1252",
                    encoding));
  }
  converter_.reset(converter);
}

void TextStream::inspect_start(std::string_view start) {
  for (const Signature& format : other_formats) {
    if (start.starts_with(format.bytes))
      throw DataError(fmt::format("{} is {}", file().name(), format.meaning));
  }
  for (const Signature& mark : byte_order_marks) {
    if (encoding_.empty() && start.starts_with(mark.bytes)) convert_from(mark.meaning);
  }
  constexpr std::size_t inspected = 4096;
  if (converter_ || start.substr(0, inspected).find('\0') == std::string_view::npos) return;
  throw DataError(
      fmt::format("{} is not text, or not in the format of its name; if it is UTF-16 without a "
                  "byte-order mark, add --encoding utf-16le or utf-16be",
                  file().name()));
}

void TextStream::inspect_more(std::string_view block) {
  if (is_ascii(block)) return;
  if (is_mostly_utf8(block)) return convert_from("UTF-8");
  convert_from("WINDOWS-1252");
  warn(on_warning_,
       fmt::format("{} is not UTF-8, so it is read as Windows-1252; --encoding names another",
                   file().name()));
}

bool TextStream::append_to(Array<char>& text, Index bytes) {
  const std::size_t first = text.size();
  text.resize(first + bytes);
  const Index count = bytes_.read_some(std::span(text).subspan(first));
  text.resize(first + count);
  const auto block = [&] { return std::string_view(text.data(), text.size()).substr(first); };
  if (!started_) inspect_start(block());
  if (encoding_.empty()) inspect_more(block());
  if (converter_) convert(text, first, count < bytes);
  const std::string_view mark = byte_order_marks[0].bytes;
  if (!std::exchange(started_, true) && block().starts_with(mark))
    text.erase(text.begin() + first, text.begin() + first + mark.size());
  return count == bytes;
}

void TextStream::convert(Array<char>& text, std::size_t first, bool is_last) {
  unconverted_.append(text.data() + first, text.size() - first);
  char* from = unconverted_.data();
  std::size_t left = unconverted_.size();
  // No encoding takes more than four bytes of UTF-8 for one of its own.
  std::size_t room = 4 * left;
  text.resize(first + room);
  char* to = text.data() + first;
  const bool stopped =
      left > 0 && iconv(converter_.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1);
  if (stopped && (errno != EINVAL || is_last)) {
    throw DataError(
        fmt::format("{} is cut short, or is not {} text; name its --encoding, or save it as UTF-8",
                    file().name(), encoding_));
  }
  text.resize(text.size() - room);
  unconverted_.erase(0, unconverted_.size() - left);
}

}  // namespace batchbayes::detail
