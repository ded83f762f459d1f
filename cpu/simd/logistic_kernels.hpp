// The kernels of a logistic pass that scoring does not have.
#pragma once

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

/// gradient[k][j] += residuals[k] . column j of `rows`.
template <Real T>
struct GradientUpdate {
  Index tiles;
  Index classes;
  Index features;
  const T* residuals;
  Index tile_stride;  ///< From one tile of residuals to the next.
  const T* rows;
  T* gradient;
  Index row_stride;  ///< Of `rows` and of `gradient`. It leaves room for two more vectors.
};

template <Real T>
struct LogisticKernels {
  /// Multiplies each column of a tile by the weights, and adds the result to another tile.
  void (*weigh)(const T* weights, Index columns, T* tile, T* sums);
  /// out = values - centre. Returns the dot product of that with `slopes`, if there are any.
  T (*centre_float32)(const float* values, const T* centre, const T* slopes, Index count, T* out);
  T(*centre_float64)
  (const double* values, const double* centre, const T* slopes, Index count, T* out);
  void (*add_gradient)(const GradientUpdate<T>& update);
};

/// For the best instruction set that this processor has.
template <Real T>
LogisticKernels<T> logistic_kernels();

}  // namespace batchbayes::detail
