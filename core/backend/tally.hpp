// The sums behind the metrics.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <batchbayes/array.hpp>

namespace batchbayes::detail {

/// A batch's results beside the truth, in host memory.
struct ScoredRows {
  MatrixView log_proba;  ///< Row-major, without padding.
  std::span<const std::int32_t> actual;
  std::span<const std::int32_t> decided;
  std::span<const double> weights;

  [[nodiscard]] double weight_of(Index row) const { return weights.empty() ? 1 : weights[row]; }
};

/// Where each sum lies in one array: each class's correct decisions, the log loss, and three for
/// each calibration bin.
struct TallyLayout {
  static constexpr int bins = 10;

  Index classes;
  Index positive;  ///< The class whose posterior is calibrated, or -1 for each row's likeliest.

  [[nodiscard]] constexpr Index log_loss() const { return classes; }
  /// Of its weight; the weighted probability and the weight of its hits follow.
  [[nodiscard]] constexpr Index bin(Index number) const { return log_loss() + 1 + 3 * number; }
  [[nodiscard]] constexpr Index size() const { return bin(bins); }
  [[nodiscard]] constexpr Index stated(Index likeliest) const {
    return positive >= 0 ? positive : likeliest;
  }
};

/// The distinct log odds of each class's own rows, ascending.
struct RocLevels {
  Array<double> scores;          ///< On huge pages, since it is searched at random.
  std::vector<Index> starts{0};  ///< One more than there are classes.

  [[nodiscard]] Index places() const { return 2 * std::ssize(scores) + std::ssize(starts) - 1; }
};

/// Each class has a place for the other classes' rows below each level, one for those that tie with
/// it, and one for those above all.
constexpr Index first_place(const Index* starts, Index k) { return 2 * starts[k] + k; }

constexpr Index place_among(const double* levels, Index count, Index below, double score) {
  return 2 * below + (below < count && levels[below] == score ? 1 : 0);
}

}  // namespace batchbayes::detail
