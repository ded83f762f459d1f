#include "cuda/tile_reducer.hpp"

#include <algorithm>

#include "cuda/kernels/centre_rows.hpp"
#include "cuda/kernels/scatter.hpp"
#include "cuda/kernels/triangles.hpp"

namespace batchbayes::cuda {

using detail::packed_size;
using detail::ScatterShape;

TileReducer::TileReducer(detail::KernelVariant variant, ScatterShape shape, Index features,
                         const Stream& stream, RowGrouper& grouper)
    : variant_(variant),
      shape_(shape),
      features_(static_cast<int>(features)),
      stream_(stream),
      libraries_(stream),
      grouper_(grouper) {}

bool TileReducer::uses_cublas() const {
  // Below this, one product has too few tiles for a card, and ours is also split over the rows.
  constexpr int wide_features = 1024;
  return shape_ != ScatterShape::diagonal && features_ >= wide_features;
}

Index TileReducer::row_bytes() const {
  const Index partials = ceil_div(features_ * Index{sizeof(FeatureMoment)}, segment_rows);
  return RowGrouper::row_bytes + partials + (uses_cublas() ? features_ * Index{sizeof(double)} : 0);
}

void TileReducer::add(const DeviceTile& tile, Index tile_start, DeviceMoments& moments) {
  const int classes = static_cast<int>(moments.classes);
  const GroupedRows grouped = grouper_.group(tile, tile_start, moments.rows);
  if (grouped.segment_count == 0) return;
  update_class_moments(
      {.grouped = grouped,
       .first_segments = grouper_.first_segments(),
       .classes = classes,
       .missing_allowed = shape_ == ScatterShape::diagonal,
       .bad_row = grouper_.bad_row_flag(tile_start),
       .partials = partial_moments_.reserve(Index{grouped.segment_count} * features_),
       .totals = moments.features.data(),
       .tile_means = tile_means_.reserve(Index{classes} * features_),
       .merge_rows = merge_rows_.reserve(Index{classes} * features_)},
      stream_);
  if (uses_cublas()) {
    add_scatter_by_cublas(grouped, grouper_.class_starts(), moments);
  } else if (shape_ != ScatterShape::diagonal) {
    add_scatter_by_segments(grouped, moments);
  }
}

void TileReducer::add_scatter_by_segments(const GroupedRows& grouped, DeviceMoments& moments) {
  // Segments go in waves, so that their partial sums take bounded memory.
  constexpr Index wave_values = Index{16} << 20;
  const Index size = packed_size(features_);
  const int wave = static_cast<int>(std::min<Index>(wave_values / size, grouped.segment_count));
  for (int first = 0; first < grouped.segment_count; first += wave) {
    update_scatter({.grouped = {grouped.rows, grouped.weights, grouped.segments + first,
                                std::min(wave, grouped.segment_count - first)},
                    .tile_means = tile_means_.data(),
                    .merge_rows = merge_rows_.data(),
                    .pooled = shape_ == ScatterShape::pooled,
                    .on_tensor_cores = variant_ != detail::KernelVariant::fma,
                    .partials = partial_scatter_.reserve(wave * size),
                    .totals = moments.scatter.data()},
                   stream_);
  }
}

void TileReducer::add_scatter_by_cublas(const GroupedRows& grouped,
                                        const std::vector<int>& class_starts,
                                        DeviceMoments& moments) {
  double* centred = centred_.reserve(Index{grouped.rows.count} * features_);
  double* square = partial_scatter_.reserve(Index{features_} * features_);
  centre_rows<double>({.rows = grouped.rows,
                       .centres = tile_means_.data(),
                       .centre_of = grouper_.sorted_classes(),
                       .weights = grouped.weights,
                       .centred = centred},
                      stream_);
  const int classes = static_cast<int>(moments.classes);
  const int step = shape_ == ScatterShape::pooled ? classes : 1;
  for (int k = 0; k < classes; k += step) {
    const int rows = class_starts[k + step] - class_starts[k];
    if (rows == 0) continue;
    libraries_.outer_products(centred + Index{class_starts[k]} * features_, rows, features_, false,
                              square);
    libraries_.outer_products(merge_rows_.data() + Index{k} * features_, step, features_, true,
                              square);
    add_lower_triangle(square, features_, moments.scatter.data() + k * packed_size(features_),
                       stream_);
  }
}

}  // namespace batchbayes::cuda
