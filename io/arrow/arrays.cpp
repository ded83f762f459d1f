#include "io/arrow/arrays.hpp"

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "io/arrow/checked.hpp"
#include "io/npy/npy_column.hpp"
#include "io/text.hpp"

namespace batchbayes::detail {
namespace {

using arrow::Type;

ArrowType type_of(const NpyType& type) {
  const int size = std::countr_zero<std::uint64_t>(type.bytes);
  if (type.kind == 'f')
    return size == 1 ? arrow::float16() : size == 2 ? arrow::float32() : arrow::float64();
  return (type.kind == 'i' ? arrow::SignedIntTypes() : arrow::UnsignedIntTypes())[size];
}

/// Whole numbers have no fraction, as in the labels of other formats.
template <class Reals>
void append_reals(const arrow::Array& array, TextColumn& text) {
  const auto& reals = static_cast<const Reals&>(array);
  for (Index row = 0; row < reals.length(); ++row)
    text.push_back(reals.IsNull(row) || std::isnan(reals.Value(row))
                       ? ""
                       : fmt::format("{}", reals.Value(row) + 0));
}

}  // namespace

ArrowType plain_type(ArrowType type) {
  if (type->id() == Type::EXTENSION)
    return plain_type(static_cast<const arrow::ExtensionType&>(*type).storage_type());
  if (type->id() == Type::DICTIONARY)
    return plain_type(static_cast<const arrow::DictionaryType&>(*type).value_type());
  return type;
}

ArrowArray plain_array(ArrowArray array) {
  if (array->type_id() == Type::EXTENSION)
    return plain_array(static_cast<const arrow::ExtensionArray&>(*array).storage());
  if (array->type_id() != Type::DICTIONARY) return array;
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*array);
  return plain_array(take_rows(coded.dictionary(), coded.indices()));
}

bool holds_text(const arrow::DataType& type) {
  return arrow::is_base_binary_like(type.id()) || arrow::is_binary_view_like(type.id());
}

bool holds_numbers(const arrow::DataType& type) {
  return arrow::is_integer(type.id()) || arrow::is_floating(type.id()) ||
         arrow::is_decimal(type.id()) || type.id() == Type::BOOL || type.id() == Type::NA;
}

bool holds_lists(const arrow::DataType& type) {
  return type.id() == Type::LIST || type.id() == Type::LARGE_LIST ||
         type.id() == Type::FIXED_SIZE_LIST;
}

ArrowArray cast(const ArrowArray& array, const ArrowType& type, bool exactly) {
  if (array->type()->Equals(type)) return array;
  return checked(arrow::compute::Cast(*array, type, arrow::compute::CastOptions(exactly)));
}

ArrowArray take_rows(const ArrowArray& array, const ArrowArray& rows) {
  // Not every release of Arrow can take from views.
  if (arrow::is_binary_view_like(array->type_id()))
    return cast(take_rows(cast(array, arrow::large_binary()), rows), array->type());
  return checked(arrow::compute::Take(*array, *rows));
}

TextColumn text_of(const ArrowArray& any) {
  const ArrowArray array = plain_array(any);
  const Type::type id = array->type_id();
  TextColumn text;
  if (id == Type::DOUBLE) {
    append_reals<arrow::DoubleArray>(*array, text);
  } else if (arrow::is_floating(id)) {
    append_reals<arrow::FloatArray>(*cast(array, arrow::float32()), text);
  } else if (id == Type::BOOL) {
    const auto& flags = static_cast<const arrow::BooleanArray&>(*array);
    for (Index row = 0; row < flags.length(); ++row)
      text.push_back(flags.IsNull(row) ? "" : flags.Value(row) ? "True" : "False");
  } else if (id == Type::FIXED_SIZE_BINARY) {
    const auto& bytes = static_cast<const arrow::FixedSizeBinaryArray&>(*array);
    for (Index row = 0; row < bytes.length(); ++row) {
      std::string digits;
      for (const char byte : bytes.IsNull(row) ? "" : bytes.GetView(row))
        digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
      text.push_back(digits);
    }
  } else if (arrow::is_nested(id)) {
    for (Index row = 0; row < array->length(); ++row)
      text.push_back(array->IsNull(row) ? "" : checked(array->GetScalar(row))->ToString());
  } else {
    const ArrowArray converted = cast(array, arrow::large_utf8());
    const auto& strings = static_cast<const arrow::LargeStringArray&>(*converted);
    for (Index row = 0; row < strings.length(); ++row)
      text.push_back(strings.IsNull(row) ? "" : strings.GetView(row));
  }
  return text;
}

