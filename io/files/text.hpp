// The text of tables: comparing column names, reading cells, and converting encodings.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/unicode.hpp"
#include "core/rows/labels.hpp"

namespace batchbayes::detail {

/// The same for column names that differ only in case, in spaces and underscores, or in how their
/// accents are encoded.
std::string folded_name(std::string_view name);

/// Converts between two encodings that iconv knows.
class Recoder {
 public:
  Recoder(const std::string& to, const std::string& from);

  /// Leaves in `bytes` only a last character that is cut short. False if it meets an invalid one.
  bool append(std::string_view& bytes, Array<char>& text);

 private:
  std::unique_ptr<void, int (*)(void*)> state_;
};

/// A number, true or false as 1 or 0, or NaN for any usual spelling of a missing value.
std::optional<double> parse_cell(std::string_view text);

}  // namespace batchbayes::detail
