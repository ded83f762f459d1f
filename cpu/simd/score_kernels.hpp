// The scoring kernels work on tiles: `tile_rows` rows stored by column, so that rows lie in SIMD
// lanes. No lane affects another, which is why a row's bits do not depend on its batch.
#pragma once

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

/// Results that are held in registers at once. Parameters are packed in panels of this height; the
/// first panel is the short one, so that a triangle needs no padding.
inline constexpr Index product_panel = 6;
inline constexpr Index diagonal_panel = 4;
/// The features of a spectrum are taken this many at a time, so that their tile stays in the L1
/// cache.
inline constexpr Index spectrum_stage = 128;

constexpr Index first_panel_height(Index count, Index panel) { return (count - 1) % panel + 1; }

/// Tiles are allocated with their columns rounded up to this, the most lanes that a vector has.
inline constexpr Index widest_vector = 16;

/// Pointers to one value a lane, or to a tile where a size is given.
template <Real T>
struct Epilogue {
  Index classes = 0;
  const T* offsets = nullptr;  ///< One a class.
  const T* bias = nullptr;     ///< One a class.
  const T* added = nullptr;    ///< Classes; optional terms of the scores.
  /// Classes. In: squared distances. Out: scores less the best, or log posteriors if wanted.
  T* scores = nullptr;
  T* proba = nullptr;      ///< Classes; optional.
  bool normalise = false;  ///< Whether `scores` become log posteriors, and `log_sum` is set.

  T* best_score = nullptr;  ///< NaN if some distance is not finite.
  T* label = nullptr;
  T* log_sum = nullptr;         ///< Of exp(score - best score).
  T* least_distance = nullptr;  ///< Optional, with `nearest`.
  T* nearest = nullptr;
};

template <Real T>
struct ScoreKernels {
  Index tile_rows;

  /// Fills a tile from rows with adjacent columns. It reads `widest_vector` values of each row even
  /// if there are fewer columns.
  void (*load_tile)(const T* rows, Index row_stride, Index columns, T* tile);
  void (*load_float32_tile)(const float* rows, Index row_stride, Index columns, T* tile);
  /// The reverse, into rows without padding. It may write `widest_vector` values past the end.
  void (*store_tile)(const T* tile, Index columns, T* rows);

  /// One class's |W (x - mean)|^2. `centred` is a tile of scratch.
  void (*triangular)(const T* packed, Index features, const T* tile, T* centred, T* distance);
  /// With z = scales * (x - mean): the square of z along each of `rank` axes, and then |z|^2.
  void (*spectrum)(const T* packed, Index features, Index rank, const T* tile, T* centred,
                   T* squares);
  /// Every class's |scale (x - mean)|^2, where the second skips NaN.
  void (*diagonal)(const T* packed, Index features, Index classes, const T* tile, T* distances);
  void (*diagonal_with_gaps)(const T* packed, Index features, Index classes, const T* tile,
                             T* distances);
  /// Subtracts the centre in place, and sums the squares of the scaled differences.
  void (*centre)(const T* centre, const T* scales, Index features, T* tile, T* extent);
  /// Every class's dot product.
  void (*linear)(const T* packed, Index features, Index classes, const T* tile, T* products);

  void (*posteriors)(const Epilogue<T>& epilogue);
  /// For each row, the least of a tile's columns, and the first that has it.
  void (*least)(const T* tile, Index columns, T* value, T* column);
  /// The `count` highest log posteriors, as probabilities and classes, each a tile.
  void (*top_k)(const T* log_proba, Index classes, Index count, T* top_proba, T* top_classes);
};

/// For the best instruction set that this processor has.
template <Real T>
ScoreKernels<T> score_kernels();

}  // namespace batchbayes::detail
