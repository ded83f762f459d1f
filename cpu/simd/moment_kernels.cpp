#include "cpu/simd/moment_kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/algebra/packed.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/moment_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace batchbayes::detail::HWY_NAMESPACE {
namespace {

using Doubles = Vector<double>;
constexpr Tag<double> doubles;
constexpr Index width = lanes<double>;

/// A ragged strip is filled with zeros, without reading past the row.
template <class T, bool Ragged>
HWY_INLINE Doubles load_strip(const T* values, Index remaining) {
  if constexpr (Ragged) {
    const hn::Rebind<T, Tag<double>> tag;
    auto strip = hn::Zero(tag);
    HWY_UNROLL(8)
    for (Index j = 1; j < width; ++j) {
      if (j > remaining) break;
      strip = hn::IfThenElse(hn::Eq(hn::Iota(tag, 1), hn::Set(tag, static_cast<T>(j))),
                             hn::Set(tag, values[j - 1]), strip);
    }
    if constexpr (std::same_as<T, double>) {
      return strip;
    } else {
      return hn::PromoteTo(doubles, strip);
    }
  } else {
    return load_as<double>(values);
  }
}

/// Prefetches a piece for each piece that is read, since the rows lie too far apart for the
/// processor to see the pattern. It takes the next run row by row, which memory serves faster than
/// the order in which the strips are read.
template <class T>
class RowFetcher {
 public:
  RowFetcher(const Run& run, Index features, Index passes)
      : data_(run.data),
        row_bytes_(run.row_bytes),
        bytes_ahead_(run.bytes_ahead),
        row_(run.rows + run.rows_ahead),
        piece_((features * Index{sizeof(T)} - 1) / passes + 1),
        end_(piece_ * passes) {}

  HWY_INLINE void operator()(const void* being_read) {
    const std::byte* ahead =
        bytes_ahead_ > 0 ? static_cast<const std::byte*>(being_read) + bytes_ahead_ : next_piece();
    HWY_UNROLL(4)
    for (std::size_t line = 0; line < strips_at_once * width * sizeof(T); line += 64)
      __builtin_prefetch(ahead + line, 0, 2);
    // Rows seldom start on a cache line.
    __builtin_prefetch(ahead + piece_ - 1, 0, 2);
  }

 private:
  HWY_INLINE const std::byte* next_piece() {
    const std::byte* piece = data_ + *row_ * row_bytes_ + offset_;
    offset_ += piece_;
    if (offset_ == end_) {
      offset_ = 0;
      ++row_;
    }
    return piece;
  }

