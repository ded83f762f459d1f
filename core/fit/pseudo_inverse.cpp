// LDA by a pseudo-inverse ignores the directions in which no class varies. Here those get a small
// variance instead, and the class means are made equal along them. That gives the same scores, and
// the model remains a Gaussian with a density.
#include <algorithm>

#include "core/base/say.hpp"
#include "core/fit/estimation.hpp"

namespace batchbayes::detail {
namespace {

/// Leaves each mean only that part of its offset from the centre which lies along the unit axes.
void confine_to(Rows axes, std::span<const double> variances, std::span<const Moment> overall,
                ModelData& model) {
  const Index features = model.feature_count();
  std::vector<double> offsets = model.means;
  for (Index at = 0; at < std::ssize(offsets); ++at) offsets[at] -= overall[at % features].mean;
  scale_columns(offsets, inverse_deviations(variances));
  offsets = times({times_transposed({offsets, features}, axes), axes.count}, axes);
  scale_columns(offsets, deviations(variances));
  for (Index at = 0; at < std::ssize(offsets); ++at) {
    if (variances[at % features] > 0) model.means[at] = overall[at % features].mean + offsets[at];
  }
}

}  // namespace

void estimate_pseudo_inverse(Scatter covariance, DataType input_type,
                             std::span<const Moment> overall, ModelData& model) {
  const Index features = model.feature_count();
  std::vector<double> variances = covariance.diagonal();
  std::vector<Index> telling;
  for (Index j = 0; j < features; ++j) {
    const bool is_dropped = std::ranges::binary_search(model.dropped, j);
    if (!is_dropped && !is_constant({1, overall[j].mean, variances[j]}, input_type)) continue;
    variances[j] = 0;
    if (!is_dropped) telling.push_back(j);
  }
  drop_features(model, telling, "is constant within every class");
  covariance.rescale(inverse_deviations(variances));
  Eigensystem spectrum = covariance.spectrum();

  const double least =
      std::max(std::pow(model.options.pseudo_inverse.value_or(0), 2), 1e-13 * spectrum.values[0]);
  const Index rank =
      std::ranges::count_if(spectrum.values, [&](double value) { return value > least; });
  if (rank == 0)
    throw FitError(say("no direction has a deviation above [[pseudo_inverse]]; lower it"));
  spectrum.values.resize(rank);
  spectrum.vectors.resize(rank * features);
  for (Index i = 0; i < rank && !covariance.is_packed(); ++i)
    multiply(std::span(spectrum.vectors).subspan(i * features, features),
             1 / std::sqrt(spectrum.values[i]));
  if (const Index kept = features - std::ssize(model.dropped); rank < kept) {
    confine_to({spectrum.vectors, features}, variances, overall, model);
    model.warn(
        say("the classes vary in only {} of {} dimensions, and all others are ignored; "
            "[[shrinkage=0.1]] uses them, and mostly classifies better",
            rank, kept));
  }
  const double floor = spectrum.values.back();
  for (double& value : spectrum.values) value -= floor;
  model.whitening.emplace_back();
  model.low_rank.push_back(truncated_low_rank(spectrum, true, std::move(variances), floor, rank));
  model.variances = model.low_rank[0].variances();
}

}  // namespace batchbayes::detail
