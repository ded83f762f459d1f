// The Cholesky-based log density. A block takes one class and many rows, and forms their whitened
// coordinates a panel at a time as a tiled product that stops at the diagonal. Rows are centred on
// their way into shared memory, and coordinates are squared in registers, so neither reaches device
// memory.
#include "cuda/kernels/triangular_distances.hpp"

#include "cuda/kernels/panel_block.cuh"

namespace batchbayes::cuda {
namespace {

/// In float64 the sums alone take half the registers that two blocks would leave.
template <Real T>
[[maybe_unused]] constexpr int resident_blocks = sizeof(T) == 4 ? 2 : 1;

template <Real T, int Width, bool Listed>
__global__ void __launch_bounds__(block_threads, resident_blocks<T>)
    whiten_and_square(DeviceRows tile, ClassLists lists, Triangles<T> triangles,
                      TriangleLayout layout, int columns, T* __restrict__ distances) {
  using Block = PanelBlock<Width>;
  alignas(16) __shared__ T centred[stage_features][Block::row_pitch];
  alignas(16) __shared__ T factors[Block::stage_parameters];

  // Neighbouring blocks share, through the cache, whichever is larger: the rows or the triangle.
  const int row_blocks = static_cast<int>(Block::blocks_for(tile.count));
  const bool share_rows = tile.features <= 2 * Block::rows;
  const int k = share_rows ? block_number() % triangles.count : block_number() / row_blocks;
  const int block_row =
      (share_rows ? block_number() / triangles.count : block_number() % row_blocks) * Block::rows;
  const DeviceRows rows = Listed ? lists.of(triangles.column_of[k], tile) : tile;
  if (Listed && block_row >= rows.count) return;
  const T* __restrict__ mean = triangles.parameters + k * layout.size;
  const T* panel = mean + layout.panels_offset;

  T squares[Block::patch_rows] = {};
  for (int first = 0; first < rows.features; first += Width) {
    T whitened[Block::patch_rows][Block::patch_columns];
#pragma unroll
    for (int c = 0; c < Block::patch_columns; ++c) {
      const T start = mean[layout.start_offset + first + Block::first_column() + c];
#pragma unroll
      for (int r = 0; r < Block::patch_rows; ++r) whitened[r][c] = start;
    }
    const int reach = static_cast<int>(triangle_panel_features(first, Width, rows.features));
    for (int feature = 0; feature < reach;
         feature += stage_features, panel += Block::stage_parameters) {
      Block::stage_rows(rows, block_row, feature, centred,
                        [mean](T value, int j) { return value - mean[j]; });
      Block::stage_panel(panel, factors);
      __syncthreads();
      Block::accumulate(centred, whitened, [&](int index) {
        return [factor = factors[index]](T sum, T value) { return sum + factor * value; };
      });
      __syncthreads();
    }
#pragma unroll
    for (int r = 0; r < Block::patch_rows; ++r) {
#pragma unroll
      for (int c = 0; c < Block::patch_columns; ++c) squares[r] += whitened[r][c] * whitened[r][c];
    }
  }
#pragma unroll
  for (int r = 0; r < Block::patch_rows; ++r) {
    const T distance = sum_over_lanes(squares[r], Block::row_lanes);
    const int i = block_row + Block::first_row() + r;
    if (Block::first_column() == 0 && i < rows.count)
      distances[Index{Listed ? rows.list[i] : i} * columns + triangles.column_of[k]] = distance;
  }
}

template <Real T, int Width>
void launch_width(const DeviceRows& rows, const Triangles<T>& triangles, int columns, T* distances,
                  cudaStream_t stream, ClassLists lists) {
  launch(lists.counts != nullptr ? whiten_and_square<T, Width, true>
                                 : whiten_and_square<T, Width, false>,
         PanelBlock<Width>::blocks_for(rows.count) * triangles.count, block_threads, stream, rows,
         lists, triangles, TriangleLayout(rows.features, Width), columns, distances);
}

}  // namespace

template <Real T>
void triangular_distances(const DeviceRows& rows, const Triangles<T>& triangles, int columns,
                          T* distances, cudaStream_t stream, ClassLists lists) {
  const bool narrow = panel_width(rows.features) == narrow_panel;
  (narrow ? launch_width<T, narrow_panel> : launch_width<T, wide_panel>)(rows, triangles, columns,
                                                                         distances, stream, lists);
}

template void triangular_distances(const DeviceRows&, const Triangles<float>&, int, float*,
                                   cudaStream_t, ClassLists);
template void triangular_distances(const DeviceRows&, const Triangles<double>&, int, double*,
                                   cudaStream_t, ClassLists);

}  // namespace batchbayes::cuda
