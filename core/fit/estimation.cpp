#include "core/fit/estimation.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include "core/base/say.hpp"

namespace batchbayes::detail {

void check_one_a_class(std::span<const double> values, std::string_view option,
                       const ModelData& model) {
  if (values.empty() || values.size() == model.classes.size()) return;
  std::vector<Index> all(model.classes.size());
  std::iota(all.begin(), all.end(), 0);
  throw UsageError(say("[[{}]] has {} values for {} classes; give one for each of {}", option,
                       values.size(), all.size(), quoted_names(a_class, model.classes, all)));
}

double prior_weight(const FitOptions& options, Index class_index, double weight) {
  if (!options.priors.empty()) return options.priors[class_index];
  const bool are_equal =
      options.uniform_priors || options.distance_only || traits_of(options.model).of_complements;
  return are_equal ? 1 : weight + options.prior_smoothing;
}

std::vector<double> estimate_priors(ModelData& model) {
  const FitOptions& options = model.options;
  check_one_a_class(options.priors, "priors", model);
  std::vector<double> priors(model.classes.size());
  std::vector<Index> empty;
  for (Index k = 0; k < model.class_count(); ++k) {
    if (model.class_weights[k] == 0) {
      empty.push_back(k);
    } else {
      priors[k] = prior_weight(options, k, model.class_weights[k]);
    }
  }
  const double sum = std::accumulate(priors.begin(), priors.end(), 0.0);
  if (sum == 0) {
    throw FitError("every class that has rows has a prior of 0; give one of them a positive prior");
  }
  for (double& prior : priors) prior /= sum;
  if (!empty.empty()) {
    model.warn(say("no row of positive weight belongs to class {}, so its posterior is always 0",
                   quoted_names(a_class, model.classes, empty)));
  }
  return priors;
}

std::vector<Moment> overall_moments(const Moments& moments) {
  std::vector<Moment> overall(moments.features);
  const Index task_features = std::max<Index>(16, 2048 / std::max<Index>(1, moments.class_count()));
  tbb::parallel_for(Index{0}, moments.features, task_features, [&](Index first) {
    const Index end = std::min(first + task_features, moments.features);
    for (const ClassMoments& one : moments.classes) {
      for (Index j = first; j < end; ++j) {
        overall[j].merge(moments.shape == ScatterShape::diagonal
                             ? Moment{one.present[j], one.mean[j], one.scatter[j]}
                             : Moment{one.weight, one.mean[j], one.scatter_at(j)});
      }
    }
    for (Index j = first; j < end && !moments.pooled_scatter.empty(); ++j)
      overall[j].scatter += moments.pooled_scatter[packed_index(j, j)];
  });
  return overall;
}

double rounding_variance(DataType input_type, double mean, double variance) {
  // One rounding has a variance of at most step^2 / 12. This allows for four in float32, and for a
  // long calculation in float64, where there are digits to spare.
  const double step = input_type == DataType::float32 ? std::numeric_limits<float>::epsilon()
                                                      : 8 * std::numeric_limits<double>::epsilon();
  return ((step * mean) * (step * mean) + step * step * variance) / 3;
}

bool is_constant(const Moment& moment, DataType input_type) {
  return moment.scatter <= moment.weight * rounding_variance(input_type, moment.mean, 0);
}

bool lifts_zero_variance(const FitOptions& options) {
  const bool has_target =
      options.shrinkage > 0 || options.shrinkage_rule != ShrinkageRule::fixed || options.rank > 0;
  return options.ridge > 0 || options.var_smoothing.value_or(0) > 0 ||
         options.shrinkage_rule == ShrinkageRule::by_class ||
         (has_target && options.shrinkage_target == ShrinkageTarget::identity);
}

Regulariser::Regulariser(double shrinkage, ShrinkageTarget target, double ridge,
                         double mean_variance)
    : off_diagonal((1 - shrinkage) * (1 - ridge)), diagonal(1 - ridge), added(ridge) {
  if (target == ShrinkageTarget::identity) {
    diagonal = off_diagonal;
    added += (1 - ridge) * shrinkage * mean_variance;
  }
}

double checked_pooled_divisor(const ModelData& model) {
  const std::vector<double>& weights = model.class_weights;
  const Index populated =
      std::count_if(weights.begin(), weights.end(), [](double weight) { return weight > 0; });
  const double weight = std::accumulate(weights.begin(), weights.end(), 0.0);
  const double divisor = divisor_of(model.options, weight, populated);
  if (divisor > 0) return divisor;
  throw FitError(
      say("the rows weigh {} in all, and the unbiased divisor needs more than one for each of the "
          "{} classes; use [[divisor=mle]]",
          weight, populated));
}

void check_class_divisor(const ModelData& model, Index class_index) {
  if (divisor_of(model.options, model.class_weights[class_index], 1) > 0) return;
  throw FitError(
      say("the rows of class '{}' weigh {}, and the unbiased divisor needs more than 1; use "
          "[[divisor=mle]]",
          a_class(model.classes[class_index]), model.class_weights[class_index]));
}

void drop_constant_features(std::span<const Moment> overall, DataType input_type,
                            ModelData& model) {
  std::vector<Index> constant;
  for (Index j = 0; j < std::ssize(overall); ++j) {
    if (is_constant(overall[j], input_type)) constant.push_back(j);
  }
  drop_features(model, constant, "is constant");
}

void drop_constant_features(const StatisticsData& statistics, ModelData& model) {
  drop_constant_features(overall_moments(statistics.moments), statistics.input_type, model);
}

void drop_features(ModelData& model, std::span<const Index> features, std::string_view reason) {
  if (features.empty()) return;
  const Diagnostic message =
      say("{} {} {}", features.size() == 1 ? "feature" : "each of the features",
          quoted_names(a_feature, model.schema.features, features), reason);
  model.dropped.insert(model.dropped.end(), features.begin(), features.end());
  std::sort(model.dropped.begin(), model.dropped.end());
  if (std::ssize(model.dropped) == model.feature_count()) {
    throw FitError(say("{}, and no other is left; give rows that differ in some feature", message));
  }
  model.warn(say("{}, and is dropped", message));
}

Diagnostic quoted_names(Diagnostic (*named)(std::string_view), std::span<const std::string> names,
                        std::span<const Index> indices) {
  constexpr std::size_t most = 20;
  Diagnostic text;
  for (const Index index : indices.first(std::min(indices.size(), most))) {
    text.add(say("{}'{}'", text.empty() ? "" : ", ", named(names[index])));
  }
  if (indices.size() > most) text.add(say(" and {} more", indices.size() - most));
  return text;
}

}  // namespace batchbayes::detail
