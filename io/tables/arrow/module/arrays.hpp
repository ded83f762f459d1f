// Conversions of Arrow C++'s arrays. They throw `ArrowFailure`.
#pragma once

#include <arrow/type_fwd.h>

#include "io/tables/arrow/arrow_column.hpp"

namespace batchbayes::detail {

using SharedArray = std::shared_ptr<arrow::Array>;
using SharedType = std::shared_ptr<arrow::DataType>;

/// To and from the C interface, without copying the values.
SharedType type_of(const ArrowColumn& column);
SharedArray array_of(const ArrowColumn& column);
ArrowColumn column_of(const arrow::DataType& type);
ArrowColumn column_of(const arrow::Schema& schema);
/// `like` has the array's type.
ArrowColumn column_of(const arrow::Array& array, const ArrowColumn& like);

/// The type of the values behind a dictionary or an extension.
SharedType plain_type(SharedType type);
SharedArray plain_array(SharedArray array);

/// `exactly` fails instead of rounding.
SharedArray cast(const SharedArray& array, const SharedType& type, bool exactly = false);
SharedArray take_rows(const SharedArray& array, const SharedArray& rows);
SharedArray strings_of(const SharedArray& array);

}  // namespace batchbayes::detail
