// Gaussian elimination of the covariance beside a unit matrix, both in one triangle: left of the
// pivot's column lies the inverse factor so far, and right of it what remains to be eliminated.
#include "cpu/simd/small_factors.hpp"

#include <batchbayes/array.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/small_factors.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace batchbayes::detail::HWY_NAMESPACE {

/// The triangle is held in strips of one vector a row. Returns the column that broke down, or
/// `order`.
Index eliminate(double* packed, Index order) {
  constexpr Tag<double> doubles;
  constexpr Index width = lanes<double>;
  const Index strips = panel_count(order, width);
  Array<double> values(strips * order * width);
  const auto at = [&](Index row, Index column) {
    return &values[(column / width * order + row) * width + column % width];
  };
  alignas(64) double pivot_row[most_small_order + width] = {};
  double shares[most_small_order];
  for (Index i = 0; i < order; ++i) {
    std::copy_n(packed + packed_size(i), i + 1, pivot_row);
    for (Index first = 0; first <= i; first += width)
      hn::Store(hn::Load(doubles, pivot_row + first), doubles, at(i, first));
  }
  for (Index j = 0; j < order; ++j) {
    const double pivot = *at(j, j);
    if (!(pivot > 0)) return j;
    for (Index first = 0; first < j; first += width)
      hn::Store(hn::Load(doubles, at(j, first)), doubles, pivot_row + first);
    pivot_row[j] = 1;
    const double inverse = 1 / pivot;
    double* column = at(0, j);
    for (Index i = j + 1; i < order; ++i) {
      pivot_row[i] = std::exchange(column[i * width], 0);
      shares[i] = inverse * pivot_row[i];
    }
    const double scale = std::sqrt(inverse);
    for (Index i = 0; i <= j; ++i) packed[packed_size(j) + i] = scale * pivot_row[i];
    for (Index first = 0; first < order; first += width) {
      const auto taken = hn::Load(doubles, pivot_row + first);
      double* strip = at(0, first);
      HWY_UNROLL(4)
      for (Index i = std::max(j + 1, first); i < order; ++i)
        hn::Store(
            hn::NegMulAdd(hn::Set(doubles, shares[i]), taken, hn::Load(doubles, strip + i * width)),
            doubles, strip + i * width);
    }
  }
  return order;
}

}  // namespace batchbayes::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace batchbayes::detail {

HWY_EXPORT(eliminate);

Breakdown invert_small_factor(PackedMatrix& packed, Index order) {
  const Index done = HWY_DYNAMIC_DISPATCH(eliminate)(packed.data(), order);
  return done < order ? Breakdown(done) : std::nullopt;
}

}  // namespace batchbayes::detail
#endif
