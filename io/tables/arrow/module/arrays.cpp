#include "io/tables/arrow/module/arrays.hpp"

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/c/bridge.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "io/tables/arrow/module/checked.hpp"

namespace batchbayes::detail {

using arrow::Type;

SharedType type_of(const ArrowColumn& column) {
  ArrowSchema type{};
  column.export_type(&type);
  return checked(arrow::ImportType(&type));
}

SharedArray array_of(const ArrowColumn& column) {
  const SharedType type = type_of(column);
  ArrowArray values{};
  column.export_values(&values);
  return checked(arrow::ImportArray(&values, type));
}

ArrowColumn column_of(const arrow::DataType& type) {
  ArrowSchema exported{};
  checked(arrow::ExportType(type, &exported));
  return ArrowColumn(exported);
}

ArrowColumn column_of(const arrow::Schema& schema) {
  ArrowSchema exported{};
  checked(arrow::ExportSchema(schema, &exported));
  return ArrowColumn(exported);
}

ArrowColumn column_of(const arrow::Array& array, const ArrowColumn& like) {
  ArrowArray values{};
  checked(arrow::ExportArray(array, &values));
  return like.with_values(values);
}

SharedType plain_type(SharedType type) {
  if (type->id() == Type::EXTENSION)
    return plain_type(static_cast<const arrow::ExtensionType&>(*type).storage_type());
  if (type->id() == Type::DICTIONARY)
    return plain_type(static_cast<const arrow::DictionaryType&>(*type).value_type());
  return type;
}

SharedArray plain_array(SharedArray array) {
  if (array->type_id() == Type::EXTENSION)
    return plain_array(static_cast<const arrow::ExtensionArray&>(*array).storage());
  if (array->type_id() != Type::DICTIONARY) return array;
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*array);
  return plain_array(take_rows(coded.dictionary(), coded.indices()));
}

SharedArray cast(const SharedArray& array, const SharedType& type, bool exactly) {
  if (array->type()->Equals(type)) return array;
  return checked(arrow::compute::Cast(*array, type, arrow::compute::CastOptions(exactly)));
}

SharedArray take_rows(const SharedArray& array, const SharedArray& rows) {
  // Not every release of Arrow can take from views.
  if (arrow::is_binary_view_like(array->type_id()))
    return cast(take_rows(cast(array, arrow::large_binary()), rows), array->type());
  return checked(arrow::compute::Take(*array, *rows));
}

SharedArray strings_of(const SharedArray& any) {
  const SharedArray array = plain_array(any);
  const bool is_binary = array->type_id() == Type::FIXED_SIZE_BINARY;
  if (!is_binary && !arrow::is_nested(array->type_id())) return cast(array, arrow::large_utf8());
  arrow::LargeStringBuilder strings;
  for (Index row = 0; row < array->length(); ++row) {
    std::string text;
    if (is_binary && array->IsValid(row)) {
      for (const char byte : static_cast<const arrow::FixedSizeBinaryArray&>(*array).GetView(row))
        text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    } else if (array->IsValid(row)) {
      text = checked(array->GetScalar(row))->ToString();
    }
    checked(strings.Append(text));
  }
  return checked(strings.Finish());
}

}  // namespace batchbayes::detail
