// The table of model kinds.
#include <fmt/core.h>

#include <array>

#include <batchbayes/model_traits.hpp>

namespace batchbayes {
namespace {

using enum ModelTraits::Covariance;

// In the order of `ModelKind`.
constexpr auto models = std::to_array<ModelTraits>({
    {ModelKind::qda, "qda", per_class},
    {ModelKind::lda, "lda", pooled},
    {ModelKind::gaussian_nb, "gaussian-nb", diagonal},
    {ModelKind::bernoulli_nb, "bernoulli-nb", none, Family::bernoulli},
    {ModelKind::categorical_nb, "categorical-nb", none, Family::categorical},
    {ModelKind::multinomial_nb, "multinomial-nb", none, Family::multinomial},
    {ModelKind::naive_bayes, "naive-bayes", diagonal, Family::automatic},
    {.kind = ModelKind::logistic, .name = "logistic", .covariance = none, .generative = false},
    {.kind = ModelKind::complement_nb,
     .name = "complement-nb",
     .covariance = none,
     .family = Family::multinomial,
     .of_complements = true},
});

}  // namespace

const ModelTraits& traits_of(ModelKind kind) { return models.at(static_cast<std::size_t>(kind)); }
std::span<const ModelTraits> all_models() { return models; }
std::string_view to_string(ModelKind kind) { return traits_of(kind).name; }

std::string model_names(ModelTraits::Test test) {
  std::string names;
  for (const ModelTraits& model : models) {
    if (test == nullptr || (model.*test)())
      names.append(names.empty() ? "" : ", ").append(model.name);
  }
  return names;
}

ModelKind parse_model_kind(std::string_view name) {
  for (const ModelTraits& model : models) {
    if (model.name == name) return model.kind;
  }
  throw UsageError(fmt::format("'{}' is not a model; choose from {}", name, model_names()));
}

}  // namespace batchbayes
