// Conversions of Arrow arrays. They throw `ArrowFailure`.
#pragma once

#include <arrow/type_fwd.h>

#include <batchbayes/column.hpp>

namespace batchbayes::detail {

using ArrowArray = std::shared_ptr<arrow::Array>;
using ArrowType = std::shared_ptr<arrow::DataType>;

/// The type of the values behind a dictionary or an extension.
ArrowType plain_type(ArrowType type);
ArrowArray plain_array(ArrowArray array);

bool holds_text(const arrow::DataType& type);
/// Booleans, decimals and nulls count.
bool holds_numbers(const arrow::DataType& type);
bool holds_lists(const arrow::DataType& type);

/// `exactly` fails instead of rounding.
ArrowArray cast(const ArrowArray& array, const ArrowType& type, bool exactly = false);
ArrowArray take_rows(const ArrowArray& array, const ArrowArray& rows);
TextColumn text_of(const ArrowArray& array);

/// Each value as an index into `names`, or -1 for a null. Only names in use are listed.
struct CodedText {
  std::vector<std::int32_t> codes;
  TextColumn names;
};
CodedText coded_text_of(const ArrowArray& array);

/// A view of memory that has to outlive it.
ArrowArray array_over(const ArrowType& type, const void* values, Index count,
                      std::span<const char> is_null = {});

class ArrowColumn final : public Column {
 public:
  explicit ArrowColumn(ArrowArray array) : array_(std::move(array)) {}

  [[nodiscard]] Index size() const override;
  [[nodiscard]] Kind kind() const override;
  [[nodiscard]] TextColumn to_text() const override { return text_of(array_); }
  [[nodiscard]] std::vector<double> to_reals() const override;
  [[nodiscard]] SharedColumn take(std::span<const Index> rows) const override;

  /// Of any column, in its own type. It may view the column's memory.
  static ArrowArray array_of(const Column& column);

 private:
  ArrowArray array_;
};

}  // namespace batchbayes::detail
