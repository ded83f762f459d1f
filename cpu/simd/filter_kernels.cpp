#include "cpu/simd/filter_kernels.hpp"

#include <cstring>

// These kernels alone gain from the later extensions of AVX-512.
#define HWY_WANT_AVX3_DL
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/filter_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace batchbayes::detail::HWY_NAMESPACE {
namespace {

constexpr Tag<float> floats;
constexpr Tag<std::int32_t> integers;
using Integers = Vector<std::int32_t>;

constexpr Index width = lanes<float>;
constexpr Index stage_vectors = filter_stage / width;
/// Integer sums do not wait for each other, so a few keep the multipliers busy.
constexpr Index most_rows = std::clamp<Index>(10 / stage_vectors, 1, 8);

/// Running sums. In Highway's own type, GCC copies each between registers on every step.
using Sums [[gnu::vector_size(width * sizeof(std::int32_t))]] = std::int32_t;

/// Two 16-bit values in each lane.
HWY_INLINE Integers load_pairs(const std::int16_t* values) {
  return hn::Load(integers, reinterpret_cast<const std::int32_t*>(values));
}

HWY_INLINE Integers broadcast_pair(const std::int16_t* values) {
  std::int32_t pair = 0;
  std::memcpy(&pair, values, sizeof(pair));
  return hn::Set(integers, pair);
}

/// Adds, in each lane, the dot product of two pairs.
HWY_INLINE void add_pair_products(Sums& sums, Integers a, Integers b) {
#if HWY_TARGET == HWY_SCALAR
  sums += static_cast<std::int16_t>(a.raw) * static_cast<std::int16_t>(b.raw) +
          (a.raw >> 16) * (b.raw >> 16);
#elif HWY_TARGET == HWY_AVX3_DL
  // Highway 1.0 neither uses this instruction nor enables its intrinsic.
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a.raw), "v"(b.raw));
#else
  const hn::Repartition<std::int16_t, Tag<std::int32_t>> halves;
  Integers second = hn::Zero(integers);
  const Integers first = hn::ReorderWidenMulAccumulate(
      integers, hn::BitCast(halves, a), hn::BitCast(halves, b), hn::Zero(integers), second);
  sums += __builtin_bit_cast(Sums, hn::RearrangeToOddPlusEven(first, second));
#endif
}

/// Sets `totals[i]` to the sum of the lanes of `vectors[i]`. Each round adds neighbouring lanes of
/// two vectors into one.
template <Index Count>
HWY_INLINE void add_up_lanes(Vector<float> (&vectors)[Count], float* totals) {
#if HWY_TARGET != HWY_SCALAR
  static_assert(Count <= width);
  Index left = Count;
  HWY_UNROLL(4)
  for (Index summed = 1; summed < width; summed *= 2, left = (left + 1) / 2) {
    HWY_UNROLL(4)
    for (Index i = 0; i < left; i += 2) {
      const auto next = vectors[std::min(i + 1, left - 1)];
      vectors[i / 2] = hn::Add(hn::ConcatEven(floats, next, vectors[i]),
                               hn::ConcatOdd(floats, next, vectors[i]));
    }
  }
#endif
  hn::Store(vectors[0], floats, totals);
}

