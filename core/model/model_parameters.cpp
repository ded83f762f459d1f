#include <fmt/core.h>

#include <algorithm>

#include <batchbayes/model_parameters.hpp>
#include <batchbayes/model_traits.hpp>

#include "core/base/finite.hpp"
#include "core/base/say.hpp"
#include "core/model/model_data.hpp"
#include "core/rows/checks.hpp"
#include "core/rows/labels.hpp"

namespace batchbayes {
namespace {

using detail::ModelData;

enum class Sign { any, non_negative, positive };

std::vector<double> checked(std::vector<double> values, std::string_view name, Index size,
                            Sign sign) {
  if (std::ssize(values) != size)
    throw UsageError(fmt::format("the model needs {} {}, and has {}", size, name, values.size()));
  const auto is_allowed = [sign](double value) {
    return sign == Sign::any || value > 0 || (value == 0 && sign == Sign::non_negative);
  };
  if (!detail::all_finite(values) || !std::all_of(values.begin(), values.end(), is_allowed)) {
    throw UsageError(fmt::format("the model's {} have to be finite{}; fit it again", name,
                                 sign == Sign::any        ? ""
                                 : sign == Sign::positive ? " and positive"
                                                          : " and not negative"));
  }
  return values;
}

void set_gaussians(ModelParameters& given, ModelData& model) {
  const Index features = model.feature_count();
  model.means = checked(std::move(given.means), "means", model.class_count() * features, Sign::any);
  if (traits_of(model.options.model).has_diagonals()) {
    model.variances =
        checked(std::move(given.covariances), "variances", std::ssize(model.means), Sign::positive);
    return;
  }
  const Index count = model.is_linear() ? 1 : model.class_count();
  const std::vector<double> matrices =
      checked(std::move(given.covariances), "covariances", count * features * features, Sign::any);
  for (Index index = 0; index < count; ++index) {
    detail::PackedMatrix& packed = model.whitening.emplace_back();
    for (Index i = 0; i < features; ++i) {
      const double* row = &matrices[(index * features + i) * features];
      packed.insert(packed.end(), row, row + i + 1);
      model.variances.push_back(row[i]);
    }
    if (const auto feature = detail::invert_factor(packed, features))
      throw FitError(say("a covariance is singular at feature '{}'; fit with shrinkage",
                         a_feature(model.schema.features[*feature])));
  }
}

void set_probabilities(ModelParameters& given, ModelData& model, Family family) {
  model.schema.families.assign(model.feature_count(), family);
  if (family == Family::categorical) {
    if (given.categories.size() != model.schema.features.size())
      throw UsageError("the model needs a list of categories for each feature");
    model.categories = std::move(given.categories);
    model.category_probabilities =
        checked(std::move(given.probabilities), "probabilities",
                model.class_count() * model.category_starts().back(), Sign::non_negative);
    return;
  }
  const Index size = model.class_count() * model.feature_count();
  model.probabilities =
      checked(std::move(given.probabilities), "probabilities", size,
              traits_of(model.options.model).of_complements ? Sign::positive : Sign::non_negative);
  if (family == Family::multinomial) {
    model.row_totals =
        checked(std::move(given.row_totals), "row totals", model.class_count(), Sign::non_negative);
    return;
  }
  std::vector<double> complements(size, 1);
  detail::add_scaled(complements, model.probabilities, -1);
  model.complements =
      checked(std::move(complements), "probabilities of 0", size, Sign::non_negative);
}

void set_linear_scores(ModelParameters& given, ModelData& model) {
  const Index size = model.class_count() * model.feature_count();
  model.coefficients = checked(std::move(given.coefficients), "coefficients", size, Sign::any);
  model.intercept =
      checked(std::move(given.intercept), "intercepts", model.class_count(), Sign::any);
  // The features' spread is unknown. It only decides which rows float32 is trusted with.
  model.centre.assign(model.feature_count(), 0);
  model.variances.assign(model.feature_count(), 1);
  model.means.assign(size, 0);
}

}  // namespace

std::vector<Index> class_order(const std::vector<std::string>& names) {
  return detail::class_order(names);
}

Model make_model(ModelParameters parameters) {
  parameters.options.validate();
  detail::check_schema(parameters.schema);
  const std::vector<Index> order = detail::class_order(parameters.classes);
  if (order.empty() || !std::is_sorted(order.begin(), order.end()) ||
      detail::Dictionary(parameters.classes).size() != std::ssize(order))
    throw UsageError("the model needs distinct classes in class order; sort them with class_order");
  if (parameters.options.shrinkage_rule != ShrinkageRule::fixed)
    throw UsageError("a model made from parameters has no shrinkage rule; leave it fixed");

  ModelData model;
  model.options = std::move(parameters.options);
  model.schema = std::move(parameters.schema);
  model.schema.families.clear();
  model.classes = std::move(parameters.classes);
  model.class_weights = checked(std::move(parameters.class_weights), "class weights",
                                model.class_count(), Sign::positive);
  model.priors =
      checked(std::move(parameters.priors), "priors", model.class_count(), Sign::non_negative);
  const double sum = detail::sum_of(model.priors);
  if (sum == 0) throw UsageError("the model's priors are all 0; give one a positive prior");
  for (double& prior : model.priors) prior /= sum;
  const ModelTraits& traits = traits_of(model.options.model);
  if (traits.mixes_families())
    throw UsageError("naive-bayes cannot be made from parameters; fit it");
  if (traits.has_gaussians()) set_gaussians(parameters, model);
  if (traits.family) set_probabilities(parameters, model, *traits.family);
  if (!traits.generative) set_linear_scores(parameters, model);
  return Model(std::move(model));
}

Model with_preparation(const Model& model, Preparation preparation) {
  if (model.preparation() || !model.categories().empty())
    throw UsageError(
        "the model takes categories or prepares its columns itself, so it takes no further "
        "preparation");
  if (std::ssize(preparation.features) != model.feature_count())
    throw UsageError(fmt::format("the preparation gives {} features, and the model has {}",
                                 preparation.features.size(), model.feature_count()));
  ModelData data = model.data();
  data.schema = prepared_schema(std::move(preparation));
  data.schema.families = model.schema().families;
  data.profile = {};
  const Calibration* calibration = model.calibration();
  return Model(std::move(data))
      .with_calibration(calibration != nullptr ? std::optional(*calibration) : std::nullopt);
}

CovarianceFactors covariance_factors(const Model& model, Index class_index) {
  const ModelData& data = model.data();
  if (data.whitening.empty())
    throw UsageError(
        fmt::format("{} has no covariance matrix; fit qda or lda", to_string(model.kind())));
  const Index index = data.covariance_of(class_index);
  if (model.low_rank(class_index))
    return {{}, data.low_rank[index].noise, data.low_rank[index].loadings};
  return {detail::unpacked_lower(data.whitening[index], model.feature_count()), {}, {}};
}

}  // namespace batchbayes
