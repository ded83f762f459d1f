#pragma once

#include "cuda/kernels/epilogue.hpp"
#include "cuda/kernels/triangular_distances.hpp"

namespace batchbayes::cuda {

inline constexpr int tensor_block_rows = 128;

template <Real T>
struct TensorScoring {
  Triangles<T> triangles;  ///< Their parameters are stages, as in tensor_stages.hpp.
  Index triangle_size = 0;
  bool split = false;  ///< Whether float32 factors have two parts.
  int multiprocessors = 0;
  int multiprocessor_shared_bytes = 0;
  /// Rows x classes. Those of classes without a triangle are set already; the rest is scratch.
  T* distances = nullptr;
  int* arrivals = nullptr;  ///< Scratch: one for each block of rows.
};

/// Does the work of `triangular_distances` and `write_results` in one kernel.
template <Real T>
void score_on_tensor_cores(const TensorScoring<T>& scoring, const Epilogue<T>& epilogue,
                           cudaStream_t stream);

}  // namespace batchbayes::cuda
