// What the estimators share.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <batchbayes/statistics.hpp>

#include "core/backend/backend.hpp"
#include "core/base/job_context.hpp"
#include "core/fit/shrinkage.hpp"
#include "core/model/model_data.hpp"
#include "core/statistics/statistics_data.hpp"

namespace batchbayes::detail {

/// Fits without giving any warning. `pass` may be empty.
Model fit_quietly(Statistics statistics, const FitOptions& options, const Execution& execution,
                  const FourthMomentPass& pass);

/// `statistics` has the shape that the model needs, and gives up its scatter.
Model estimate_model(StatisticsData& statistics, const FitOptions& options,
                     const ComputeBackend& backend, const FourthMomentPass& pass = {},
                     const Poller& poll = {});

/// Sets variances and whitening for QDA or LDA. The model takes over the scatter's memory.
void estimate_covariances(StatisticsData& statistics, const ComputeBackend& backend,
                          const Poller& poll, ModelData& model);

/// The same for a shrinkage rule, for a rank, and for regularised models of kept rows.
void estimate_shrunk_covariances(StatisticsData& statistics, const ComputeBackend& backend,
                                 const FourthMomentPass& pass, const Poller& poll,
                                 ModelData& model);

/// Soft-thresholds the class means of diagonal LDA toward the overall mean.
void shrink_centroids(const StatisticsData& statistics, ModelData& model);

/// All that does not depend on the kind of model.
ModelData start_model(const StatisticsData& statistics, const FitOptions& options);

/// Settles the families of naive Bayes, and sets the probabilities of its discrete features.
void estimate_probabilities(StatisticsData& statistics, ModelData& model);

/// Throws `UsageError` unless an option is empty or has one value a class.
void check_one_a_class(std::span<const double> values, std::string_view option,
                       const ModelData& model);

/// Sets the variances of naive Bayes' Gaussian features.
void estimate_variances(const StatisticsData& statistics, ModelData& model);

std::vector<double> estimate_priors(ModelData& model);
/// In proportion to the prior of a class whose rows have this positive weight.
double prior_weight(const FitOptions& options, Index class_index, double weight);

/// Gives LDA the scores of a covariance's pseudo-inverse.
void estimate_pseudo_inverse(Scatter covariance, DataType input_type,
                             std::span<const Moment> overall, ModelData& model);

/// Rescales QDA's covariances so that all variances are equal.
void keep_correlations(ModelData& model);

/// Each feature over all rows, whatever their class.
std::vector<Moment> overall_moments(const Moments& moments);

/// An upper estimate of the variance that rounding the input alone gives a feature.
double rounding_variance(DataType input_type, double mean, double variance);

bool is_constant(const Moment& moment, DataType input_type);

/// Whether the options give variance to a feature that has none.
bool lifts_zero_variance(const FitOptions& options);

/// Shrinkage, then ridge: an entry off the diagonal is multiplied by `off_diagonal`, and one on it
/// becomes `diagonal` times itself plus `added`.
struct Regulariser {
  double off_diagonal;
  double diagonal;
  double added;

  Regulariser(const FitOptions& options, double mean_variance)
      : Regulariser(options.shrinkage, options.shrinkage_target, options.ridge, mean_variance) {}
  Regulariser(double shrinkage, ShrinkageTarget target, double ridge, double mean_variance);
  [[nodiscard]] double variance(double raw) const { return diagonal * raw + added; }
};

/// The weight less the means estimated from it, as the divisor option has it.
inline double divisor_of(const FitOptions& options, double weight, Index means) {
  return options.divisor == Divisor::mle ? weight : weight - static_cast<double>(means);
}

/// Both throw `FitError` unless the divisor is positive.
double checked_pooled_divisor(const ModelData& model);
void check_class_divisor(const ModelData& model, Index class_index);

void drop_constant_features(std::span<const Moment> overall, DataType input_type, ModelData& model);
void drop_constant_features(const StatisticsData& statistics, ModelData& model);

/// Records the features as dropped, with one warning. Throws if none is left.
void drop_features(ModelData& model, std::span<const Index> features, std::string_view reason);

/// 'a', 'b' and so on, cut short if there are many.
Diagnostic quoted_names(Diagnostic (*named)(std::string_view), std::span<const std::string> names,
                        std::span<const Index> indices);

}  // namespace batchbayes::detail
