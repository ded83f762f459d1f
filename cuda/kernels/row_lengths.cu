// Sums along rows. Adjacent lanes share a row, so that reads are coalesced.
#include "cuda/kernels/row_lengths.hpp"

#include "core/row_length.hpp"
#include "cuda/kernels/lanes.cuh"

namespace batchbayes::cuda {
namespace {

/// A thread's share of one row. Threads past the last row have none, but still join in shuffles.
struct RowShare {
  int lanes;
  int row;
  int first;
  int end;

  __device__ explicit RowShare(const DeviceRows& rows)
      : lanes(lanes_for(rows.features)),
        row(static_cast<int>(grid_thread_number() / lanes)),
        first(thread_number() % lanes),
        end(row < rows.count ? rows.features : 0) {}
};

__global__ void __launch_bounds__(block_threads)
    scale_rows(DeviceRows rows, double* __restrict__ scaled) {
  const RowShare share(rows);
  double largest = 0;
  for (int j = share.first; j < share.end; j += share.lanes)
    largest = fmax(largest, fabs(rows.at<double>(share.row, j)));
  for (int distance = share.lanes / 2; distance > 0; distance /= 2)
    largest = fmax(largest, __shfl_xor_sync(whole_warp, largest, distance));
  const double prescale = detail::is_scalable(largest) ? detail::length_prescale(largest) : 1;
  double square = 0;
  for (int j = share.first; j < share.end; j += share.lanes) {
    const double value = rows.at<double>(share.row, j) * prescale;
    square += value == value ? value * value : 0;
  }
  square = sum_over_lanes(square, share.lanes);
  const double scale = detail::is_scalable(largest) ? 1 / sqrt(square) : 1;
  for (int j = share.first; j < share.end; j += share.lanes)
    scaled[Index{share.row} * rows.features + j] = rows.at<double>(share.row, j) * prescale * scale;
}

__global__ void __launch_bounds__(block_threads)
    measure_rows(DeviceRows rows, OwnClasses classes, double* __restrict__ squares) {
  const RowShare share(rows);
  const Index own =
      share.end > 0 ? Index{classes.class_of_code[classes.codes[share.row]]} * rows.features : 0;
  double square = 0;
  for (int j = share.first; j < share.end; j += share.lanes) {
    const double value =
        (rows.at<double>(share.row, j) - classes.means[own + j]) * classes.scales[own + j];
    square += value * value;
  }
  square = sum_over_lanes(square, share.lanes);
  if (share.end > 0 && share.first == 0) squares[share.row] = square;
}

}  // namespace

void unit_rows(const DeviceRows& rows, double* scaled, cudaStream_t stream) {
  launch_threads(scale_rows, Index{rows.count} * lanes_for(rows.features), stream, rows, scaled);
}

void own_distances(const DeviceRows& rows, const OwnClasses& classes, double* squares,
                   cudaStream_t stream) {
  launch_threads(measure_rows, Index{rows.count} * lanes_for(rows.features), stream, rows, classes,
                 squares);
}

}  // namespace batchbayes::cuda
