// The regularised covariances of one fold, as the estimators in core/fit make them of ordinary
// data.
#pragma once

#include "core/evaluate/stack/fold_moments.hpp"

namespace batchbayes::detail {

/// Whether `FoldCovariances` knows all these options.
bool has_quick_fit(const FitOptions& options);

class FoldCovariances {
 public:
  FoldCovariances(const FitOptions& options, DataType input_type, Index classes);

  /// False for data that is not ordinary, such as a missing class or a constant feature.
  [[nodiscard]] bool estimate(FoldMoments& moments, Index fold);
  /// Packed, or the variances of naive Bayes: one a class, or one for LDA. They may be replaced by
  /// their inverse factors.
  [[nodiscard]] std::span<PackedMatrix> all() { return std::span(matrices_).first(count_); }
  /// Once that is done: whether no feature is anywhere near depending on others.
  [[nodiscard]] bool are_far_from_singular() const;

 private:
  [[nodiscard]] double& variance(PackedMatrix& matrix, Index j) const {
    return matrix[is_diagonal_ ? j : packed_index(j, j)];
  }
  void find_overall_moments(const FoldMoments& moments, Index fold);
  /// What the rule chooses for a scatter of all classes, or of class `part`. NaN if it cannot tell.
  [[nodiscard]] double shrinkage_of(FoldMoments& moments, Index fold, Index part);
  /// From the scatter, which is first multiplied by `scale`.
  void regularise(PackedMatrix& matrix, double scale, double shrinkage) const;
  [[nodiscard]] bool smooth_variances();

  const FitOptions& options_;
  DataType input_type_;
  Index classes_;
  bool is_diagonal_;
  Index count_;
  Index features_ = 0;
  std::vector<PackedMatrix> matrices_;
  PackedMatrix pooled_;
  std::vector<Moment> overall_;
  std::vector<double> units_;  ///< The variances that count as 1.
  std::vector<double> weights_;
  std::vector<double> least_unexplained_;  ///< By matrix and feature.
};

}  // namespace batchbayes::detail
