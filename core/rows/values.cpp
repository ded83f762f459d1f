#include "core/rows/values.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/base/half.hpp"

namespace batchbayes {
namespace detail {

template <Real T>
void read_values(const MatrixView& x, Index offset, Index stride, std::span<T> out) {
  const auto read = [&]<class Stored, class Widen = std::identity>(Stored /*type*/,
                                                                   Widen widen = {}) {
    const Stored* values = static_cast<const Stored*>(x.data) + offset;
    const auto convert = [widen](Stored value) { return static_cast<T>(widen(value)); };
    // Only this case is vectorised.
    if (stride == 1) return (void)std::transform(values, values + out.size(), out.begin(), convert);
    for (Index i = 0; i < std::ssize(out); ++i) out[i] = convert(values[i * stride]);
  };
  // NOLINTBEGIN(bugprone-branch-clone): they differ in the type.
  switch (x.type) {
    case DataType::float32:
      return read(float{});
    case DataType::float64:
      return read(double{});
    case DataType::float16:
      return read(std::uint16_t{},
                  [](std::uint16_t bits) { return widen_half(bits, DataType::float16); });
    case DataType::bfloat16:
      return read(std::uint16_t{},
                  [](std::uint16_t bits) { return widen_half(bits, DataType::bfloat16); });
    case DataType::int8:
      return read(std::int8_t{});
    case DataType::uint8:
      return read(std::uint8_t{});
    case DataType::int16:
      return read(std::int16_t{});
    case DataType::uint16:
      return read(std::uint16_t{});
    case DataType::int32:
      return read(std::int32_t{});
    case DataType::uint32:
      return read(std::uint32_t{});
    case DataType::int64:
      return read(std::int64_t{});
    case DataType::uint64:
      return read(std::uint64_t{});
  }
  // NOLINTEND(bugprone-branch-clone)
}

template void read_values(const MatrixView&, Index, Index, std::span<float>);
template void read_values(const MatrixView&, Index, Index, std::span<double>);

double nearest_in(DataType type, double value) {
  if (widened(type) == DataType::float64 || !std::isfinite(value) || value == 0) return value;
  const int highest_exponent = type == DataType::float16 ? 15 : 127;
  const int fraction_bits = type == DataType::float32 ? 23 : type == DataType::float16 ? 10 : 7;
  if (std::ilogb(value) > highest_exponent) return value;
  const int last_bit = std::max(std::ilogb(value), 1 - highest_exponent) - fraction_bits;
  return std::ldexp(std::nearbyint(std::ldexp(value, -last_bit)), last_bit);
}

}  // namespace detail

double MatrixView::widened_element(Index offset) const {
  double value = 0;
  detail::read_values(*this, offset, 1, std::span(&value, 1));
  return value;
}

}  // namespace batchbayes
