// Helpers that treat dense and compressed sparse rows alike.
#pragma once

#include <algorithm>

#include <batchbayes/array.hpp>
#include <batchbayes/views.hpp>

#include "core/rows/values.hpp"

namespace batchbayes::detail {

/// Calls `visit(column, value)` for all of a dense row, or for what a sparse one stores.
template <class Visit>
void for_each_stored(const MatrixView& x, Index row, Visit visit) {
  if (x.is_sparse()) {
    const auto walk = [&, columns = x.column_indices,
                       end = x.row_starts[row + 1]](const auto* values) {
      for (Index at = x.row_starts[row]; at < end; ++at)
        visit(Index{columns[at]}, double{values[at]});
    };
    x.type == DataType::float32 ? walk(static_cast<const float*>(x.data))
                                : walk(static_cast<const double*>(x.data));
  } else {
    for (Index j = 0; j < x.columns; ++j)
      visit(j, x.element(row * x.row_stride + j * x.column_stride));
  }
}

inline Index stored_values(const MatrixView& x) {
  return x.is_sparse() ? x.row_starts[x.rows] - x.row_starts[0] : x.rows * x.columns;
}

/// Throws `UsageError` unless the indices are in range and in order.
void check_sparse(const MatrixView& x);

/// Holds a row-major copy of some rows, in the type that they are computed with.
class RowBuffer {
 public:
  /// Valid until the next call. `x` lies in host memory, and may be sparse.
  MatrixView copy_of(const MatrixView& x);
  /// `x` itself, unless it is sparse, or in host memory and of another type.
  MatrixView dense(const MatrixView& x) {
    return x.is_sparse() || (x.space == MemorySpace::host && needs_widening(x.type)) ? copy_of(x)
                                                                                     : x;
  }

 private:
  template <Real T>
  [[nodiscard]] T* values() {
    return reinterpret_cast<T*>(bytes_.data());
  }

  Array<std::byte> bytes_;
};

/// Calls `work(rows, first row)`. The rows of a `BadRowError` are counted from the start of `x`.
template <class Work>
void for_each_slice(const MatrixView& x, Index slice_rows, Work work) {
  for (Index first = 0; first < x.rows; first += slice_rows) {
    try {
      work(x.slice(first, std::min(slice_rows, x.rows - first)), first);
    } catch (const BadRowError& error) {
      throw BadRowError(first + error.row(), error.column(), error.problem());
    }
  }
}

/// The same with `work(rows, first row, buffer)`, for blocks small enough to copy.
template <class Work>
void for_each_block(const MatrixView& x, Work work, Index block_values = Index{1} << 20) {
  RowBuffer buffer;
  for_each_slice(x, std::max<Index>(64, block_values / x.columns),
                 [&](const MatrixView& block, Index first) { work(block, first, buffer); });
}

}  // namespace batchbayes::detail
