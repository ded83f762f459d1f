#pragma once

#include <algorithm>
#include <span>

#include <batchbayes/array.hpp>

#include "cpu/simd/score_kernels.hpp"

namespace batchbayes::detail {

/// Consecutive rows of a batch, or those that a list names.
struct RowSet {
  Index first = 0;
  Index count = 0;
  const Index* list = nullptr;

  [[nodiscard]] Index operator[](Index i) const {
    return list != nullptr ? list[first + i] : first + i;
  }
  [[nodiscard]] RowSet part(Index offset, Index most) const {
    return {first + offset, std::min(most, count - offset), list};
  }
};

constexpr Index padded(Index columns) {
  return (columns + widest_vector - 1) / widest_vector * widest_vector;
}

/// The rows that follow these, if they are one stretch of memory.
inline Lookahead rows_after(const MatrixView& x, RowSet rows) {
  if (rows.list != nullptr || x.is_sparse() || x.column_stride != 1 || x.row_stride != x.columns)
    return {};
  // Narrow rows are done with sooner than memory answers.
  constexpr Index least_distance = 4096;
  // Rows seldom start on a cache line. Their first comes with the rows before, but not their last.
  constexpr Index rest_of_line = 63;
  const Index row_bytes = x.columns * size_of(x.type);
  const Index bytes = rows.count * row_bytes;
  const Index start = rows.first * row_bytes + std::max(bytes, least_distance) + rest_of_line;
  if (start + 2 * bytes > x.rows * row_bytes) return {};
  return {static_cast<const std::byte*>(x.data) + start, bytes};
}

/// Fills a tile from dense rows in any layout. Lanes beyond the last row repeat the first. It
/// prefetches `ahead`, or without that the next tile's rows.
template <Real T>
void load_rows(const ScoreKernels<T>& kernels, const MatrixView& x, const RowSet& rows, T* tile,
               Lookahead ahead = {});

/// A row-major matrix, laid out for `ScoreKernels::linear`.
template <Real T>
Array<T> pack_products(std::span<const double> matrix, Index columns);

/// Calls `visit(first, end)` for each panel.
template <class Visit>
void for_each_panel_range(Index count, Index panel, Visit visit) {
  for (Index first = 0, end = first_panel_height(count, panel); first < count;
       first = end, end += panel) {
    visit(first, end);
  }
}

}  // namespace batchbayes::detail
