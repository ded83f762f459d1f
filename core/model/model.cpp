#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include <batchbayes/model.hpp>
#include <batchbayes/model_traits.hpp>
#include <batchbayes/statistics.hpp>

#include "core/algebra/dense.hpp"
#include "core/backend/score_form.hpp"
#include "core/model/covariance.hpp"
#include "core/model/forms.hpp"
#include "core/model/model_data.hpp"

namespace batchbayes {

using detail::RowMatrix;

Model::Model(detail::ModelData data)
    : data_(std::make_shared<const detail::ModelData>(std::move(data))) {}

ModelKind Model::kind() const { return data_->options.model; }
const FitOptions& Model::options() const { return data_->options; }
const Schema& Model::schema() const { return data_->schema.columns(); }
Index Model::column_count() const { return std::ssize(schema().features); }
const std::vector<std::string>& Model::features() const { return data_->schema.features; }
const std::vector<std::string>& Model::classes() const { return data_->classes; }
Index Model::feature_count() const { return data_->feature_count(); }
Index Model::class_count() const { return data_->class_count(); }
std::span<const double> Model::priors() const { return data_->priors; }
std::span<const double> Model::class_weights() const { return data_->class_weights; }
std::span<const double> Model::means() const { return data_->means; }
bool Model::is_linear() const { return data_->is_linear(); }
const std::optional<Convergence>& Model::convergence() const { return data_->convergence; }
const std::vector<std::vector<std::string>>& Model::categories() const { return data_->categories; }

const std::shared_ptr<const Preparation>& Model::preparation() const {
  return data_->schema.preparation;
}

const TrainingProfile& Model::training_profile() const {
  return preparation() ? preparation()->profile : data_->profile;
}

Model Model::with_note(std::string note) const {
  Model noted = *this;
  noted.note_ = std::move(note);
  return noted;
}

Model Model::with_statistics(std::shared_ptr<const Statistics> statistics) const {
  if (statistics &&
      (statistics->classes() != classes() || statistics->schema().features != schema().features))
    throw UsageError("the statistics have other classes or columns than the model; give its own");
  Model extended = *this;
  extended.statistics_ = std::move(statistics);
  return extended;
}

bool Model::has_gaussian_features() const {
  return traits_of(kind()).generative && !data_->variances.empty();
}

std::vector<double> Model::probabilities(Index feature) const {
  if (feature < 0 || feature >= feature_count()) {
    throw UsageError(fmt::format("there is no feature {}; indices run from 0 to {}", feature,
                                 feature_count() - 1));
  }
  const Family family = data_->family(feature);
  std::vector<double> values;
  if (family == Family::categorical) {
    const std::vector<Index> starts = data_->category_starts();
    for (Index k = 0; k < class_count(); ++k) {
      const auto of_class = data_->category_probabilities.begin() + k * starts.back();
      values.insert(values.end(), of_class + starts[feature], of_class + starts[feature + 1]);
    }
  }
  for (Index k = 0;
       k < class_count() && (family == Family::bernoulli || family == Family::multinomial); ++k) {
    if (family == Family::bernoulli)
      values.push_back(data_->complements[k * feature_count() + feature]);
    values.push_back(data_->probabilities[k * feature_count() + feature]);
  }
  return values;
}

const std::vector<Index>& Model::dropped_features() const { return data_->dropped; }
const std::vector<std::string>& Model::warnings() const { return data_->warnings; }

std::span<const double> Model::variances(Index class_index) const {
  if (!has_gaussian_features()) {
    throw UsageError(fmt::format("this {} model has no Gaussian features, and so no variances",
                                 to_string(kind())));
  }
  if (class_index < 0 || class_index >= class_count()) {
    throw UsageError(fmt::format("there is no class {}; indices run from 0 to {}", class_index,
                                 class_count() - 1));
  }
  return data_->variances_of(class_index);
}

std::vector<double> Model::covariance(Index class_index) const {
  const auto diagonal = detail::as_vector(variances(class_index));
  if (data_->whitening.empty()) return detail::to_vector(diagonal.asDiagonal());

  detail::Scatter scatter(feature_count());
  std::vector<double> noise(feature_count());
  detail::Covariance(*data_, data_->covariance_of(class_index)).add_to(scatter, noise, 1);
  return detail::to_vector(
      detail::unpack_symmetric(detail::packed_sum(std::move(scatter), noise), feature_count()));
}

std::optional<Index> Model::low_rank(Index class_index) const {
  std::ignore = variances(class_index);
  const Index covariance = data_->covariance_of(class_index);
  if (!data_->is_low_rank(covariance)) return std::nullopt;
  return data_->low_rank[covariance].axes().count;
}

std::span<const double> Model::chosen_shrinkage() const { return data_->chosen_shrinkage; }

std::vector<Index> Model::selected_features() const {
  std::vector<Index> selected;
  for (Index j = 0; j < feature_count(); ++j) {
    if (std::binary_search(dropped_features().begin(), dropped_features().end(), j)) continue;
    std::optional<double> first;
    bool differs = !options().centroid_shrinkage;
    for (Index k = 0; k < class_count() && !differs; ++k) {
      if (class_weights()[k] == 0) continue;
      const double mean = means()[k * feature_count() + j];
      differs = first.value_or(mean) != mean;
      first = mean;
    }
    if (differs) selected.push_back(j);
  }
  return selected;
}

LinearCoefficients Model::linear_coefficients() const {
  if (!is_linear()) {
    throw UsageError(fmt::format("{} is not linear, so it has no coefficients; fit lda or logistic",
                                 to_string(kind())));
  }
  const detail::ScoreForm form = detail::make_score_form(*this, DataType::float64);
  const RowMatrix slopes = detail::as_matrix(form.coefficients, form.features) / -2;
  Eigen::VectorXd intercept =
      -detail::as_vector(form.bias) / 2 - slopes * detail::as_vector(form.centre);
  for (Index k = 0; k < class_count() && traits_of(kind()).generative; ++k)
    intercept[k] += std::log(priors()[k]);

  // Adding 0 makes -0 plain.
  LinearCoefficients linear{detail::to_vector(slopes.array() + 0.0),
                            detail::to_vector(intercept.array() + 0.0)};
  if (class_count() == 2) {
    linear = {detail::to_vector(slopes.row(1) - slopes.row(0)), {intercept[1] - intercept[0]}};
  }
  if (!data_->standard_errors.empty()) {
    const RowMatrix errors = detail::as_matrix(data_->standard_errors, form.features + 1)
                                 .bottomRows(std::ssize(linear.intercept));
    linear.intercept_errors = detail::to_vector(errors.col(0));
    linear.coefficient_errors = detail::to_vector(errors.rightCols(form.features));
  }
  return linear;
}

}  // namespace batchbayes
