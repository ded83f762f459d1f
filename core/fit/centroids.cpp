// Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu, 2002).
#include <algorithm>

#include "core/base/say.hpp"
#include "core/fit/estimation.hpp"

namespace batchbayes::detail {
namespace {

double median_of_positive(std::vector<double> values) {
  std::erase(values, 0.0);
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

void shrink_centroids(const StatisticsData& statistics, ModelData& model) {
  const Moments& moments = statistics.moments;
  const std::vector<double>& weights = model.class_weights;
  const std::vector<double> spreads = deviations(
      model.variances_of(std::max_element(weights.begin(), weights.end()) - weights.begin()));
  // It keeps features that hardly vary from looking significant.
  const double cushion = median_of_positive(spreads);
  const double threshold = model.options.centroid_shrinkage.value_or(0);
  const std::vector<Moment> by_feature = overall_moments(moments);
  for (Index j = 0; j < moments.features; ++j) {
    if (spreads[j] == 0) continue;
    const Moment& overall = by_feature[j];
    const double scale = spreads[j] + cushion;
    for (Index k = 0, at = j; k < model.class_count(); ++k, at += moments.features) {
      if (weights[k] == 0) continue;
      model.variances[at] = scale * scale;
      const double present = moments.classes[k].present[j];
      if (present == 0) continue;
      const double standard_error =
          scale * std::sqrt(std::max(0.0, 1 / present - 1 / overall.weight));
      const double shift = model.means[at] - overall.mean;
      model.means[at] =
          overall.mean +
          std::copysign(std::max(0.0, std::abs(shift) - threshold * standard_error), shift);
    }
  }
  if (model.class_count() > 1 && Model(model).selected_features().empty())
    model.warn(say("no feature is left, so the priors alone decide; lower [[centroid_shrinkage]]"));
}

}  // namespace batchbayes::detail
