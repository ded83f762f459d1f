#include <fmt/core.h>

#include "core/covariance.hpp"

namespace batchbayes {
namespace {

using detail::ModelData;
using detail::Scatter;

/// Of the class means about the overall one, which it sets.
Scatter scatter_between(const ModelData& model, std::span<const double> shares,
                        std::vector<double>& centre) {
  const Index features = model.feature_count();
  centre = detail::times({shares, model.class_count()}, {model.means, features});
  std::vector<double> rows = model.means;
  for (Index k = 0; k < model.class_count(); ++k) {
    const auto row = std::span(rows).subspan(k * features, features);
    detail::add_scaled(row, centre, -1);
    detail::multiply(row, std::sqrt(shares[k]));
    for (const Index j : model.dropped) row[j] = 0;
  }
  return Scatter::of_rows(std::move(rows), features);
}

void set_covariance(ModelData& background, Scatter scatter, std::vector<double> diagonal) {
  if (!scatter.is_packed()) {
    background.whitening.emplace_back();
    background.low_rank.push_back(detail::make_low_rank(std::move(scatter), std::move(diagonal)));
    return;
  }
  for (const Index j : background.dropped) diagonal[j] = 1;
  auto& whitening =
      background.whitening.emplace_back(detail::packed_sum(std::move(scatter), diagonal));
  if (detail::invert_factor(whitening, background.feature_count()))
    throw FitError(
        "the classes lie too far apart for one Gaussian to cover them all; use --mahalanobis");
  for (const Index j : background.dropped) whitening[detail::packed_index(j, j)] = 0;
}

}  // namespace

Model background_model(const Model& fitted) {
  const ModelData& model = fitted.data();
  const bool diagonal_only = fitted.kind() == ModelKind::gaussian_nb;
  if (model.whitening.empty() && !diagonal_only) {
    throw UsageError(
        fmt::format("{} has no --relative-mahalanobis; fit lda, qda or gaussian-nb for that",
                    to_string(fitted.kind())));
  }
  const double weight = detail::sum_of(model.class_weights);
  std::vector<double> shares = model.class_weights;
  detail::multiply(shares, 1 / weight);
  ModelData background;
  background.schema = model.schema;
  background.classes.emplace_back("all");
  background.priors.push_back(1);
  background.class_weights.push_back(weight);
  background.dropped = model.dropped;
  background.options.model = diagonal_only ? ModelKind::gaussian_nb : ModelKind::qda;
  background.options.unit_length = model.options.unit_length;
  Scatter scatter = scatter_between(model, shares, background.means);
  background.variances = scatter.diagonal();
  for (Index k = 0; k < model.class_count(); ++k)
    detail::add_scaled(background.variances, model.variances_of(k), shares[k]);
  if (diagonal_only) return Model(std::move(background));

  std::vector<double> diagonal(model.feature_count());
  for (Index index = 0; index < std::ssize(model.whitening); ++index)
    detail::Covariance(model, index)
        .add_to(scatter, diagonal, model.is_linear() ? 1 : shares[index]);
  set_covariance(background, std::move(scatter), std::move(diagonal));
  return Model(std::move(background));
}

}  // namespace batchbayes
