// Float64 kernels of the discrete models.
#pragma once

#include <cstdint>

#include "core/backend/transforms.hpp"

namespace batchbayes::detail {

struct SumKernels {
  /// out[i] = transformed(values[i]).
  void (*transform)(Transform transform, double threshold, const double* values, Index count,
                    double* out);
  /// The quick way to the same, for counts and thresholds. Returns `out` or `values`, whichever has
  /// the results; or null for another transform, or if a value is missing or bad.
  const double* (*transform_usable)(Transform transform, double threshold, const double* values,
                                    Index count, double* out);
  /// sums[i] += weight * transformed(values[i]).
  void (*add_fed_float32)(Transform transform, double threshold, const float* values, Index count,
                          double weight, double* sums);
  void (*add_fed_float64)(Transform transform, double threshold, const double* values, Index count,
                          double weight, double* sums);
  /// The quick way to the same, for counts and thresholds. It returns false, and adds nothing, if a
  /// value may be missing or bad. It prefetches as many values from `later`.
  bool (*add_usable_float32)(Transform transform, double threshold, const float* values,
                             Index count, double weight, double* sums, const void* later);
  bool (*add_usable_float64)(Transform transform, double threshold, const double* values,
                             Index count, double weight, double* sums, const void* later);
  /// Converts category numbers to integers, and NaN to `missing`.
  void (*pick_float32)(const float* values, Index count, std::int32_t missing, std::int32_t* picks);
  void (*pick_float64)(const double* values, Index count, std::int32_t missing,
                       std::int32_t* picks);
  /// For each row of a tile, adds to `out` the rows of a table that its `count` picks name. Both
  /// have rows of `width`, which is padded to whole vectors.
  void (*add_picked)(const double* table, Index width, const std::int32_t* picks, Index count,
                     double* out);
  /// For one row, with each pick times its amount.
  void (*combine_rows)(const double* table, Index width, const std::int32_t* rows,
                       const double* amounts, Index count, double* out);
};

/// For the best instruction set that this processor has.
SumKernels sum_kernels();

}  // namespace batchbayes::detail
