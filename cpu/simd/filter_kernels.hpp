// The kernels behind a `ClassFilter`. Here coordinates lie in the SIMD lanes, and rows are named by
// a list, so that each row can leave on its own and nothing has to be gathered.
#pragma once

#include "core/model/class_filter.hpp"

namespace batchbayes::detail {

/// One stage of one class's bounds.
struct FilterStage {
  const std::int16_t* triangle;  ///< From this stage on.
  const float* scales;
  const float* shifts;
  Index pairs;  ///< Of the coordinates that the stage reaches.

  const std::int16_t* rotated;  ///< The rows, `row_stride` apart.
  Index row_stride;
  const float* sizes;

  std::int32_t* rows;  ///< Those whose class is still in reach.
  float* room;         ///< For each of them, what the bound may yet add.
};

struct FilterKernels {
  /// Takes the stage's squares out of `room`, and closes up both lists over the rows that have none
  /// left. Returns how many remain.
  Index (*narrow)(const FilterStage& stage, Index count);
  /// That stage and the next at once, which halves the loads. Null unless registers suffice.
  Index (*narrow_twice)(const FilterStage& stage, Index count);
  /// Rounds whole stages of a rotated row to integers, and returns its `row_size`.
  float (*round_float32)(const float* row, Index depth, float extent, std::int16_t* rounded);
  float (*round_float64)(const double* row, Index depth, double extent, std::int16_t* rounded);
};

/// For the best instruction set that this processor has.
FilterKernels filter_kernels();

}  // namespace batchbayes::detail
