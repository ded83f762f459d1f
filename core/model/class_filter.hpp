// Lower bounds on a row's distances to the classes of a quadratic form, for a small part of what
// the distances cost. They show which classes cannot matter to the row.
//
// A row is rotated once into a basis that all classes share, in which those directions come first
// that separate the classes best. Its Mahalanobis distance on the first few coordinates alone is at
// most that on all features, and each further coordinate adds one square to it. The bounds are
// computed in 16-bit integers, and `Slack` covers every rounding, so they hold without exception.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>

#include <batchbayes/array.hpp>

#include "core/backend/score_form.hpp"

namespace batchbayes::detail {

/// A bound grows by this many coordinates at a time.
inline constexpr Index filter_stage = 16;
/// Rotated rows, and the rows of a triangle, are scaled to at most this length and then rounded. By
/// Cauchy-Schwarz, the products of two such rows add up within 32 bits.
inline constexpr float integer_length = 32000;

/// The values of a triangle before stage `stage`. A stage has, for each pair of the columns that it
/// reaches, that pair from each of its rows.
constexpr Index filter_stage_start(Index stage) {
  return filter_stage * filter_stage * stage * (stage + 1) / 2;
}

/// A row's size is the length of its rotated coordinates, or the root of the rotation's extent,
/// whichever is more, and at least 1. NaN stays NaN.
template <Real T>
constexpr float row_size(T rotated_square, T extent) {
  const T square = rotated_square < extent ? extent : rotated_square + 0 * extent;
  return static_cast<float>(std::sqrt(square + 1));
}

/// How far a class's bound can exceed the distance that a kernel computes.
struct Slack {
  float by_squared_size = 0;
  float constant = 0;
  /// From this size on a distance could overflow, which only computing it would show.
  float largest_size = 0;

  [[nodiscard]] constexpr float at(float size) const {
    return size < largest_size ? by_squared_size * size * size + constant
                               : std::numeric_limits<float>::infinity();
  }
};

/// With q a rotated row times `integer_length` / size, rounded, class k's bound is the sum over the
/// first coordinates i of
///
///     ((triangles[k][i] . q) * scales[k][i] * size - shifts[k][i])^2.
struct ClassFilter {
  Index depth = 0;     ///< The coordinates of a rotated row, in whole stages.
  ScoreForm rotation;  ///< Affine. Its extent is in units of the classes' mean deviations.
  /// A linear form on the first of the rotated coordinates, whose best classes are often the row's.
  ScoreForm guesser;

  Array<std::int16_t> triangles;
  Array<float> scales;  ///< Classes x depth.
  Array<float> shifts;  ///< Classes x depth.
  std::vector<Slack> slack;

  [[nodiscard]] Index triangle_size() const { return filter_stage_start(depth / filter_stage); }
};

/// For a form that has its model, and whose distances are computed in `arithmetic`. Null if the
/// classes' mean covariance is singular to rounding.
std::shared_ptr<const ClassFilter> make_class_filter(const ScoreForm& form, DataType arithmetic,
                                                     Index depth);

}  // namespace batchbayes::detail
