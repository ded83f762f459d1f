// The low-rank-plus-diagonal log density. A block takes one class and many rows, and forms their
// coordinates along a panel of axes at a time. Rows are centred and scaled on their way into shared
// memory, and coordinates are squared and weighted in registers, so neither reaches device memory.
#include "cuda/kernels/spectral_distances.hpp"

#include "cuda/kernels/panel_block.cuh"

namespace batchbayes::cuda {
namespace {

/// The most that leave each thread enough registers.
template <Real T, int Width>
[[maybe_unused]] constexpr int resident_blocks = (sizeof(T) == 4 ? 2 : 1) +
                                                 (Width == narrow_panel ? 1 : 0);

template <Real T, int Width, bool Listed>
__global__ void __launch_bounds__(block_threads, resident_blocks<T, Width>)
    project_and_square(DeviceRows tile, ClassLists lists, Spectra<T> spectra, SpectrumLayout layout,
                       int columns, T* __restrict__ distances) {
  using Block = PanelBlock<Width>;
  alignas(16) __shared__ T scaled[stage_features][Block::row_pitch];
  alignas(16) __shared__ T axes[Block::stage_parameters];

  // Neighbouring blocks share the axes through the cache.
  const int row_blocks = static_cast<int>(Block::blocks_for(tile.count));
  const SpectralClass own = spectra.classes[block_number() / row_blocks];
  const int block_row = block_number() % row_blocks * Block::rows;
  const DeviceRows rows = Listed ? lists.of(own.column, tile) : tile;
  if (Listed && block_row >= rows.count) return;
  const T* mean = spectra.parameters + own.offset;
  const T* scales = mean + layout.pitch;
  const T* remainders = scales + layout.pitch;
  const auto base = static_cast<T>(own.base);

  // Passes each row's sum, and the place of its distance, to the one lane that may write there.
  const auto with_sums = [&](const T(&parts)[Block::patch_rows], auto use) {
#pragma unroll
    for (int r = 0; r < Block::patch_rows; ++r) {
      const T sum = sum_over_lanes(parts[r], Block::row_lanes);
      const int i = block_row + Block::first_row() + r;
      if (Block::first_column() == 0 && i < rows.count)
        use(sum, distances[Index{Listed ? rows.list[i] : i} * columns + own.column]);
    }
  };

  T sums[Block::patch_rows] = {};
  for (int panel = 0; panel < own.panels; ++panel) {
    const T* weights = mean + layout.panel_offset(panel);
    T coordinates[Block::patch_rows][Block::patch_columns] = {};
    for (int feature = 0; feature < rows.features; feature += stage_features) {
      Block::stage_rows(rows, block_row, feature, scaled, [=](T value, int j) {
        return (value - mean[j]) * scales[j] + remainders[j];
      });
      Block::stage_panel(weights + Index{Width} * (1 + feature), axes);
      __syncthreads();
      Block::accumulate(scaled, coordinates, [&](int index) {
        return [factor = axes[index]](T sum, T value) { return sum + factor * value; };
      });
      // The lanes that hold the same rows share out the features of |z|^2.
      for (int j = thread_number() % Block::row_lanes; panel == 0 && j < stage_features;
           j += Block::row_lanes) {
#pragma unroll
        for (int r = 0; r < Block::patch_rows; ++r)
          sums[r] += base * scaled[j][Block::first_row() + r] * scaled[j][Block::first_row() + r];
      }
      __syncthreads();
    }
    // |z|^2 waits in the distance's place, which takes no registers.
    if (sizeof(T) == 4 && panel == 0) with_sums(sums, [](T length, T& place) { place = length; });
#pragma unroll
    for (int c = 0; c < Block::patch_columns; ++c) {
      const T weight = weights[Block::first_column() + c];
#pragma unroll
      for (int r = 0; r < Block::patch_rows; ++r)
        sums[r] += weight * coordinates[r][c] * coordinates[r][c];
    }
  }
  with_sums(sums, [&](T distance, T& place) {
    place = own.checked(distance, sizeof(T) == 4 ? place : 0);
  });
}

template <Real T, int Width>
void launch_width(const DeviceRows& rows, const Spectra<T>& spectra, int columns, T* distances,
                  cudaStream_t stream, ClassLists lists) {
  launch(lists.counts != nullptr ? project_and_square<T, Width, true>
                                 : project_and_square<T, Width, false>,
         PanelBlock<Width>::blocks_for(rows.count) * spectra.count, block_threads, stream, rows,
         lists, spectra, SpectrumLayout(rows.features, Width), columns, distances);
}

}  // namespace

template <Real T>
void spectral_distances(const DeviceRows& rows, const Spectra<T>& spectra, int columns,
                        T* distances, cudaStream_t stream, ClassLists lists) {
  (spectra.width == narrow_panel
       ? launch_width<T, narrow_panel>
       : launch_width<T, wide_panel>)(rows, spectra, columns, distances, stream, lists);
}

template void spectral_distances(const DeviceRows&, const Spectra<float>&, int, float*,
                                 cudaStream_t, ClassLists);
template void spectral_distances(const DeviceRows&, const Spectra<double>&, int, double*,
                                 cudaStream_t, ClassLists);

}  // namespace batchbayes::cuda
