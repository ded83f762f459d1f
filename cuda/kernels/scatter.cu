// The covariance reduction. A block forms one square of the lower triangle for one segment: it
// stages centred rows in shared memory, and each thread keeps 4 x 4 sums in registers. Where the
// square is small, groups of threads take different rows. A second kernel adds the segments in
// order.
#include "cuda/kernels/scatter.hpp"

#include "core/packed.hpp"
#include "cuda/kernels/lanes.cuh"
#include "cuda/kernels/ordered_sums.hpp"

namespace batchbayes::cuda {
namespace {

using detail::packed_index;
using detail::packed_size;

constexpr int patch = 4;
constexpr int stage_values = 1024;

/// Row `index` of a segment, ready to multiply. The merge row follows the last, and then zeros.
__device__ double centred_value(const ScatterUpdate& update, const Segment& segment, int index,
                                int feature) {
  const DeviceRows& rows = update.grouped.rows;
  if (feature >= rows.features || index > segment.end) return 0;
  const Index of_class = Index{segment.class_index} * rows.features + feature;
  if (index == segment.end) return segment.leads_class ? update.merge_rows[of_class] : 0;
  const int row = rows.list[index];
  const double centred = rows.at<double>(row, feature) - update.tile_means[of_class];
  return update.grouped.weights != nullptr ? centred * sqrt(update.grouped.weights[row]) : centred;
}

/// The first group receives the sums of all.
template <int GroupThreads>
__device__ void sum_over_groups(double (&sums)[patch], double (&shared)[stage_values]) {
#pragma unroll
  for (int j = 0; j < patch; ++j) shared[j * block_threads + thread_number()] = sums[j];
  __syncthreads();
  for (int other = GroupThreads; thread_number() < GroupThreads && other < block_threads;
       other += GroupThreads) {
#pragma unroll
    for (int j = 0; j < patch; ++j) sums[j] += shared[j * block_threads + other + thread_number()];
  }
  __syncthreads();
}

template <int Side>
__global__ void __launch_bounds__(block_threads) segment_scatter(ScatterUpdate update) {
  constexpr int across = Side / patch;
  constexpr int group_threads = across * across;
  constexpr int groups = block_threads / group_threads;
  constexpr int stage_rows = stage_values / Side;
  __shared__ double left[stage_values];
  __shared__ double right[stage_values];

  const int features = update.grouped.rows.features;
  const int squares = static_cast<int>(packed_size(ceil_div(features, Side)));
  const int segment_index = block_number() / squares;
  const Segment segment = update.grouped.segments[segment_index];
  int square_row = 0;
  int square_column = block_number() % squares;
  while (square_column > square_row) square_column -= ++square_row;
  const bool on_diagonal = square_row == square_column;

  // A thread's rows and columns are `across` apart, which keeps shared loads free of conflicts.
  const int group = thread_number() / group_threads;
  const int y = thread_number() % group_threads / across;
  const int x = thread_number() % across;
  double sums[patch][patch] = {};
  for (int first = segment.first; first < segment.end + (segment.leads_class ? 1 : 0);
       first += stage_rows) {
#pragma unroll
    for (int pass = 0; pass < stage_values / block_threads; ++pass) {
      const int at = pass * block_threads + thread_number();
      const double value =
          centred_value(update, segment, first + at / Side, square_row * Side + at % Side);
      left[at] = value;
      right[at] = on_diagonal ? value
                              : centred_value(update, segment, first + at / Side,
                                              square_column * Side + at % Side);
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < stage_rows / groups; ++step) {
      const int row = (step * groups + group) * Side;
      double columns[patch];
#pragma unroll
      for (int j = 0; j < patch; ++j) columns[j] = right[row + x + j * across];
#pragma unroll
      for (int i = 0; i < patch; ++i) {
        const double factor = left[row + y + i * across];
#pragma unroll
        for (int j = 0; j < patch; ++j) sums[i][j] += factor * columns[j];
      }
    }
    __syncthreads();
  }

  double* partial = update.partials + segment_index * packed_size(features);
#pragma unroll
  for (int i = 0; i < patch; ++i) {
    if constexpr (groups > 1) sum_over_groups<group_threads>(sums[i], left);
    const int row = square_row * Side + y + i * across;
#pragma unroll
    for (int j = 0; j < patch; ++j) {
      const int column = square_column * Side + x + j * across;
      if (group == 0 && row < features && column <= row)
        partial[packed_index(row, column)] = sums[i][j];
    }
  }
}

template <int Side>
void launch_squares(const ScatterUpdate& update, cudaStream_t stream) {
  const Index squares = packed_size(ceil_div(update.grouped.rows.features, Side));
  launch(segment_scatter<Side>, update.grouped.segment_count * squares, block_threads, stream,
         update);
}

}  // namespace

void update_scatter(const ScatterUpdate& update, cudaStream_t stream) {
  const int features = update.grouped.rows.features;
  if (update.on_tensor_cores) {
    form_partials_on_tensor_cores(update, stream);
  } else if (features <= 16) {
    launch_squares<16>(update, stream);
  } else if (features <= 32) {
    launch_squares<32>(update, stream);
  } else {
    launch_squares<64>(update, stream);
  }
  add_in_order({update.partials, update.grouped.segment_count, packed_size(features),
                update.pooled ? nullptr : update.grouped.segments, update.totals},
               stream);
}

}  // namespace batchbayes::cuda
