// A penalised fit's coefficients are combinations of the rows. So with fewer rows than features, it
// is enough to fit the rows' coordinates in an orthonormal basis of their span.
#pragma once

#include "core/algebra/dense.hpp"
#include "core/fit/logistic/training_set.hpp"

namespace batchbayes::detail {

class RowSpan {
 public:
  /// Of the rows of positive weight, less `centre`. They have to be dense, and kept in host memory.
  RowSpan(const TrainingSet& rows, std::span<const double> centre);

  /// False if the rows' products with each other overflow, or are all 0.
  [[nodiscard]] bool is_usable() const { return factor_.size() > 0; }
  [[nodiscard]] MatrixView coordinates() const {
    return {factor_.data(), factor_.rows(), factor_.cols()};
  }
  [[nodiscard]] std::span<const std::int32_t> classes() const { return classes_; }
  [[nodiscard]] std::span<const double> weights() const { return weights_; }

  /// For each class an intercept and coefficients of the coordinates: the shortest that give every
  /// row the same margin, and that margin which suits the penalty. In many dimensions the solution
  /// is close to that.
  [[nodiscard]] RowMatrix separating_rows(Index class_count, double l2) const;
  /// Rows of coefficients of the coordinates, to those of the features.
  [[nodiscard]] RowMatrix to_features(const RowMatrix& coefficients) const;

 private:
  /// The centred rows on the features of one part.
  [[nodiscard]] RowMatrix columns(Index part) const;

  /// Parts of this many features stay in the cache, and are the threads' tasks.
  static constexpr Index part_features = 512;

  std::span<const double> centre_;
  Index parts_ = (std::ssize(centre_) + part_features - 1) / part_features;
  std::vector<MatrixView> rows_;
  std::vector<std::int32_t> classes_;
  std::vector<double> weights_;
  RowMatrix factor_;  ///< L, where L L' holds the rows' products with each other.
};

}  // namespace batchbayes::detail
