// Reads dense rows of any `DataType` in host memory as real numbers, a stretch at a time.
#pragma once

#include <span>

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

/// Whether values of this type have to be converted before anything is computed with them.
constexpr bool needs_widening(DataType type) { return widened(type) != type; }

/// Fills `out` from the elements of `x` at `offset`, `offset + stride` and so on.
template <Real T>
void read_values(const MatrixView& x, Index offset, Index stride, std::span<T> out);

template <Real T>
void read_row(const MatrixView& x, Index row, T* out) {
  read_values(x, row * x.row_stride, x.column_stride, std::span(out, x.columns));
}

/// The nearest value that the type holds. One beyond its range, or for integers, stays as it is.
double nearest_in(DataType type, double value);

}  // namespace batchbayes::detail
