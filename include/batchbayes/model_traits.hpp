// What each kind of model is made of. The library goes by these traits, not by the kind: they
// settle a model's statistics, its estimator, its score form and the options that apply to it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <batchbayes/options.hpp>

namespace batchbayes {

struct ModelTraits {
  /// What is estimated of the Gaussian features, beside their means.
  enum class Covariance { none, diagonal, pooled, per_class };
  using Test = bool (ModelTraits::*)() const;

  ModelKind kind;
  std::string_view name;
  Covariance covariance;
  /// For models that count outcomes: that of all features, or `automatic` if each has its own.
  std::optional<Family> family = {};
  /// Whether it models the features, and so has statistics.
  bool generative = true;
  /// Whether a class is described by the rows of all others, which gives scores but no density.
  bool of_complements = false;

  [[nodiscard]] bool has_gaussians() const { return covariance != Covariance::none; }
  [[nodiscard]] bool has_only_gaussians() const { return has_gaussians() && !family; }
  [[nodiscard]] bool has_diagonals() const { return covariance == Covariance::diagonal; }
  [[nodiscard]] bool has_pooled_matrix() const { return covariance == Covariance::pooled; }
  [[nodiscard]] bool has_class_matrices() const { return covariance == Covariance::per_class; }
  [[nodiscard]] bool has_matrices() const { return has_pooled_matrix() || has_class_matrices(); }
  [[nodiscard]] bool has_counts() const { return family.has_value(); }
  [[nodiscard]] bool mixes_families() const { return family == Family::automatic; }
  [[nodiscard]] bool binarizes() const { return family == Family::bernoulli || mixes_families(); }
  [[nodiscard]] bool has_statistics() const { return generative; }
  [[nodiscard]] bool has_density() const { return generative && !of_complements; }
  [[nodiscard]] bool weighs_complements() const { return of_complements; }
  [[nodiscard]] bool is_discriminative() const { return !generative; }
  [[nodiscard]] bool is_linear() const { return has_pooled_matrix() || !generative; }
  [[nodiscard]] bool skips_missing() const { return generative && !has_matrices(); }
  [[nodiscard]] bool prepares_columns() const { return !skips_missing(); }
};

const ModelTraits& traits_of(ModelKind kind);
std::span<const ModelTraits> all_models();
/// The names of the models that pass the test, or of all, as in "qda, lda".
std::string model_names(ModelTraits::Test test = nullptr);

}  // namespace batchbayes