/// Takes `Count` entries of the lists from `first` on, and appends the survivors at `kept`.
template <Index Count, Index Stages>
HWY_INLINE void narrow_rows(const FilterStage& stage, Index first, Index& kept) {
  constexpr Index vectors = Stages * stage_vectors;
  const std::int16_t* rows[Count];
  Sums sums[Count][vectors];
  HWY_UNROLL(8)
  for (Index r = 0; r < Count; ++r) {
    rows[r] = stage.rotated + stage.rows[first + r] * stage.row_stride;
    // For the next stage, which most rows reach.
    hwy::Prefetch(rows[r] + 2 * stage.pairs + (2 * Stages - 1) * filter_stage - 1);
    HWY_UNROLL(4)
    for (Index v = 0; v < vectors; ++v) sums[r][v] = Sums{};
  }
  const Index first_stage_size = 2 * stage.pairs * filter_stage;
  const auto add_pair = [&](Index at, Index first_vector) HWY_ATTR {
    Integers column[vectors];
    HWY_UNROLL(4)
    for (Index v = first_vector; v < vectors; ++v) {
      column[v] = load_pairs(stage.triangle + v / stage_vectors * first_stage_size +
                             at * filter_stage + v % stage_vectors * 2 * width);
    }
    HWY_UNROLL(8)
    for (Index r = 0; r < Count; ++r) {
      const Integers pair = broadcast_pair(rows[r] + at);
      HWY_UNROLL(4)
      for (Index v = first_vector; v < vectors; ++v) add_pair_products(sums[r][v], column[v], pair);
    }
  };
  Index at = 0;
  for (; at < 2 * stage.pairs; at += 2) add_pair(at, 0);
  for (; Stages == 2 && at < 2 * stage.pairs + filter_stage; at += 2) add_pair(at, stage_vectors);

  Vector<float> squares[Count];
  HWY_UNROLL(8)
  for (Index r = 0; r < Count; ++r) {
    const auto size = hn::Set(floats, stage.sizes[stage.rows[first + r]]);
    squares[r] = hn::Zero(floats);
    HWY_UNROLL(4)
    for (Index v = 0; v < vectors; ++v) {
      const auto scaled = hn::Mul(hn::ConvertTo(floats, __builtin_bit_cast(Integers, sums[r][v])),
                                  hn::Load(floats, stage.scales + v * width));
      const auto whitened = hn::MulSub(scaled, size, hn::Load(floats, stage.shifts + v * width));
      squares[r] = hn::MulAdd(whitened, whitened, squares[r]);
    }
  }
  alignas(64) float totals[width];
  add_up_lanes<Count>(squares, totals);
  HWY_UNROLL(8)
  for (Index r = 0; r < Count; ++r) {
    const float room = stage.room[first + r] - totals[r];
    stage.rows[kept] = stage.rows[first + r];
    stage.room[kept] = room;
    kept += room < 0 ? 0 : 1;
  }
}

/// The last rows of a list, which fill no whole group.
template <Index Count, Index Stages>
HWY_INLINE void narrow_rest(const FilterStage& stage, Index first, Index count, Index& kept) {
  if constexpr (Count > 0) {
    if (count - first < Count) return narrow_rest<Count - 1, Stages>(stage, first, count, kept);
    narrow_rows<Count, Stages>(stage, first, kept);
  }
}

template <Index Stages>
HWY_FLATTEN Index narrow(const FilterStage& request, Index count) {
  // A copy, so that stores through its pointers cannot be taken to change it.
  const FilterStage stage = request;
  Index kept = 0;
  Index first = 0;
  for (; first + most_rows <= count; first += most_rows)
    narrow_rows<most_rows, Stages>(stage, first, kept);
  narrow_rest<most_rows - 1, Stages>(stage, first, count, kept);
  return kept;
}

template <class T>
float round_row(const T* row, Index depth, T extent, std::int16_t* rounded) {
  auto squares = hn::Zero(Tag<T>());
  for (Index j = 0; j < depth; j += lanes<T>) {
    const auto values = hn::LoadU(Tag<T>(), row + j);
    squares = hn::MulAdd(values, values, squares);
  }
  const float size = row_size<T>(hn::GetLane(hn::SumOfLanes(Tag<T>(), squares)), extent);
  const hn::Rebind<float, Tag<T>> narrowed;
  const hn::Rebind<std::int16_t, Tag<T>> halves;
  const auto scale = hn::Set(narrowed, integer_length / size);
  for (Index j = 0; j < depth; j += lanes<T>) {
    const auto values = load_as<float>(row + j, narrowed);
    hn::StoreU(hn::DemoteTo(halves, hn::NearestInt(hn::Mul(values, scale))), halves, rounded + j);
  }
  return size;
}

}  // namespace

FilterKernels filter_kernel_table() {
  FilterKernels kernels{narrow<1>, nullptr, round_row<float>, round_row<double>};
  if constexpr (stage_vectors == 1) kernels.narrow_twice = narrow<2>;
  return kernels;
}

}  // namespace batchbayes::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace batchbayes::detail {

HWY_EXPORT(filter_kernel_table);

FilterKernels filter_kernels() { return HWY_DYNAMIC_DISPATCH(filter_kernel_table)(); }

}  // namespace batchbayes::detail
#endif
