#include "cpu/simd/logistic_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/logistic_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/distances-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace batchbayes::detail::HWY_NAMESPACE {
namespace {

template <class T>
void weigh(const T* weights, Index columns, T* tile, T* sums) {
  const auto factors = Column<T>::load(weights, 0);
  for (Index k = 0; k < columns; ++k) {
    const auto column = Column<T>::load(tile, k).times(factors);
    column.store(tile, k);
    column.add_into(sums, k);
  }
}

/// The difference is taken in the type of the centre.
template <class From, class Centre, class T>
T centre_row(const From* values, const Centre* centre, const T* slopes, Index count, T* out) {
  const Tag<Centre> wide;
  const hn::Rebind<T, Tag<Centre>> tag;
  constexpr Index width = lanes<Centre>;
  constexpr Index values_ahead = 2048 / sizeof(From);
  const auto centred = [&](Index j) HWY_ATTR {
    const auto difference = hn::Sub(load_as<Centre>(values + j), hn::LoadU(wide, centre + j));
    if constexpr (std::same_as<T, Centre>) {
      return difference;
    } else {
      return hn::DemoteTo(tag, difference);
    }
  };
  // Two sums, so that one need not wait for itself.
  auto even = hn::Zero(tag);
  auto odd = hn::Zero(tag);
  Index j = 0;
  for (; j + 2 * width <= count; j += 2 * width) {
    __builtin_prefetch(values + j + values_ahead);
    const auto first = centred(j);
    const auto second = centred(j + width);
    hn::StoreU(first, tag, out + j);
    hn::StoreU(second, tag, out + j + width);
    if (slopes == nullptr) continue;
    even = hn::MulAdd(first, hn::LoadU(tag, slopes + j), even);
    odd = hn::MulAdd(second, hn::LoadU(tag, slopes + j + width), odd);
  }
  T sum = hn::GetLane(hn::SumOfLanes(tag, hn::Add(even, odd)));
  for (; j < count; ++j) {
    out[j] = static_cast<T>(values[j] - centre[j]);
    if (slopes != nullptr) sum += out[j] * slopes[j];
  }
  return sum;
}

template <class T, Index Height, Index Vectors>
HWY_INLINE void add_gradient_block(const GradientUpdate<T>& update, Index first_class,
                                   Index column) {
  Vector<T> sums[Height][Vectors];
  const auto slot = [&](Index i, Index v) {
    return update.gradient + (first_class + i) * update.row_stride + column + v * lanes<T>;
  };
  HWY_UNROLL(6)
  for (Index i = 0; i < Height; ++i) {
    HWY_UNROLL(4)
    for (Index v = 0; v < Vectors; ++v) sums[i][v] = hn::LoadU(Tag<T>(), slot(i, v));
  }
  const T* row = update.rows + column;
  for (Index tile = 0; tile < update.tiles; ++tile) {
    const T* residuals = update.residuals + tile * update.tile_stride + first_class * tile_rows<T>;
    for (Index lane = 0; lane < tile_rows<T>; ++lane, row += update.row_stride) {
      Vector<T> values[Vectors];
      HWY_UNROLL(4)
      for (Index v = 0; v < Vectors; ++v) values[v] = hn::LoadU(Tag<T>(), row + v * lanes<T>);
      HWY_UNROLL(6)
      for (Index i = 0; i < Height; ++i) {
        const Vector<T> residual = hn::Set(Tag<T>(), residuals[i * tile_rows<T> + lane]);
        HWY_UNROLL(4)
        for (Index v = 0; v < Vectors; ++v)
          sums[i][v] = hn::MulAdd(residual, values[v], sums[i][v]);
      }
    }
  }
  HWY_UNROLL(6)
  for (Index i = 0; i < Height; ++i) {
    HWY_UNROLL(4)
    for (Index v = 0; v < Vectors; ++v) hn::StoreU(sums[i][v], Tag<T>(), slot(i, v));
  }
}

template <class T>
HWY_FLATTEN void add_gradient(const GradientUpdate<T>& request) {
  // A copy, so that stores through its pointers cannot be taken to change it.
  const GradientUpdate<T> update = request;
  for_each_panel<product_panel>(update.classes, [&](auto height, Index first) HWY_ATTR {
    // A short panel needs more columns to keep the multipliers busy.
    constexpr Index vectors = height() <= 2 ? 4 : tile_vectors;
    Index j = 0;
    for (; j + vectors * lanes<T> <= update.features; j += vectors * lanes<T>)
      add_gradient_block<T, height(), vectors>(update, first, j);
    for (; j < update.features; j += 2 * lanes<T>)
      add_gradient_block<T, height(), 2>(update, first, j);
  });
}

template <class T>
LogisticKernels<T> kernel_table() {
  return {weigh<T>, centre_row<float, T, T>, centre_row<double, double, T>, add_gradient<T>};
}

}  // namespace

LogisticKernels<float> float32_logistic_kernels() { return kernel_table<float>(); }
LogisticKernels<double> float64_logistic_kernels() { return kernel_table<double>(); }

}  // namespace batchbayes::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace batchbayes::detail {

HWY_EXPORT(float32_logistic_kernels);
HWY_EXPORT(float64_logistic_kernels);

template <>
LogisticKernels<float> logistic_kernels() {
  return HWY_DYNAMIC_DISPATCH(float32_logistic_kernels)();
}

template <>
LogisticKernels<double> logistic_kernels() {
  return HWY_DYNAMIC_DISPATCH(float64_logistic_kernels)();
}

}  // namespace batchbayes::detail
#endif
