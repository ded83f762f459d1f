#include "io/tables/npy/npy_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <vector>

#include <batchbayes/limits.hpp>

#include "io/files/text.hpp"

namespace batchbayes::detail {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

class HeaderParser {
 public:
  HeaderParser(std::string text, std::string file)
      : text_(std::move(text)), file_(std::move(file)) {
    std::erase(text_, ' ');
    std::replace(text_.begin(), text_.end(), '"', '\'');
  }

  [[nodiscard]] NpyType type() const {
    const std::string_view value = after("'descr':");
    if (value.starts_with('[')) {
      refuse("holds records; save a plain matrix, as from structured_to_unstructured");
    }
    const std::string_view name = value.substr(0, value.find('\'', 1));
    if (name.size() < 3) throw_damaged();
    if (name[2] == 'O')
      refuse("holds Python objects; convert it with astype(float) or astype(str)");
    const auto type = NpyType::parse(name.substr(1));
    if (!type)
      refuse(
          fmt::format("has the type '{}'; convert it with astype(float)", excerpt(name.substr(1))));
    return *type;
  }

  [[nodiscard]] bool column_major() const {
    const std::string_view value = after("'fortran_order':");
    if (!value.starts_with("True") && !value.starts_with("False")) throw_damaged();
    return value.starts_with("True");
  }

  [[nodiscard]] std::vector<Index> shape() const {
    std::string_view value = after("'shape':(");
    std::vector<Index> extents;
    while (!value.starts_with(')')) {
      const auto parsed =
          std::from_chars(value.data(), value.data() + value.size(), extents.emplace_back());
      if (parsed.ec != std::errc() || extents.back() < 0) throw_damaged();
      value.remove_prefix(parsed.ptr - value.data());
      if (value.starts_with('L')) value.remove_prefix(1);  // From Python 2.
      if (value.starts_with(',')) value.remove_prefix(1);
    }
    if (extents.empty() || extents.size() > 2) {
      refuse(fmt::format("has {} dimensions; reshape it to rows by columns", extents.size()));
    }
    return extents;
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    throw DataError(fmt::format("{} {}", file_, problem));
  }

 private:
  [[nodiscard]] std::string_view after(std::string_view key) const {
    const std::size_t found = text_.find(key);
    if (found == std::string::npos) throw_damaged();
    return std::string_view(text_).substr(found + key.size());
  }

  [[noreturn]] void throw_damaged() const { refuse("has a damaged header; save it again"); }

  std::string text_;
  std::string file_;
};

}  // namespace

NpyHeader read_npy_header(const InputFile& file) {
  const Index size = file.size().value_or(0);
  std::array<char, 12> lead{};
  if (size >= std::ssize(lead)) file.read_at(0, lead.data(), std::ssize(lead));
  const int version = static_cast<unsigned char>(lead[magic.size()]);
  if (std::string_view(lead.data(), magic.size()) != magic || version < 1 || version > 3) {
    throw DataError(fmt::format("{} is not an NPY file; write it with numpy.save", file.name()));
  }
  const Index length_bytes = version == 1 ? 2 : 4;
  Index length = 0;
  std::memcpy(&length, &lead[8], length_bytes);
  if (length > limits::npy_header_bytes) {
    throw DataError(
        fmt::format("{} claims a header of {} bytes, and the limit is {}; save it again",
                    file.name(), length, limits::npy_header_bytes));
  }
  NpyHeader header{.data_offset = 8 + length_bytes + length};
  std::string text(header.data_offset <= size ? length : 0, ' ');
  file.read_at(8 + length_bytes, text.data(), std::ssize(text));

  const HeaderParser parser(std::move(text), file.name());
  header.type = parser.type();
  header.column_major = parser.column_major();
  const std::vector<Index> shape = parser.shape();
  header.rows = shape[0];
  header.columns = shape.size() == 2 ? shape[1] : 1;
  if (header.columns == 0 || header.columns > limits::columns) {
    parser.refuse(fmt::format("has {} columns; give it 1 to {}, with a row for each case",
                              header.columns, limits::columns));
  }
  const Index row_bytes = header.columns * header.type.bytes;
  const Index data_bytes = size - header.data_offset;
  if (data_bytes / row_bytes != header.rows || data_bytes % row_bytes != 0) {
    parser.refuse(fmt::format(
        "claims {} rows of {} bytes, but holds {} bytes; {}", header.rows, row_bytes, data_bytes,
        data_bytes / row_bytes < header.rows ? "it is cut short, so copy or save it again"
                                             : "save one array in each file"));
  }
  return header;
}

std::string make_npy_header(std::string_view type, std::span<const Index> shape,
                            bool column_major) {
  constexpr std::size_t length = 118;  // With the 10 bytes before it, a multiple of 64.
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}", type,
                                 column_major ? "True" : "False", fmt::join(shape, ", "),
                                 shape.size() == 1 ? "," : "");
  text.resize(length - 1, ' ');
  return std::string(magic) + std::string{1, 0, static_cast<char>(length), 0} + text + '\n';
}

}  // namespace batchbayes::detail
