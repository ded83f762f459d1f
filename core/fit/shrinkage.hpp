// The rules that choose a shrinkage. They look at maximum-likelihood covariances whatever the
// divisor, and take weights as counts.
#pragma once

#include <functional>

#include "core/algebra/scatter.hpp"

namespace batchbayes::detail {

/// A second pass over the rows. It gives each class's weighted sum of |scales_k * (x - means_k)|^4,
/// for tables of classes x features.
using FourthMomentPass = std::function<std::vector<double>(const std::vector<double>& means,
                                                           const std::vector<double>& scales)>;

/// All that a rule needs to know of a covariance S, in the units in which it works.
struct RuleInput {
  double square;  ///< The sum of the squares of its entries.
  double trace;
  double target_square;  ///< The same sum for the target.
  /// Of the mean that S is.
  double variance;
  double effective_rows;
};

double shrinkage_by(ShrinkageRule rule, const RuleInput& input);

class ShrinkageChooser {
 public:
  /// The first two have to outlive it. `pass` may be empty if the rows are gone.
  ShrinkageChooser(const Moments& moments, const FitOptions& options, const FourthMomentPass& pass);

  /// For a class's own scatter, mixed with the pooled one as the options say.
  [[nodiscard]] double for_class(Index k, Scatter own, const Scatter& pooled) const;
  [[nodiscard]] double for_pooled(Scatter pooled) const;

  /// The variances that `by_class` shrinks toward, given the class's own.
  static std::vector<double> class_target(std::vector<double> variances);

 private:
  struct Spread;

  [[nodiscard]] std::span<const double> scales_of(Index k) const;
  void set_scales();
  void set_fourth_moments(const FourthMomentPass& pass);
  [[nodiscard]] double choose(const Scatter& covariance, double square, const Spread& spread) const;

  const Moments& moments_;
  const FitOptions& options_;
  double weight_ = 0;
  std::vector<double> scales_;  ///< Classes x features: into the units in which the rule works.
  std::vector<double> fourth_moments_;
};

}  // namespace batchbayes::detail
