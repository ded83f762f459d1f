#pragma once

#include <vector>

#include "cuda/row_grouper.hpp"
#include "cuda/runtime/libraries.hpp"
#include "cuda/runtime/tile_feeder.hpp"
#include "dispatch/kernel_variant.hpp"

namespace batchbayes::cuda {

/// Moments in device memory.
struct DeviceMoments {
  Index classes = 0;
  std::vector<Index> rows;  ///< By class; on the host, which sees every tile's counts anyway.
  DeviceBuffer<FeatureMoment> features;
  DeviceBuffer<double> scatter;  ///< Packed: one a class, one, or none.
};

/// Adds tiles to `DeviceMoments`, and owns the scratch memory for that.
class TileReducer {
 public:
  TileReducer(detail::KernelVariant variant, detail::ScatterShape shape, Index features,
              const Stream& stream, RowGrouper& grouper);

  /// The scratch memory that each row of a tile takes.
  [[nodiscard]] Index row_bytes() const;

  /// Waits for the tile to be sorted, and returns with the rest of the work queued.
  void add(const DeviceTile& tile, Index tile_start, DeviceMoments& moments);

 private:
  [[nodiscard]] bool uses_cublas() const;
  void add_scatter_by_segments(const GroupedRows& grouped, DeviceMoments& moments);
  void add_scatter_by_cublas(const GroupedRows& grouped, const std::vector<int>& class_starts,
                             DeviceMoments& moments);

  detail::KernelVariant variant_;
  detail::ScatterShape shape_;
  int features_;
  const Stream& stream_;
  Libraries libraries_;
  RowGrouper& grouper_;
  DeviceBuffer<FeatureMoment> partial_moments_;
  DeviceBuffer<double> tile_means_;
  DeviceBuffer<double> merge_rows_;
  DeviceBuffer<double> partial_scatter_;
  DeviceBuffer<double> centred_;
};

}  // namespace batchbayes::cuda
