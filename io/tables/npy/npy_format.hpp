// NumPy's .npy format, versions 1.0 to 3.0.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "io/files/input_file.hpp"

namespace batchbayes::detail {

struct NpyType {
  char kind = 'f';  ///< NumPy's letter: f, i, u, b, or U and S for text.
  Index bytes = 8;
  bool big_endian = false;

  /// From a name such as "<f8", "i2" or "float16".
  static std::optional<NpyType> parse(std::string_view name);
  [[nodiscard]] std::string name() const;

  [[nodiscard]] bool is_text() const { return kind == 'U' || kind == 'S'; }
  /// Converts `count` elements that are `step` bytes apart.
  template <Real T>
  void to_numbers(const char* elements, Index step, Index count, T* out, Index out_step) const;
  /// Exact. A whole number is written without a fraction, and NaN as nothing.
  [[nodiscard]] std::string text(const char* element) const;
  /// Writes the nearest value that the type has, and returns whether that is the value itself.
  bool store(long double value, char* element) const;
};

/// A vector counts as one column.
struct NpyHeader {
  NpyType type;
  bool column_major = false;
  Index rows = 0;
  Index columns = 1;
  Index data_offset = 0;
};

/// Also checks that the file holds what the header claims.
NpyHeader read_npy_header(const InputFile& file);

/// For an array of this type, such as "<f8". Its length does not depend on the shape.
std::string make_npy_header(std::string_view type, std::span<const Index> shape,
                            bool column_major = false);

}  // namespace batchbayes::detail
