#pragma once

#include "cuda/kernels/class_moments.hpp"

namespace batchbayes::cuda {

struct ScatterUpdate {
  GroupedRows grouped;
  const double* tile_means;
  const double* merge_rows;
  bool pooled;
  bool on_tensor_cores;
  double* partials;  ///< Scratch: a packed matrix for each segment.
  double* totals;    ///< Updated: a packed matrix for each class, or one if pooled.
};

/// Adds the outer products of the centred rows, and of the merge row of each class that a segment
/// leads.
void update_scatter(const ScatterUpdate& update, cudaStream_t stream);

/// The first step of `update_scatter`, if it is `on_tensor_cores`.
void form_partials_on_tensor_cores(const ScatterUpdate& update, cudaStream_t stream);

}  // namespace batchbayes::cuda
