#include "core/rows/sparse.hpp"

#include <fmt/core.h>
#include <tbb/parallel_for.h>

#include "core/rows/values.hpp"

namespace batchbayes::detail {

void check_sparse(const MatrixView& x) {
  if (x.space != MemorySpace::host)
    throw UsageError("sparse rows have to lie in host memory; copy them there");
  for (Index row = 0; row < x.rows; ++row) {
    bool sound = x.row_starts[row] >= 0 && x.row_starts[row] <= x.row_starts[row + 1];
    std::int32_t previous = -1;
    for (Index at = x.row_starts[row]; sound && at < x.row_starts[row + 1]; ++at) {
      sound = x.column_indices[at] > previous;
      previous = x.column_indices[at];
    }
    if (sound && previous < x.columns) continue;
    throw UsageError(fmt::format(
        "the column indices of sparse row {} do not ascend within 0 to {}; sort them and sum any "
        "duplicates",
        row, x.columns - 1));
  }
}

MatrixView RowBuffer::copy_of(const MatrixView& x) {
  bytes_.resize(x.rows * x.columns * size_of(widened(x.type)));
  const auto copy = [&]<Real T>(T* out) {
    tbb::parallel_for(Index{0}, x.rows, [&](Index row) {
      T* to = out + row * x.columns;
      if (!x.is_sparse()) return read_row(x, row, to);
      std::fill_n(to, x.columns, 0);
      for_each_stored(x, row,
                      [to](Index column, double value) { to[column] = static_cast<T>(value); });
    });
    return MatrixView(out, x.rows, x.columns);
  };
  return widened(x.type) == DataType::float32 ? copy(values<float>()) : copy(values<double>());
}

}  // namespace batchbayes::detail
