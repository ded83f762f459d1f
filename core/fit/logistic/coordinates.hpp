// The preconditioner of logistic regression, which is why its features need no scaling.
#pragma once

#include "core/algebra/dense.hpp"
#include "core/fit/estimation.hpp"

namespace batchbayes::detail {

/// The units in which logistic regression is solved: z = T (x - centre). T whitens the features if
/// their covariance is known, and otherwise standardises them. It has no row for a dropped feature.
/// An L1 penalty is on single features, so it rules out whitening. Only a free intercept can make
/// up for a centre, which is otherwise 0.
class Coordinates {
 public:
  /// Sets the model's centre and variances, and drops what an unpenalised fit cannot use. `penalty`
  /// is what the L2 term is worth as an addition to each variance.
  Coordinates(const StatisticsData& statistics, double penalty, const ComputeBackend& backend,
              ModelData& model);

  [[nodiscard]] Index size() const { return std::ssize(kept_); }
  /// The diagonal of T, unless that whitens.
  [[nodiscard]] const Eigen::VectorXd& scales() const { return scales_; }
  [[nodiscard]] bool is_whitened() const { return whitening_.size() > 0; }

  /// Rows of coefficients of z, to those of x.
  [[nodiscard]] RowMatrix to_features(const RowMatrix& coefficients) const;
  /// Rows of differences of x, or of gradients by its coefficients, to those of z.
  [[nodiscard]] RowMatrix from_features(RowMatrix rows) const;
  /// The inverse of `to_features`.
  [[nodiscard]] RowMatrix coefficients_of(const RowMatrix& coefficients) const;
  /// T T': the squared length of x's coefficients, as a quadratic form in those of z.
  [[nodiscard]] RowMatrix penalty_matrix() const;
  /// Whether scores can be computed in float32, to a few digits.
  [[nodiscard]] bool suit_float32() const;

 private:
  void whiten(const StatisticsData& statistics, double penalty, const ComputeBackend& backend,
              ModelData& model);

  Index features_;
  std::vector<Index> kept_;
  Eigen::VectorXd scales_;
  RowMatrix whitening_;
};

}  // namespace batchbayes::detail