  const std::byte* data_;
  Index row_bytes_;
  Index bytes_ahead_;
  const Index* row_;
  Index piece_;
  Index end_;
  Index offset_ = 0;
};

/// Centres `Count` strips. Differences from the first row are summed rather than the values, so
/// that the mean of a constant is exact.
template <class T, bool Weighted, bool Diagonal, Index Count, bool Ragged>
HWY_INLINE void centre_strips(const Run run, const Strips strips, Index first_strip,
                              RowFetcher<T>& fetch) {
  const Index column = first_strip * width;
  const std::byte* data = run.data + column * sizeof(T);
  const auto values_of = [=](Index row) {
    return static_cast<const T*>(static_cast<const void*>(data + run.rows[row] * run.row_bytes));
  };
  const auto load = [=](const T* values, Index s) HWY_ATTR {
    return load_strip<T, Ragged>(values + s * width, strips.features - column);
  };
  const auto slot = [=](Index s, Index row) {
    return strips.values + (first_strip + s) * strips.stride + (run.first_slot + row) * width;
  };
  Doubles pivot[Count];
  Doubles sums[Count];
  HWY_UNROLL(4)
  for (Index s = 0; s < Count; ++s) {
    // A choice between two vectors here crashes GCC 12.4.
    alignas(64) double own[width];
    hn::Store(load(values_of(0), s), doubles, own);
    pivot[s] = hn::LoadU(doubles, run.pivot != nullptr ? run.pivot + column + s * width : own);
    sums[s] = hn::Zero(doubles);
  }
  for (Index row = 0; row < run.count; ++row) {
    const T* values = values_of(row);
    if (run.rows_ahead + run.bytes_ahead > 0) fetch(values);
    HWY_UNROLL(4)
    for (Index s = 0; s < Count; ++s) {
      const Doubles difference = hn::Sub(load(values, s), pivot[s]);
      hn::Store(difference, doubles,
                Diagonal ? strips.values + (row * Count + s) * width : slot(s, row));
      sums[s] = Weighted ? hn::MulAdd(difference, hn::Set(doubles, run.weights[row]), sums[s])
                         : hn::Add(difference, sums[s]);
    }
  }
  if (!Weighted && !Diagonal && run.pivot != nullptr) {
    HWY_UNROLL(4)
    for (Index s = 0; s < Count; ++s) hn::StoreU(sums[s], doubles, run.mean + column + s * width);
    return;
  }
  Doubles shift[Count];
  HWY_UNROLL(4)
  for (Index s = 0; s < Count; ++s) {
    shift[s] = hn::Div(sums[s], hn::Set(doubles, run.total_weight));
    hn::StoreU(hn::Add(pivot[s], shift[s]), doubles, run.mean + column + s * width);
    sums[s] = hn::Zero(doubles);
  }
  for (Index row = 0; row < run.count; ++row) {
    const Doubles root = hn::Set(doubles, Weighted ? run.root_weights[row] : 1);
    HWY_UNROLL(4)
    for (Index s = 0; s < Count; ++s) {
      double* stored = Diagonal ? strips.values + (row * Count + s) * width : slot(s, row);
      Doubles centred = hn::Sub(hn::Load(doubles, stored), shift[s]);
      if (Weighted) centred = hn::Mul(centred, root);
      if (Diagonal) {
        sums[s] = hn::MulAdd(centred, centred, sums[s]);
      } else {
        hn::Store(centred, doubles, stored);
      }
    }
  }
  HWY_UNROLL(4)
  for (Index s = 0; s < Count; ++s) {
    if (Diagonal) hn::StoreU(sums[s], doubles, run.scatter + column + s * width);
  }
}

template <class T, bool Weighted, bool Diagonal>
HWY_NOINLINE void centre_all_strips(const Run& run, Strips strips) {
  const Index whole = strips.features / width;
  const bool ragged = whole * width < strips.features;
  const Index passes =
      whole / strips_at_once + whole % strips_at_once / 2 + whole % 2 + (ragged ? 1 : 0);
  RowFetcher<T> fetch(run, strips.features, passes);
  Index s = 0;
  for (; s + strips_at_once <= whole; s += strips_at_once)
    centre_strips<T, Weighted, Diagonal, strips_at_once, false>(run, strips, s, fetch);
  for (; s + 2 <= whole; s += 2)
    centre_strips<T, Weighted, Diagonal, 2, false>(run, strips, s, fetch);
  for (; s < whole; ++s) centre_strips<T, Weighted, Diagonal, 1, false>(run, strips, s, fetch);
  if (ragged) centre_strips<T, Weighted, Diagonal, 1, true>(run, strips, whole, fetch);
}

template <class T>
void centre_run(const Run& run, Strips strips) {
  if (run.weights != nullptr) {
    (run.scatter != nullptr ? centre_all_strips<T, true, true>
                            : centre_all_strips<T, true, false>)(run, strips);
  } else {
    (run.scatter != nullptr ? centre_all_strips<T, false, true>
                            : centre_all_strips<T, false, false>)(run, strips);
  }
}

/// One block of the scatter: strip `down` against `Count` strips from `across`, held in registers.
template <Index Count>
HWY_NOINLINE void add_block(const Strips strips, Index rows, Index down, Index across,
                            double* packed, Lookahead ahead) {
  Doubles sums[width][Count];
  HWY_UNROLL(8)
  for (Index i = 0; i < width; ++i) {
    HWY_UNROLL(3)
    for (Index s = 0; s < Count; ++s) sums[i][s] = hn::Zero(doubles);
  }
  // The block's place in a large matrix has long left the cache.
  HWY_UNROLL(8)
  for (Index i = 0; i < width; ++i) {
    const double* out = packed + packed_index(down * width + i, across * width);
    HWY_UNROLL(4)
    for (Index j = 0; j < Count * width + 7; j += 8) hwy::Prefetch(out + j);
  }
  const double* left = strips.values + down * strips.stride;
  const double* right = strips.values + across * strips.stride;
  const auto add_row = [&](Index at, auto& into) HWY_ATTR {
    Doubles values[Count];
    HWY_UNROLL(3)
    for (Index s = 0; s < Count; ++s) values[s] = hn::Load(doubles, right + s * strips.stride + at);
    HWY_UNROLL(8)
    for (Index i = 0; i < width; ++i) {
      const Doubles factor = hn::Set(doubles, left[at + i]);
      HWY_UNROLL(3)
      for (Index s = 0; s < Count; ++s) into[i][s] = hn::MulAdd(factor, values[s], into[i][s]);
    }
  };
  // With nothing to fetch it stays in one place, which costs less than a branch.
  const std::byte* fetched =
      ahead.bytes > 0 ? ahead.start : std::as_bytes(std::span(left, 1)).data();
  const Index fetch_step = ahead.bytes > 0 ? ahead.bytes / rows + 1 : 0;
  Index at = 0;
  if constexpr (width * Count < 8) {
    // So few sums would wait for themselves.
    Doubles others[width][Count];
    for (Index i = 0; i < width * Count; ++i) others[i / Count][i % Count] = hn::Zero(doubles);
    for (; at + width < rows * width; at += 2 * width, fetched += 2 * fetch_step) {
      __builtin_prefetch(fetched, 0, 2);
      add_row(at, sums);
      add_row(at + width, others);
    }
    for (Index i = 0; i < width * Count; ++i)
      sums[i / Count][i % Count] =
          hn::Add(sums[i / Count][i % Count], others[i / Count][i % Count]);
  }
  for (; at < rows * width; at += width, fetched += fetch_step) {
    __builtin_prefetch(fetched, 0, 2);
    add_row(at, sums);
  }
  HWY_UNROLL(8)
  for (Index i = 0; i < width; ++i) {
    const Index row = down * width + i;
    if (row >= strips.features) break;
    HWY_UNROLL(3)
    for (Index s = 0; s < Count; ++s) {
      double* out = packed + packed_index(row, (across + s) * width);
      if (s + 1 < Count || across + s < down) {
        hn::StoreU(hn::Add(hn::LoadU(doubles, out), sums[i][s]), doubles, out);
      } else {
        double on_diagonal[width];
        hn::StoreU(sums[i][s], doubles, on_diagonal);
        for (Index j = 0; j <= i; ++j) out[j] += on_diagonal[j];
      }
    }
  }
}

/// Three strips stay in the first-level cache while those below the diagonal stream past.
void add_scatter(Strips strips, Index rows, Index first_strip, Index end_strip, double* packed,
                 Lookahead ahead) {
  // Each pair of strips fetches its share.
  const Index share = ahead.bytes / packed_size(end_strip) + (ahead.bytes > 0 ? 1 : 0);
  for (Index across = 0; across < end_strip; across += 3) {
    for (Index down = std::max(across, first_strip); down < end_strip; ++down) {
      const Index count = std::min<Index>(down - across + 1, 3);
      (count == 1 ? add_block<1>
       : count == 2
           ? add_block<2>
           : add_block<3>)(strips, rows, down, across, packed, {ahead.start, count * share});
      ahead.start += count * share;
    }
  }
}

template <class T, Index Count>
HWY_INLINE void add_differences_of(const RowGroup& group, Index first) {
  const T* rows[Count];
  for (Index i = 0; i < Count; ++i) rows[i] = static_cast<const T*>(group.rows[first + i]);
  // Adding by multiplying leaves the adders to the conversions and the differences.
  const Doubles one = hn::Set(doubles, group.count > 0 ? 1 : 0);
  const auto add_strip = [&, pivots = group.pivot, sums = group.sums, squares = group.squares](
                             Index j, auto ragged) HWY_ATTR {
    const Doubles pivot = hn::Load(doubles, pivots + j);
    Doubles sum = hn::Load(doubles, sums + j);
    Doubles square = hn::Load(doubles, squares + j);
    HWY_UNROLL(8)
    for (Index i = 0; i < Count; ++i) {
      const Doubles difference =
          hn::Sub(load_strip<T, ragged()>(rows[i] + j, group.features - j), pivot);
      sum = hn::MulAdd(difference, one, sum);
      square = hn::MulAdd(difference, difference, square);
    }
    hn::Store(sum, doubles, sums + j);
    hn::Store(square, doubles, squares + j);
  };
  constexpr Index line = 64 / sizeof(T);
  const Index features = group.features;
  for (Index start = 0; start < features; start += line) {
    HWY_UNROLL(8)
    for (Index i = 0; i < Count; ++i)
      __builtin_prefetch(static_cast<const T*>(group.later_rows[first + i]) + start, 0, 2);
    Index j = start;
    for (; j + width <= std::min(start + line, features); j += width)
      add_strip(j, std::false_type());
    if (j < std::min(start + line, features)) add_strip(j, std::true_type());
  }
}

template <class T>
HWY_FLATTEN void add_differences(const RowGroup& group) {
  if (group.count == RowGroup::most_rows)
    return add_differences_of<T, RowGroup::most_rows>(group, 0);
  if ((group.count & 4) != 0) add_differences_of<T, 4>(group, 0);
  if ((group.count & 2) != 0) add_differences_of<T, 2>(group, group.count & 4);
  if ((group.count & 1) != 0) add_differences_of<T, 1>(group, group.count & 6);
}

template <class T>
HWY_FLATTEN void add_stretch(const RowStretch& request) {
  // A copy, so that stores through its pointers cannot be taken to change it.
  const RowStretch stretch = request;
  const Index whole = stretch.features / width * width;
  const T* row = static_cast<const T*>(stretch.rows);
  for (Index i = 0; i < stretch.count; ++i, row += stretch.row_stride) {
    const Index k = stretch.class_of_code[stretch.codes[i]];
    double* pivot = stretch.state + 3 * k * stretch.stride;
    if (HWY_UNLIKELY(stretch.class_rows[k]++ == 0)) std::copy_n(row, stretch.features, pivot);
    const auto add_strip = [&](Index j, auto ragged) HWY_ATTR {
      __builtin_prefetch(row + 128 * stretch.row_stride + j, 0, 3);
      const Doubles difference = hn::Sub(load_strip<T, ragged()>(row + j, stretch.features - j),
                                         hn::Load(doubles, pivot + j));
      double* sum = pivot + stretch.stride + j;
      double* square = sum + stretch.stride;
      hn::Store(hn::Add(difference, hn::Load(doubles, sum)), doubles, sum);
      hn::Store(hn::MulAdd(difference, difference, hn::Load(doubles, square)), doubles, square);
    };
    for (Index j = 0; j < whole; j += width) add_strip(j, std::false_type());
    if (whole < stretch.features) add_strip(whole, std::true_type());
  }
}

/// It does without Highway's `Compress`, which copies a table on each call.
Index list_rows(const std::uint8_t* classes, Index count, std::uint8_t wanted, Index first,
                Index* rows) {
  const Tag<std::uint8_t> tag;
  Index found = 0;
  for (Index start = 0; start < count; start += 64) {
    std::uint64_t matches = 0;
    for (Index i = 0; i < 64; i += lanes<std::uint8_t>) {
      std::array<std::uint8_t, 8> bits{};
      hn::StoreMaskBits(tag, hn::Eq(hn::LoadU(tag, classes + start + i), hn::Set(tag, wanted)),
                        bits.data());
      matches |= std::bit_cast<std::uint64_t>(bits) << i;
    }
#if HWY_TARGET <= HWY_AVX3
    // A loop over the bits would end at a branch that cannot be foreseen.
    const hn::Full512<Index> indices;
    auto some = hn::Iota(indices, first + start);
    HWY_UNROLL(8)
    for (Index byte = 0; byte < 8;
         ++byte, matches >>= 8, some = hn::Add(some, hn::Set(indices, 8))) {
      const auto mask = static_cast<std::uint8_t>(matches);
      _mm512_storeu_si512(rows + found, _mm512_maskz_compress_epi64(mask, some.raw));
      found += std::popcount(mask);
    }
#else
    for (; matches != 0; matches &= matches - 1)
      rows[found++] = first + start + std::countr_zero(matches);
#endif
  }
  return found;
}

}  // namespace

MomentKernels moment_kernel_table() {
  return {width,
          centre_run<float>,
          centre_run<double>,
          add_scatter,
          add_differences<float>,
          add_differences<double>,
          add_stretch<float>,
          add_stretch<double>,
          list_rows};
}

}  // namespace batchbayes::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace batchbayes::detail {

HWY_EXPORT(moment_kernel_table);

MomentKernels moment_kernels() { return HWY_DYNAMIC_DISPATCH(moment_kernel_table)(); }

}  // namespace batchbayes::detail
#endif
