#include "cpu/simd/tiles.hpp"

#include "core/rows/values.hpp"

namespace batchbayes::detail {
namespace {

template <Real T>
void gather(const MatrixView& x, RowSet rows, Index tile_rows, T* tile) {
  for (Index j = 0; j < x.columns; ++j, tile += tile_rows) {
    const Index column = j * x.column_stride;
    if (rows.list == nullptr)
      read_values(x, column + rows.first * x.row_stride, x.row_stride, std::span(tile, rows.count));
    for (Index i = 0; rows.list != nullptr && i < rows.count; ++i)
      tile[i] = static_cast<T>(x.element(column + rows[i] * x.row_stride));
    std::fill(tile + rows.count, tile + tile_rows, tile[0]);
  }
}

/// For rows with adjacent columns that `load_tile` cannot take where they lie. They pass through a
/// buffer, a few columns at a time.
template <Real T>
void stage_rows(const ScoreKernels<T>& kernels, const MatrixView& x, RowSet rows, T* tile,
                Lookahead ahead) {
  constexpr Index columns = 64;
  constexpr Index most_rows = 4 * widest_vector;
  alignas(64) T staged[most_rows * columns + widest_vector];
  if (x.columns <= columns && x.row_stride == x.columns && rows.list == nullptr) {
    // Narrow rows that follow each other are converted in one go.
    const Index count = rows.count * x.columns;
    read_values(x, rows.first * x.columns, 1, std::span(staged, count));
    for (Index at = count; at < kernels.tile_rows * x.columns + widest_vector; ++at)
      staged[at] = staged[at - count];
    return kernels.load_tile(staged, x.columns, x.columns, tile, false, ahead);
  }
  for (Index first = 0; first < x.columns; first += columns) {
    const Index count = std::min(columns, x.columns - first);
    for (Index i = 0; i < kernels.tile_rows; ++i) {
      const Index offset = rows[i < rows.count ? i : 0] * x.row_stride + first;
      const auto* next =
          static_cast<const std::byte*>(x.data) + (offset + columns) * size_of(x.type);
      for (Index line = 0; line < columns * size_of(x.type); line += 64)
        __builtin_prefetch(next + line);
      T* to = staged + i * columns;
      read_values(x, offset, 1, std::span(to, count));
      std::fill(to + count, to + padded(count), 0);
    }
    kernels.load_tile(
        staged, columns, padded(count), tile + first * kernels.tile_rows, false,
        ahead.take(static_cast<float>(count) / static_cast<float>(x.columns - first)));
  }
}

}  // namespace

template <Real T>
void load_rows(const ScoreKernels<T>& kernels, const MatrixView& x, const RowSet& rows, T* tile,
               Lookahead ahead) {
  // The kernel may read past the end of a narrow row, which is safe only while later rows follow.
  const Index later_rows = x.rows - rows.first - rows.count;
  const bool in_bounds = x.columns + later_rows * std::max<Index>(x.row_stride, 0) >= widest_vector;
  const bool regular =
      x.column_stride == 1 && rows.list == nullptr && rows.count == kernels.tile_rows && in_bounds;
  const bool prefetches = ahead.start == nullptr;
  const Index offset = rows.first * x.row_stride;
  if (regular && x.type == data_type_of<T>) {
    kernels.load_tile(static_cast<const T*>(x.data) + offset, x.row_stride, x.columns, tile,
                      prefetches, ahead);
  } else if (regular && x.type == DataType::float32) {
    kernels.load_float32_tile(static_cast<const float*>(x.data) + offset, x.row_stride, x.columns,
                              tile, prefetches, ahead);
  } else if (x.column_stride == 1) {
    stage_rows(kernels, x, rows, tile, ahead);
  } else {
    gather(x, rows, kernels.tile_rows, tile);
  }
}

template <Real T>
Array<T> pack_products(std::span<const double> matrix, Index columns) {
  Array<T> packed;
  packed.reserve(matrix.size());
  for_each_panel_range(std::ssize(matrix) / columns, product_panel, [&](Index first, Index end) {
    for (Index j = 0; j < columns; ++j) {
      for (Index k = first; k < end; ++k) packed.push_back(static_cast<T>(matrix[k * columns + j]));
    }
  });
  return packed;
}

template void load_rows(const ScoreKernels<float>&, const MatrixView&, const RowSet&, float*,
                        Lookahead);
template void load_rows(const ScoreKernels<double>&, const MatrixView&, const RowSet&, double*,
                        Lookahead);
template Array<float> pack_products(std::span<const double>, Index);
template Array<double> pack_products(std::span<const double>, Index);

}  // namespace batchbayes::detail
