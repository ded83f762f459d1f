#include "cpu/simd/tiles.hpp"

namespace batchbayes::detail {
namespace {

template <Real From, Real T>
void gather(const MatrixView& x, RowSet rows, Index tile_rows, T* tile) {
  const auto* values = static_cast<const From*>(x.data);
  for (Index j = 0; j < x.columns; ++j, values += x.column_stride, tile += tile_rows) {
    if (rows.list == nullptr && x.row_stride == 1) {
      std::transform(values + rows.first, values + rows.first + rows.count, tile,
                     [](From value) { return static_cast<T>(value); });
    } else {
      for (Index i = 0; i < rows.count; ++i)
        tile[i] = static_cast<T>(values[rows[i] * x.row_stride]);
    }
    std::fill(tile + rows.count, tile + tile_rows, tile[0]);
  }
}

}  // namespace

template <Real T>
void load_rows(const ScoreKernels<T>& kernels, const MatrixView& x, const RowSet& rows, T* tile,
               Lookahead fetched_later) {
  // The kernel may read past the end of a narrow row, which is safe only while later rows follow.
  const Index later_rows = x.rows - rows.first - rows.count;
  const bool in_bounds = x.columns + later_rows * std::max<Index>(x.row_stride, 0) >= widest_vector;
  const bool regular =
      x.column_stride == 1 && rows.list == nullptr && rows.count == kernels.tile_rows && in_bounds;
  const bool prefetches = fetched_later.bytes == 0;
  const Index offset = rows.first * x.row_stride;
  if (regular && x.type == data_type_of<T>) {
    kernels.load_tile(static_cast<const T*>(x.data) + offset, x.row_stride, x.columns, tile,
                      prefetches);
  } else if (regular && x.type == DataType::float32) {
    kernels.load_float32_tile(static_cast<const float*>(x.data) + offset, x.row_stride, x.columns,
                              tile, prefetches);
  } else if (x.type == DataType::float32) {
    gather<float>(x, rows, kernels.tile_rows, tile);
  } else {
    gather<double>(x, rows, kernels.tile_rows, tile);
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
