#include "core/evaluate/stack/fold_covariances.hpp"

#include <algorithm>
#include <limits>

#include "core/algebra/dense.hpp"
#include "core/base/finite.hpp"
#include "core/fit/estimation.hpp"

namespace batchbayes::detail {

bool has_quick_fit(const FitOptions& options) {
  const bool has_rule = options.shrinkage_rule != ShrinkageRule::fixed;
  return options.rank == 0 && options.components == 0 && !options.centroid_shrinkage &&
         !options.unit_length && !options.correlation && !options.distance_only &&
         !options.calibrate && options.impute == Imputation::none &&
         options.pseudo_inverse <= FitOptions::usual_pseudo_inverse &&
         !(has_rule && options.pooling > 0) && std::ranges::count(options.priors, 0) == 0;
}

FoldCovariances::FoldCovariances(const FitOptions& options, DataType input_type, Index classes)
    : options_(options),
      input_type_(input_type),
      classes_(classes),
      is_diagonal_(traits_of(options.model).has_diagonals()),
      count_(traits_of(options.model).has_pooled_matrix() ? 1 : classes),
      matrices_(traits_of(options.statistics_kind()).has_pooled_matrix() ? 1 : classes) {}

bool FoldCovariances::estimate(FoldMoments& moments, Index fold) {
  const std::span<const double> counts = moments.counts(fold);
  const Index parts = std::ssize(matrices_);
  if (std::ranges::min(counts) < 2) return false;
  features_ = std::ssize(moments.mean(fold, 0));
  for (Index part = 0; part < parts; ++part) moments.write_scatter(fold, part, matrices_[part]);
  find_overall_moments(moments, fold);
  units_.assign(features_, 1);
  for (Index j = 0; j < features_; ++j) {
    if (is_constant(overall_[j], input_type_) &&
        (options_.standardise || !lifts_zero_variance(options_)))
      return false;
    if (options_.standardise) units_[j] = overall_[j].scatter / overall_[j].weight;
  }

  const double pooled_divisor = divisor_of(options_, sum_of(counts), classes_);
  const double pooling = count_ > 1 ? options_.pooling : 0;
  pooled_.assign(pooling > 0 ? matrices_[0].size() : 0, 0);
  for (Index k = 0; pooling > 0 && k < parts; ++k)
    add_scaled(pooled_, matrices_[k], pooling / pooled_divisor);
  for (Index part = 0; part < parts; ++part) {
    const double shrinkage = shrinkage_of(moments, fold, part);
    if (std::isnan(shrinkage)) return false;
    const double divisor = parts > 1 ? divisor_of(options_, counts[part], 1) : pooled_divisor;
    PackedMatrix& matrix = matrices_[part];
    if (pooling > 0) {
      multiply(matrix, (1 - pooling) / divisor);
      add_scaled(matrix, pooled_, 1);
    }
    regularise(matrix, pooling > 0 ? 1 : 1 / divisor, shrinkage);
    // LDA pools the classes that were shrunk each on its own.
    if (parts > count_ && part == 0) multiply(matrix, divisor / pooled_divisor);
    if (parts > count_ && part > 0) add_scaled(matrices_[0], matrix, divisor / pooled_divisor);
  }
  if (is_diagonal_) return smooth_variances();
  // A hundred times what the estimators go by.
  least_unexplained_.clear();
  for (PackedMatrix& matrix : all()) {
    for (Index j = 0; j < features_; ++j)
      least_unexplained_.push_back(1e-8 * variance(matrix, j) +
                                   100 *
                                       rounding_variance(input_type_, overall_[j].mean,
                                                         overall_[j].scatter / overall_[j].weight));
  }
  return all_finite(least_unexplained_);
}

void FoldCovariances::find_overall_moments(const FoldMoments& moments, Index fold) {
  overall_.assign(features_, {});
  for (Index k = 0; k < classes_; ++k) {
    const std::span<const double> mean = moments.mean(fold, k);
    const double count = moments.counts(fold)[k];
    for (Index j = 0; j < features_; ++j)
      overall_[j].merge(
          {count, mean[j], k < std::ssize(matrices_) ? variance(matrices_[k], j) : 0});
  }
}

double FoldCovariances::shrinkage_of(FoldMoments& moments, Index fold, Index part) {
  const ShrinkageRule rule = options_.shrinkage_rule;
  if (rule == ShrinkageRule::fixed) return options_.shrinkage;
  const bool is_pooled = matrices_.size() == 1;
  const double rows = is_pooled ? sum_of(moments.counts(fold)) : moments.counts(fold)[part];
  const bool standardises =
      rule == ShrinkageRule::by_class || options_.shrinkage_target == ShrinkageTarget::diagonal;
  PackedMatrix& scatter = matrices_[part];
  weights_.resize(features_);
  double square = 0;
  double trace = 0;
  for (Index i = 0; i < features_; ++i) {
    const double own = variance(scatter, i) / rows;
    weights_[i] = 1 / (standardises ? own : units_[i]);
    const auto before = as_vector(std::span(scatter).subspan(packed_size(i), i));
    square +=
        weights_[i] * (2 * before.cwiseAbs2().dot(as_vector(weights_).head(i)) / (rows * rows) +
                       weights_[i] * own * own);
    trace += weights_[i] * own;
  }
  if (!std::isnormal(square)) return std::numeric_limits<double>::quiet_NaN();
  double fourth = 0;
  for (Index k = 0; rule != ShrinkageRule::oas && k < classes_; ++k)
    fourth += is_pooled || k == part ? moments.fourth_moment(fold, k, weights_) : 0;
  return shrinkage_by(rule, {square, trace, trace * trace / static_cast<double>(features_),
                             (fourth / rows - square) / rows, rows});
}

void FoldCovariances::regularise(PackedMatrix& matrix, double scale, double shrinkage) const {
  std::vector<double> raw(features_);
  double trace = 0;
  for (Index j = 0; j < features_; ++j) trace += (raw[j] = scale * variance(matrix, j)) / units_[j];
  const ShrinkageTarget target = options_.shrinkage_rule == ShrinkageRule::by_class
                                     ? ShrinkageTarget::diagonal
                                     : options_.shrinkage_target;
  const Regulariser regulariser(shrinkage, target, options_.ridge,
                                trace / static_cast<double>(features_));
  multiply(matrix, scale * regulariser.off_diagonal);
  for (Index j = 0; j < features_; ++j)
    variance(matrix, j) = regulariser.diagonal * raw[j] + regulariser.added * units_[j];
}

bool FoldCovariances::smooth_variances() {
  const Moment widest = std::ranges::max(overall_, {}, &Moment::scatter);
  const double added = options_.var_smoothing.value_or(0) * widest.scatter / widest.weight;
  for (PackedMatrix& variances : matrices_) {
    for (Index j = 0; j < features_; ++j) {
      variances[j] += added;
      if (!std::isnormal(variances[j]) ||
          (added == 0 && variances[j] < 1e-8 * overall_[j].scatter / overall_[j].weight))
        return false;
    }
  }
  return true;
}

bool FoldCovariances::are_far_from_singular() const {
  for (Index index = 0; index < count_; ++index) {
    for (Index j = 0; j < features_; ++j) {
      const double inverse_deviation = matrices_[index][packed_index(j, j)];
      if (!(inverse_deviation * least_unexplained_[index * features_ + j] * inverse_deviation < 1))
        return false;
    }
  }
  return true;
}

}  // namespace batchbayes::detail
