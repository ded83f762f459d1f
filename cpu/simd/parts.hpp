#pragma once

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/rows/sparse.hpp"

namespace batchbayes::detail {

/// Sums `sum_of(first row, end row)` over parts of a batch with `add(into, other)`. The parts
/// depend on the batch's shape alone, and each has far more work than its `state_values` sums are
/// to merge.
template <class SumOf, class Add>
auto sum_over_parts(const MatrixView& x, Index state_values, SumOf sum_of, Add add) {
  const Index part_values = std::max<Index>(Index{1} << 17, 16 * state_values);
  const Index parts = std::clamp<Index>(stored_values(x) / part_values, 1, 256);
  return sum_in_parts(x.rows, (x.rows + parts - 1) / parts, sum_of, add);
}

}  // namespace batchbayes::detail
