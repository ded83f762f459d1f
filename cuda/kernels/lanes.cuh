#pragma once

#include "cuda/kernels/device_rows.hpp"
#include "cuda/seam.cuh"

namespace batchbayes::cuda {

inline constexpr int warp_lanes = 32;
inline constexpr unsigned whole_warp = 0xFFFFFFFF;

__device__ inline int thread_number() { return static_cast<int>(threadIdx.x); }
__device__ inline int block_number() { return static_cast<int>(blockIdx.x); }
__device__ inline Index grid_thread_number() {
  return Index{block_number()} * block_threads + thread_number();
}

constexpr int least(int a, int b) { return a < b ? a : b; }

/// The least power of two, up to a warp, that covers `count`.
constexpr int lanes_for(int count) {
  int lanes = 1;
  while (lanes < count && lanes < warp_lanes) lanes *= 2;
  return lanes;
}

/// Gives each of `lanes` adjacent threads the same sum. The whole warp must call it.
template <class T>
__device__ T sum_over_lanes(T value, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(whole_warp, value, distance);
  }
  return value;
}

__device__ inline void flag_bad_row(const BadRowFlag& flag, Index tile_row) {
  const Index row = flag.tile_start + tile_row;
  atomicMin(flag.first, static_cast<unsigned long long>(row));
}

/// For kernels with a thread for each of `count` things.
template <class... Parameters>
void launch_threads(void (*kernel)(Parameters...), Index count, cudaStream_t stream,
                    std::type_identity_t<Parameters>... arguments) {
  launch(kernel, ceil_div(count, block_threads), block_threads, stream, arguments...);
}

}  // namespace batchbayes::cuda