CodedText coded_text_of(const ArrowArray& array) {
  ArrowArray encoded = array;
  if (array->type_id() != Type::DICTIONARY) {
    encoded = plain_array(array);
    if (encoded->type_id() == Type::HALF_FLOAT) encoded = cast(encoded, arrow::float32());
    encoded = checked(arrow::compute::DictionaryEncode(encoded)).make_array();
  }
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*encoded);
  const ArrowArray indices = cast(coded.indices(), arrow::int32());
  const auto& places = static_cast<const arrow::Int32Array&>(*indices);
  CodedText result{std::vector<std::int32_t>(array->length(), -1), {}};
  std::vector<std::int32_t> code_of(coded.dictionary()->length(), -1);
  std::vector<std::int32_t> used;
  for (Index row = 0; row < places.length(); ++row) {
    if (places.IsNull(row)) continue;
    std::int32_t& code = code_of.at(places.Value(row));
    if (code < 0) {
      code = static_cast<std::int32_t>(used.size());
      used.push_back(places.Value(row));
    }
    result.codes[row] = code;
  }
  if (!used.empty())
    result.names = text_of(
        take_rows(coded.dictionary(), array_over(arrow::int32(), used.data(), std::ssize(used))));
  return result;
}

ArrowArray array_over(const ArrowType& type, const void* values, Index count,
                      std::span<const char> is_null) {
  std::shared_ptr<arrow::Buffer> validity;
  if (!is_null.empty()) {
    validity = checked(arrow::AllocateEmptyBitmap(count));
    for (Index row = 0; row < count; ++row)
      arrow::bit_util::SetBitTo(validity->mutable_data(), row, is_null[row] == 0);
  }
  const auto data = std::make_shared<arrow::Buffer>(static_cast<const std::uint8_t*>(values),
                                                    count * type->byte_width());
  return arrow::MakeArray(arrow::ArrayData::Make(type, count, {validity, data}));
}

Index ArrowColumn::size() const { return array_->length(); }

Column::Kind ArrowColumn::kind() const {
  const Type::type id = plain_type(array_->type())->id();
  return arrow::is_integer(id) ? Kind::integer : arrow::is_floating(id) ? Kind::real : Kind::other;
}

std::vector<double> ArrowColumn::to_reals() const {
  if (kind() != Kind::real) return {};
  const ArrowArray converted = cast(plain_array(array_), arrow::float64());
  std::vector<double> values;
  for (const std::optional<double> value : static_cast<const arrow::DoubleArray&>(*converted))
    values.push_back(value.value_or(NAN));
  return values;
}

SharedColumn ArrowColumn::take(std::span<const Index> rows) const {
  return std::make_shared<ArrowColumn>(
      take_rows(array_, array_over(arrow::int64(), rows.data(), std::ssize(rows))));
}

ArrowArray ArrowColumn::array_of(const Column& column) {
  if (const auto* own = dynamic_cast<const ArrowColumn*>(&column)) return own->array_;
  if (const auto* npy = dynamic_cast<const NpyColumn*>(&column);
      npy != nullptr && !npy->type().is_text()) {
    const ArrowArray numbers = array_over(type_of(npy->type()), npy->bytes().data(), npy->size());
    return npy->type().kind == 'b' ? cast(numbers, arrow::boolean()) : numbers;
  }
  const TextColumn text = column.to_text();
  arrow::StringBuilder strings;
  for (Index row = 0; row < text.size(); ++row) {
    if (!is_utf8(text[row]))
      throw DataError(
          fmt::format("the kept value '{}' is not UTF-8 text; name the input's --encoding",
                      excerpt(text[row])));
    checked(strings.Append(text[row]));
  }
  return checked(strings.Finish());
}

}  // namespace batchbayes::detail
