#include "core/model/forms.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <batchbayes/model_traits.hpp>

#include "core/algebra/dense.hpp"
#include "core/model/covariance.hpp"
#include "core/model/model_data.hpp"

namespace batchbayes::detail {
namespace {

/// -log of the density of a one-dimensional normal at its mean; 0 for a dropped feature.
double log_normaliser(double inverse_deviation) {
  if (inverse_deviation == 0) return 0;
  return std::log(2 * std::numbers::pi) / 2 - std::log(inverse_deviation);
}

/// By Woodbury's identity.
Spectrum spectrum_of(const LowRank& covariance) {
  Spectrum spectrum{inverse_deviations(covariance.noise), covariance.loadings,
                    covariance.eigenvalues()};
  for (double& weight : spectrum.weights) weight = -1 / (1 + weight);
  return spectrum;
}

double class_log_normaliser(const ScoreForm& form, Index k) {
  const Index covariance = form.model->data().covariance_of(k);
  double sum = 0;
  if (form.kind != FormKind::diagonal && form.is_spectral(covariance)) {
    for (const double scale : form.spectra[covariance].scales) sum += log_normaliser(scale);
    for (const double weight : form.spectra[covariance].weights) sum -= std::log(-weight) / 2;
    return sum;
  }
  for (Index j = 0; j < form.features; ++j) {
    sum += form.kind == FormKind::diagonal
               ? form.missing_terms[k * form.features + j]
               : log_normaliser(form.whitening[covariance][packed_index(j, j)]);
  }
  return sum;
}

void set_logistic_terms(ScoreForm& form, DataType arithmetic) {
  const ModelData& model = form.model->data();
  const auto coefficients = as_matrix(model.coefficients, form.features);
  form.centre = model.centre;
  round_to(arithmetic, form.centre);
  const auto centre = as_vector(form.centre);
  const Eigen::VectorXd intercept =
      as_vector(model.intercept) + coefficients * (centre - as_vector(model.centre));
  form.coefficients = to_vector(-2 * coefficients);
  for (Index k = 0; k < form.classes; ++k) form.bias[k] -= 2 * intercept[k];
  form.offsets.assign(form.classes, 0);
}

void set_linear_terms(ScoreForm& form, DataType arithmetic) {
  const ModelData& model = form.model->data();
  const auto means = as_matrix(form.means, form.features);
  const auto weights = as_vector(model.class_weights);
  form.centre = to_vector((weights / weights.sum()).transpose() * means);
  round_to(arithmetic, form.centre);
  RowMatrix shifts = means.rowwise() - as_vector(form.centre).transpose();
  for (Index k = 0; k < form.classes; ++k) {
    if (weights[k] == 0) shifts.row(k).setZero();
  }
  const Covariance covariance(model, 0);
  const std::vector<double> whitened = covariance.whiten(to_vector(shifts));
  form.coefficients = covariance.pull_back(whitened);
  multiply(form.coefficients, -2);
  for (Index k = 0; k < form.classes; ++k)
    form.bias[k] += as_matrix(whitened, form.features).row(k).squaredNorm();
}

FormKind form_kind_for(const ModelData& model) {
  if (model.is_linear()) return FormKind::linear;
  if (model.variances.empty()) return FormKind::none;
  return model.whitening.empty() ? FormKind::diagonal : FormKind::quadratic;
}

}  // namespace

void set_offsets(ScoreForm& form, std::span<const double> priors,
                 const std::vector<double>& log_constants) {
  // Subtracting one class's constant first keeps log priors exact where all share it.
  const double base =
      log_constants[std::max_element(priors.begin(), priors.end()) - priors.begin()];
  for (Index k = 0; k < form.classes; ++k)
    form.offsets.push_back(std::log(priors[k]) + (log_constants[k] - base));
  const double highest = *std::max_element(form.offsets.begin(), form.offsets.end());
  for (double& offset : form.offsets) offset -= highest;
  form.common_offset = highest + base;
}

ScoreForm make_score_form(const Model& model, DataType arithmetic) {
  const ModelData& data = model.data();
  ScoreForm form{.model = model,
                 .kind = form_kind_for(data),
                 .features = model.feature_count(),
                 .classes = model.class_count(),
                 .means = data.means,
                 .whitening = {data.whitening.begin(), data.whitening.end()},
                 .unit_length = data.options.unit_length};
  for (const LowRank& covariance : data.low_rank)
    form.spectra.push_back(covariance.noise.empty() ? Spectrum() : spectrum_of(covariance));
  for (const double weight : data.class_weights) {
    form.bias.push_back(weight > 0 ? 0 : std::numeric_limits<double>::infinity());
  }
  if (form.kind != FormKind::quadratic) form.scales = inverse_deviations(data.variances);
  if (traits_of(model.kind()).is_discriminative()) {
    set_logistic_terms(form, arithmetic);
    return form;
  }
  if (form.kind == FormKind::linear) set_linear_terms(form, arithmetic);
  if (form.kind == FormKind::diagonal) {
    for (const double scale : form.scales)
      form.missing_terms.push_back(data.options.distance_only ? 0 : log_normaliser(scale));
  }

  std::vector<double> log_constants(form.classes);
  for (Index k = 0; k < form.classes && form.kind != FormKind::none; ++k)
    log_constants[k] = -class_log_normaliser(form, k);
  if (data.options.distance_only)
    std::ranges::fill(log_constants,
                      dot(log_constants, data.class_weights) / sum_of(data.class_weights));
  add_discrete_terms(form, data, log_constants);
  set_offsets(form, data.priors, log_constants);
  return form;
}

std::optional<ScoreForm> make_sparse_form(const Model& model) {
  ScoreForm form = make_score_form(model, DataType::float64);
  if (traits_of(model.kind()).is_discriminative()) {
    // Sparse rows are never centred, so the centre goes into the bias.
    const Eigen::VectorXd at_centre =
        as_matrix(form.coefficients, form.features) * as_vector(form.centre);
    for (Index k = 0; k < form.classes; ++k) form.bias[k] -= at_centre[k];
    form.term_tables.push_back({Transform::value, model.data().coefficients});
    form.kind = FormKind::none;
    form.coefficients = {};
  }
  const bool zeros_add_nothing = std::all_of(
      form.term_tables.begin(), form.term_tables.end(), [&](const TermTable& term_table) {
        return transformed(term_table.transform, 0, form.threshold) == 0;
      });
  if (form.kind != FormKind::none || !form.categorical_columns.empty() || !zeros_add_nothing)
    return std::nullopt;
  return form;
}

ScoreForm make_affine_form(std::vector<double> matrix, std::vector<double> centre,
                           bool unit_length) {
  const Index features = std::ssize(centre);
  const Index outputs = std::ssize(matrix) / features;
  return {.features = features,
          .classes = outputs,
          .offsets = std::vector<double>(outputs),
          .bias = std::vector<double>(outputs),
          .scales = std::vector<double>(features),
          .centre = std::move(centre),
          .coefficients = std::move(matrix),
          .unit_length = unit_length};
}

}  // namespace batchbayes::detail
