// The scoring kernels work on tiles: `tile_rows` rows stored by column, so that rows lie in SIMD
// lanes. No lane affects another, which is why a row's bits do not depend on its batch.
#pragma once

#include <array>
#include <cstddef>

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

/// Results that are held in registers at once. Parameters are packed in panels of this height; the
/// first panel is the short one, so that a triangle needs no padding.
inline constexpr Index product_panel = 6;
inline constexpr Index diagonal_panel = 4;
/// The features of a spectrum are taken this many at a time, so that their tile stays in the L1
/// cache.
inline constexpr Index spectrum_stage = 128;

constexpr Index panel_count(Index count, Index panel) { return (count - 1) / panel + 1; }
constexpr Index first_panel_height(Index count, Index panel) { return (count - 1) % panel + 1; }

/// Tiles are allocated with their columns rounded up to this, the most lanes that a vector has.
inline constexpr Index widest_vector = 16;

/// Whether `store_tile` writes nothing past the end of its rows.
constexpr bool stores_exactly(Index columns) {
  return (columns >= 2 && columns <= 4) || columns >= widest_vector;
}

/// From here down, the kernels' exponential is exactly 0.
template <Real T>
inline constexpr T vanishing_exponent = static_cast<T>(std::same_as<T, float> ? -105.3 : -746.5);

enum class DiagonalTerms {
  plain,
  with_remainders,  ///< Of the rounded means.
  with_gaps,        ///< Plain, but NaN is skipped.
};

/// Rows that will be needed next. A kernel fetches them a little at a time as it computes, since
/// asking for all at once would stall it.
struct Lookahead {
  const std::byte* start = nullptr;
  Index bytes = 0;

  [[nodiscard]] Lookahead part(Index index, Index size) const {
    return {start + index * size, size};
  }
};

/// For each row, the score that a class has to reach to matter.
template <Real T>
struct Bar {
  const T* scores = nullptr;  ///< Optional.
  T offset = 0;               ///< The class's.
};

/// Pointers to one value a lane, or to a tile where a size is given.
template <Real T>
struct Epilogue {
  Index classes = 0;
  const T* offsets = nullptr;  ///< One a class.
  const T* bias = nullptr;     ///< One a class.
  const T* added = nullptr;    ///< Classes; optional terms of the scores.
  T* scores = nullptr;         ///< Classes. In: squared distances. Out: scores.
  T* proba = nullptr;          ///< Classes; optional.
  bool normalise = false;      ///< Whether `scores` become log posteriors. It needs `log_sum`.

  T* best_score = nullptr;      ///< NaN if some distance is not finite.
  T* label = nullptr;           ///< Optional.
  T* log_sum = nullptr;         ///< Of exp(score - best score); optional, with `label`.
  T* least_distance = nullptr;  ///< Optional, with `nearest`.
  T* nearest = nullptr;

  Index top_k = 0;
  T* top_classes = nullptr;  ///< `top_k`.
  T* top_proba = nullptr;    ///< `top_k`. Only scratch without `log_sum`.
};

template <Real T>
struct ScoreKernels {
  Index tile_rows;

  /// Fills a tile from rows with adjacent columns. It reads `widest_vector` values of each row even
  /// if there are fewer columns. It can prefetch the next tile's rows.
  void (*load_tile)(const T* rows, Index row_stride, Index columns, T* tile, bool prefetches);
  void (*load_float32_tile)(const float* rows, Index row_stride, Index columns, T* tile,
                            bool prefetches);
  /// The reverse, into rows without padding. It may write `widest_vector` values past the end.
  void (*store_tile)(const T* tile, Index columns, T* rows);

  /// One class's |W (x - mean)|^2. `centred` is a tile of scratch. It stops short once all rows are
  /// below the bar, and returns how many coordinates it has summed.
  Index (*triangular)(const T* packed, Index features, const T* tile, T* centred, T* distance,
                      Bar<T> bar, Lookahead ahead);
  /// With z = scales * (x - mean): the square of z along each of `rank` axes, and then |z|^2.
  void (*spectrum)(const T* packed, Index features, Index rank, const T* tile, T* centred,
                   T* squares);
  /// Every class's |scale (x - mean)|^2, for each kind of `DiagonalTerms`.
  std::array<void (*)(const T* packed, Index features, Index classes, const T* tile, T* distances,
                      Lookahead ahead),
             3>
      diagonal;
  /// Subtracts the centre in place, and sums the squares of the scaled differences.
  void (*centre)(const T* centre, const T* scales, Index features, T* tile, T* extent);
  /// Every class's dot product.
  void (*linear)(const T* packed, Index features, Index classes, const T* tile, T* products,
                 Lookahead ahead);

  void (*posteriors)(const Epilogue<T>& epilogue);
  /// For each row, the least of a tile's columns, and the first that has it.
  void (*least)(const T* tile, Index columns, T* value, T* column);
};

/// For the best instruction set that this processor has.
template <Real T>
ScoreKernels<T> score_kernels();

}  // namespace batchbayes::detail
