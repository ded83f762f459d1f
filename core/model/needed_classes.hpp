// Which classes a row's results depend on, and so which may be left unmeasured.
#pragma once

#include <algorithm>
#include <optional>

#include "core/backend/results.hpp"
#include "core/backend/score_form.hpp"

namespace batchbayes::detail {

/// Stands in for the distance of a class that is not needed.
template <Real T>
inline constexpr T out_of_reach = std::numeric_limits<T>::max() / 4;

/// The classes of a row on which the wanted results depend.
struct NeededClasses {
  Index best = 1;           ///< So many of the highest scores.
  bool posteriors = false;  ///< Each whose posterior is not exactly 0.
  bool nearest = false;

  auto operator<=>(const NeededClasses&) const = default;

  /// None if they depend on all.
  static std::optional<NeededClasses> of(const ScoreForm& form, const ResultPointers& results);

  /// How many classes of a row are measured first, on a guess.
  [[nodiscard]] Index guesses() const { return best + best / 2; }
};

inline std::optional<NeededClasses> NeededClasses::of(const ScoreForm& form,
                                                      const ResultPointers& results) {
  const NeededClasses needed{.best = std::max(1, results.top_k),
                             .posteriors = results.proba != nullptr ||
                                           results.top_proba != nullptr ||
                                           results.log_density != nullptr || !form.losses.empty(),
                             .nearest = results.mahalanobis != nullptr};
  if (form.kind != FormKind::quadratic || !form.model || results.log_proba != nullptr ||
      results.products != nullptr || form.classes <= 2 * needed.guesses())
    return std::nullopt;
  return needed;
}

/// From what is known of a row so far: the squared distance beyond which a class is not needed.
struct Reach {
  float by_score;  ///< For an offset of 0.
  float by_distance;

  /// `last` is the lowest of the `needed.best` scores. It leaves room for a score's rounding.
  template <Real T>
  static constexpr Reach of(const NeededClasses& needed, T best, T last, T least_distance) {
    const T bar = needed.posteriors ? std::min(last, best + vanishing_exponent<T>) : last;
    return {static_cast<float>(1 - T{2.0001} * bar),
            needed.nearest ? static_cast<float>(1 + T{1.0001} * least_distance) : 0};
  }

  /// NaN, which no bound exceeds, if the row and the class both have a score of -inf.
  [[nodiscard]] constexpr float of_class(float offset) const {
    const float limit = by_score + 2 * offset;
    return limit < by_distance ? by_distance : limit;
  }
};

}  // namespace batchbayes::detail
