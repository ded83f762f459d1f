#include "cpu/simd/sum_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/sum_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/distances-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace batchbayes::detail::HWY_NAMESPACE {
namespace {

using Doubles = Vector<double>;
constexpr Tag<double> doubles;
constexpr Index width = lanes<double>;

/// `transformed`, for a vector.
template <Transform Kind>
HWY_INLINE Doubles fed_lanes(Doubles x, double threshold) {
  if constexpr (Kind == Transform::value) return x;
  const Doubles zero = hn::Zero(doubles);
  const Doubles one = hn::Set(doubles, 1);
  const auto missing = hn::IsNaN(x);
  auto bad = hn::Gt(hn::Abs(x), hn::Set(doubles, largest_value));
  auto result = hn::IfThenElseZero(missing, one);  // NOLINT(misc-const-correctness)
  if constexpr (Kind == Transform::count) {
    bad = hn::Or(bad, hn::Lt(x, zero));
    result = hn::IfThenZeroElse(missing, x);
  } else if constexpr (Kind == Transform::above) {
    result = hn::IfThenElseZero(hn::Gt(x, hn::Set(doubles, threshold)), one);
  } else if constexpr (Kind == Transform::not_above) {
    result = hn::IfThenElseZero(hn::Le(x, hn::Set(doubles, threshold)), one);
  } else if constexpr (Kind == Transform::not_binary) {
    result = hn::IfThenZeroElse(hn::Or(missing, hn::Or(hn::Eq(x, zero), hn::Eq(x, one))), one);
  }
  return hn::IfThenElse(bad, hn::NaN(doubles), result);
}

/// Calls `work` with the transform as a constant.
template <class Work>
HWY_INLINE auto with_transform(Transform transform, Work work) {
  if (transform == Transform::count)
    return work(std::integral_constant<Transform, Transform::count>());
  if (transform == Transform::above)
    return work(std::integral_constant<Transform, Transform::above>());
  if (transform == Transform::not_above)
    return work(std::integral_constant<Transform, Transform::not_above>());
  if (transform == Transform::missing)
    return work(std::integral_constant<Transform, Transform::missing>());
  if (transform == Transform::not_binary)
    return work(std::integral_constant<Transform, Transform::not_binary>());
  return work(std::integral_constant<Transform, Transform::value>());
}

/// `count` is of whole vectors, as a tile is.
void transform_tile(Transform transform, double threshold, const double* values, Index count,
                    double* out) {
  with_transform(transform, [=](auto kind) HWY_ATTR {
    for (Index i = 0; i < count; i += width)
      hn::Store(fed_lanes<kind()>(hn::Load(doubles, values + i), threshold), doubles, out + i);
  });
}

const double* transform_usable(Transform transform, double threshold, const double* values,
                               Index count, double* out) {
  const bool counts = transform == Transform::count;
  if (!counts && transform != Transform::above) return nullptr;
  // One bad value makes the sum of the squares bad too. So may many good ones, which does no harm.
  constexpr Index chains = 4;
  Doubles squares[chains] = {hn::Zero(doubles), hn::Zero(doubles), hn::Zero(doubles),
                             hn::Zero(doubles)};
  Doubles signs = hn::Zero(doubles);
  const auto take = [&](Index at, Doubles& sum) HWY_ATTR {
    const Doubles x = hn::Load(doubles, values + at);
    sum = hn::MulAdd(x, x, sum);
    if (counts) {
      signs = hn::Or(signs, x);
    } else {
      hn::Store(hn::IfThenElseZero(hn::Gt(x, hn::Set(doubles, threshold)), hn::Set(doubles, 1)),
                doubles, out + at);
    }
  };
  Index at = 0;
  for (; at + chains * width <= count; at += chains * width) {
    HWY_UNROLL(4)
    for (Index chain = 0; chain < chains; ++chain) take(at + chain * width, squares[chain]);
  }
  for (; at < count; at += width) take(at, squares[0]);
  const Doubles total = hn::Add(hn::Add(squares[0], squares[1]), hn::Add(squares[2], squares[3]));
  const bool is_usable =
      hn::AllTrue(doubles, hn::Lt(total, hn::Set(doubles, largest_value))) &&
      hn::AllTrue(doubles, hn::Gt(hn::CopySign(hn::Set(doubles, 1), signs), hn::Zero(doubles)));
  return !is_usable ? nullptr : counts ? values : out;
}

template <class T>
void add_transformed(Transform transform, double threshold, const T* values, Index count,
                     double weight, double* sums) {
  with_transform(transform, [=](auto kind) HWY_ATTR {
    Index i = 0;
    for (; i + width <= count; i += width) {
      const Doubles result = fed_lanes<kind()>(load_as<double>(values + i), threshold);
      hn::StoreU(hn::MulAdd(result, hn::Set(doubles, weight), hn::LoadU(doubles, sums + i)),
                 doubles, sums + i);
    }
    for (; i < count; ++i) sums[i] += weight * transformed(kind(), values[i], threshold);
  });
}

template <class T>
bool add_usable(Transform transform, double threshold, const T* values, Index count, double weight,
                double* sums, const void* later) {
  const bool counts = transform == Transform::count;
  const Tag<T> tag;
  const T most = static_cast<T>(std::min<double>(largest_value, std::numeric_limits<T>::max()));
  const T least = counts ? 0 : -most;
  auto usable = hn::FirstN(tag, lanes<T>);
  Index i = 0;
  for (; i + lanes<T> <= count; i += lanes<T>) {
    __builtin_prefetch(static_cast<const T*>(later) + i, 0, 2);
    const auto x = hn::LoadU(tag, values + i);
    usable =
        hn::And(usable, hn::And(hn::Ge(x, hn::Set(tag, least)), hn::Le(x, hn::Set(tag, most))));
  }
  if (!hn::AllTrue(tag, usable) ||
      !std::all_of(values + i, values + count, [=](T x) { return x >= least && x <= most; }))
    return false;
  const Doubles weights = hn::Set(doubles, weight);
  for (i = 0; i + width <= count; i += width) {
    const Doubles x = load_as<double>(values + i);
    const Doubles sum = hn::LoadU(doubles, sums + i);
    hn::StoreU(
        counts ? hn::MulAdd(x, weights, sum)
               : hn::Add(sum, hn::IfThenElseZero(hn::Gt(x, hn::Set(doubles, threshold)), weights)),
        doubles, sums + i);
  }
  for (; i < count; ++i) sums[i] += weight * transformed(transform, values[i], threshold);
  return true;
}

template <class T>
void pick(const T* values, Index count, std::int32_t missing, std::int32_t* picks) {
  const hn::Rebind<float, Tag<T>> narrowed;
  const hn::RebindToSigned<decltype(narrowed)> integers;
  Index j = 0;
  // Category numbers are exact in float32.
  for (; j + lanes<T> <= count; j += lanes<T>) {
    const auto value = load_as<float>(values + j, narrowed);
    hn::StoreU(hn::IfThenElse(hn::RebindMask(integers, hn::IsNaN(value)),
                              hn::Set(integers, missing), hn::ConvertTo(integers, value)),
               integers, picks + j);
  }
  for (; j < count; ++j)
    picks[j] = values[j] == values[j] ? static_cast<std::int32_t>(values[j]) : missing;
}

/// Calls `work(vectors, column)` for groups of 4, 2 or 1 vectors, with their number as a constant.
template <class Work>
HWY_INLINE void for_each_group(Index columns, Work work) {
  Index at = 0;
  for (; at + 4 * width <= columns; at += 4 * width) work(std::integral_constant<Index, 4>(), at);
  for (; at + 2 * width <= columns; at += 2 * width) work(std::integral_constant<Index, 2>(), at);
  if (at < columns) work(std::integral_constant<Index, 1>(), at);
}

/// Picks `first` up to `end`, of a few rows side by side so that no sum waits for itself.
template <Index Rows, Index Vectors>
HWY_INLINE void add_picked_of(const double* table, Index row_width, const std::int32_t* picks,
                              Index count, Index first, Index end, double* out) {
  Doubles sums[Rows][Vectors];
  const auto for_each_sum = [&](auto visit) HWY_ATTR {
    HWY_UNROLL(8)
    for (Index at = 0; at < Rows * Vectors; ++at)
      visit(sums[at / Vectors][at % Vectors],
            out + at / Vectors * row_width + at % Vectors * width);
  };
  for_each_sum([](Doubles& sum, const double* place) HWY_ATTR { sum = hn::Load(doubles, place); });
  for (Index j = first; j < end; ++j) {
    HWY_UNROLL(4)
    for (Index i = 0; i < Rows; ++i) {
      const double* row = table + picks[i * count + j] * row_width;
      HWY_UNROLL(4)
      for (Index v = 0; v < Vectors; ++v)
        sums[i][v] = hn::Add(sums[i][v], hn::Load(doubles, row + v * width));
    }
  }
  for_each_sum([](const Doubles& sum, double* place) HWY_ATTR { hn::Store(sum, doubles, place); });
}

HWY_FLATTEN void add_picked(const double* table, Index row_width, const std::int32_t* picks,
                            Index count, double* out) {
  // All rows take a few features' part of the table while that is in the first-level cache.
  constexpr Index stage = 32;
  for (Index first = 0; first < count; first += stage) {
    for_each_group(row_width, [=](auto vectors, Index at) HWY_ATTR {
      constexpr Index rows = vectors() == 4 ? 2 : 4;
      for (Index i = 0; i < tile_rows<double>; i += rows) {
        add_picked_of<rows, vectors()>(table + at, row_width, picks + i * count, count, first,
                                       std::min(count, first + stage), out + i * row_width + at);
      }
    });
  }
}

/// Keeps eight sums, so that none waits for the one before.
template <Index Vectors>
HWY_INLINE void combine_columns(const double* table, Index row_width, const std::int32_t* rows,
                                const double* amounts, Index count, double* out) {
  constexpr Index chains = 8 / Vectors;
  Doubles sums[chains][Vectors];
  HWY_UNROLL(8)
  for (Index at = 0; at < 8; ++at)
    sums[at / Vectors][at % Vectors] =
        at < Vectors ? hn::LoadU(doubles, out + at * width) : hn::Zero(doubles);
  const auto add = [&](Index i, Index chain) HWY_ATTR {
    const double* row = table + rows[i] * row_width;
    HWY_UNROLL(4)
    for (Index v = 0; v < Vectors; ++v)
      sums[chain][v] = hn::MulAdd(hn::Set(doubles, amounts[i]), hn::Load(doubles, row + v * width),
                                  sums[chain][v]);
  };
  Index i = 0;
  for (; i + chains <= count; i += chains) {
    HWY_UNROLL(8)
    for (Index chain = 0; chain < chains; ++chain) add(i + chain, chain);
  }
  for (; i < count; ++i) add(i, 0);
  HWY_UNROLL(8)
  for (Index at = Vectors; at < 8; ++at)
    sums[0][at % Vectors] = hn::Add(sums[0][at % Vectors], sums[at / Vectors][at % Vectors]);
  HWY_UNROLL(4)
  for (Index v = 0; v < Vectors; ++v) hn::StoreU(sums[0][v], doubles, out + v * width);
}

void combine_rows(const double* table, Index row_width, const std::int32_t* rows,
                  const double* amounts, Index count, double* out) {
  for_each_group(row_width, [=](auto vectors, Index at) HWY_ATTR {
    combine_columns<vectors()>(table + at, row_width, rows, amounts, count, out + at);
  });
}

}  // namespace

SumKernels sum_kernel_table() {
  return {transform_tile,
          transform_usable,
          add_transformed<float>,
          add_transformed<double>,
          add_usable<float>,
          add_usable<double>,
          pick<float>,
          pick<double>,
          add_picked,
          combine_rows};
}

}  // namespace batchbayes::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace batchbayes::detail {

HWY_EXPORT(sum_kernel_table);

SumKernels sum_kernels() { return HWY_DYNAMIC_DISPATCH(sum_kernel_table)(); }

}  // namespace batchbayes::detail
#endif
