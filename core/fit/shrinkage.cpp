// A covariance is a weighted mean of the outer products of residuals. Ledoit and Wolf (2004) shrink
// it by that mean's own variance over its squared distance from the target. OAS (Chen, Wiesel,
// Eldar and Hero, 2010) puts a Gaussian's variance in its place; like scikit-learn, it leaves out
// the paper's terms in 2 / d.
#include "core/fit/shrinkage.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>

#include <batchbayes/model_traits.hpp>

#include "core/base/say.hpp"

namespace batchbayes::detail {

/// Of the mean that a covariance is.
struct ShrinkageChooser::Spread {
  double variance;
  double effective_rows;
};

ShrinkageChooser::ShrinkageChooser(const Moments& moments, const FitOptions& options,
                                   const FourthMomentPass& pass)
    : moments_(moments), options_(options), fourth_moments_(moments.classes.size()) {
  for (const ClassMoments& one : moments.classes) weight_ += one.weight;
  set_scales();
  if (options.shrinkage_rule != ShrinkageRule::oas) set_fourth_moments(pass);
}

std::span<const double> ShrinkageChooser::scales_of(Index k) const {
  return Rows(scales_, moments_.features)[k];
}

void ShrinkageChooser::set_scales() {
  const Index features = moments_.features;
  std::vector<double> variances(moments_.class_count() * features);
  tbb::parallel_for(Index{0}, moments_.class_count(), [&](Index k) {
    for (Index j = 0; j < features; ++j)
      variances[k * features + j] = moments_.classes[k].scatter_at(j);
  });
  std::vector<double> pooled = moments_.pooled_scatter.empty()
                                   ? std::vector<double>(features)
                                   : packed_diagonal(moments_.pooled_scatter, features);
  for (Index k = 0; k < moments_.class_count(); ++k)
    add_scaled(pooled, Rows(variances, features)[k], 1);
  multiply(pooled, 1 / weight_);

  const bool by_class = options_.shrinkage_rule == ShrinkageRule::by_class;
  const bool standardises = by_class || options_.shrinkage_target == ShrinkageTarget::diagonal;
  const bool alone =
      by_class || (traits_of(options_.model).has_class_matrices() && options_.pooling == 0);
  // One unit for all changes no rule, and keeps fourth powers in range.
  if (!standardises) pooled.assign(features, sum_of(pooled) / static_cast<double>(features));
  for (Index k = 0; k < moments_.class_count(); ++k) {
    const auto own = std::span(variances).subspan(k * features, features);
    if (!standardises || !alone) {
      std::copy(pooled.begin(), pooled.end(), own.begin());
    } else if (moments_.classes[k].weight > 0) {
      multiply(own, 1 / moments_.classes[k].weight);
    }
  }
  scales_ = inverse_deviations(variances);
}

void ShrinkageChooser::set_fourth_moments(const FourthMomentPass& pass) {
  const bool all_kept = std::all_of(moments_.classes.begin(), moments_.classes.end(),
                                    std::mem_fn(&ClassMoments::is_kept));
  if (!all_kept && !pass) {
    throw UsageError(
        say("[[shrinkage={}]] has to see the rows again, which statistics do not hold; fit from "
            "the rows, or use [[shrinkage=oas]]",
            to_string(options_.shrinkage_rule)));
  }
  if (moments_.device_scatter) {
    if (auto sums = moments_.device_scatter->fourth_moments(moments_, scales_)) {
      fourth_moments_ = std::move(*sums);
      return;
    }
  }
  if (!all_kept) {
    std::vector<double> means;
    for (const ClassMoments& one : moments_.classes)
      means.insert(means.end(), one.mean.begin(), one.mean.end());
    fourth_moments_ = pass(means, scales_);
    return;
  }
  tbb::parallel_for(Index{0}, moments_.class_count(), [&](Index k) {
    const ClassMoments& one = moments_.classes[k];
    std::vector<double> residual(moments_.features);
    for (Index i = 0; i < one.rows; ++i) {
      std::copy_n(&one.kept_rows[i * moments_.features], moments_.features, residual.begin());
      add_scaled(residual, one.mean, -1);
      scale_columns(residual, scales_of(k));
      fourth_moments_[k] += one.kept_weights[i] * std::pow(dot(residual, residual), 2);
    }
  });
}

double ShrinkageChooser::for_pooled(Scatter pooled) const {
  pooled.rescale(scales_of(0));
  pooled.multiply(1 / weight_);
  const double square = inner_product(pooled, pooled);
  return choose(pooled, square, {(sum_of(fourth_moments_) / weight_ - square) / weight_, weight_});
}

double ShrinkageChooser::for_class(Index k, Scatter own, const Scatter& pooled) const {
  const double own_weight = moments_.classes[k].weight;
  const double pooling = traits_of(options_.model).has_class_matrices() ? options_.pooling : 0;
  // What a unit of weight counts for in the mean: outside the class, and in it.
  const double outer = pooling / weight_;
  const double inner = (1 - pooling) / own_weight + outer;
  own.rescale(scales_of(k));
  if (pooling == 0) {
    own.multiply(inner);
    const double square = inner_product(own, own);
    return choose(own, square, {(fourth_moments_[k] * inner - square) * inner, own_weight});
  }
  Scatter mixed = pooled;
  mixed.rescale(scales_of(k));
  mixed.multiply(outer);
  mixed.add(own, inner - outer);
  const double square = inner_product(mixed, mixed);
  const double own_part = inner * inner_product(own, mixed);
  const double squared_shares = own_weight * inner * inner + (weight_ - own_weight) * outer * outer;
  const double variance = inner * inner * fourth_moments_[k] +
                          outer * outer * (sum_of(fourth_moments_) - fourth_moments_[k]) -
                          2 * (inner * own_part + outer * (square - own_part)) +
                          squared_shares * square;
  return choose(mixed, square, {variance, 1 / squared_shares});
}

double ShrinkageChooser::choose(const Scatter& covariance, double square,
                                const Spread& spread) const {
  const std::vector<double> diagonal = covariance.diagonal();
  const double trace = sum_of(diagonal);
  const bool to_diagonal = options_.shrinkage_rule != ShrinkageRule::by_class &&
                           options_.shrinkage_target == ShrinkageTarget::diagonal;
  const double target_square = to_diagonal ? dot(diagonal, diagonal)
                                           : trace * trace / static_cast<double>(moments_.features);
  return shrinkage_by(options_.shrinkage_rule,
                      {square, trace, target_square, spread.variance, spread.effective_rows});
}

double shrinkage_by(ShrinkageRule rule, const RuleInput& input) {
  const auto [square, trace, target_square, variance, rows] = input;
  const double distance = square - target_square;
  // At the target already, the covariance stays as it is whatever the answer.
  const bool at_target = distance <= 1e-14 * square;
  if (rule == ShrinkageRule::oas)
    return at_target ? 1 : std::min(1.0, (square + trace * trace) / ((rows + 1) * distance));
  return at_target ? 0 : std::clamp(variance / distance, 0.0, 1.0);
}

std::vector<double> ShrinkageChooser::class_target(std::vector<double> variances) {
  // scikit-learn leaves a constant feature in its own units.
  const auto constant = static_cast<double>(std::count(variances.begin(), variances.end(), 0.0));
  std::replace(variances.begin(), variances.end(), 0.0, 1.0);
  multiply(variances, 1 - constant / static_cast<double>(variances.size()));
  return variances;
}

}  // namespace batchbayes::detail
