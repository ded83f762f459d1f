#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <batchbayes/options.hpp>

namespace batchbayes {
namespace {

void check_share(std::string_view option, double value) {
  if (!(value >= 0 && value <= 1)) {
    throw UsageError(fmt::format("{} is {}; give a value from 0 to 1", option, value));
  }
}

void check_non_negative(std::string_view option, double value) {
  if (!(value >= 0 && std::isfinite(value))) {
    throw UsageError(fmt::format("{} is {}; give a finite value of 0 or more", option, value));
  }
}

void check_priors(const FitOptions& options) {
  check_non_negative("--prior-smoothing", options.prior_smoothing);
  for (const double prior : options.priors) check_non_negative("one of --priors", prior);
  const bool given = !options.priors.empty();
  const double sum = std::accumulate(options.priors.begin(), options.priors.end(), 0.0);
  if (given && !(sum > 0 && std::isfinite(sum))) {
    throw UsageError(fmt::format("--priors add up to {}; give shares such as 0.7,0.3", sum));
  }
  if (given && options.uniform_priors) {
    throw UsageError("priors are both given and uniform; choose one");
  }
  if ((given || options.uniform_priors) && options.prior_smoothing > 0) {
    throw UsageError(
        "--prior-smoothing applies to class counts, not to --priors; drop one of them");
  }
}

void check_shrinkage(const FitOptions& options) {
  check_share("--shrinkage", options.shrinkage);
  check_non_negative("--rank", static_cast<double>(options.rank));
  check_non_negative("--centroid-shrinkage", options.centroid_shrinkage.value_or(0));
  if (options.shrinkage_rule != ShrinkageRule::fixed && options.shrinkage > 0)
    throw UsageError("the shrinkage is both given and left to a rule; choose one");
  if (options.shrinkage_rule == ShrinkageRule::by_class && options.pooling > 0)
    throw UsageError(
        "--shrinkage auto works on each class alone; with --pooling, use ledoit-wolf or oas");
  if (options.centroid_shrinkage &&
      (options.model != ModelKind::gaussian_nb || options.pooling != 1))
    throw UsageError(
        "--centroid-shrinkage is for diagonal LDA; use --model gaussian-nb --pooling 1");
}

/// An option that the model has no use for is refused, never ignored.
void check_relevance(const FitOptions& options) {
  using enum ModelKind;
  const auto only_for = [&](bool given, std::string_view option,
                            std::initializer_list<ModelKind> models) {
    if (!given || std::find(models.begin(), models.end(), options.model) != models.end()) return;
    std::string names;
    for (const ModelKind model : models)
      names += fmt::format("{}{}", names.empty() ? "" : ", ", to_string(model));
    throw UsageError(
        fmt::format("{} is for {}; leave it out with {}", option, names, to_string(options.model)));
  };
  const FitOptions usual;
  const auto gaussian = {qda, lda, gaussian_nb, naive_bayes};
  only_for(options.divisor != usual.divisor, "--divisor", gaussian);
  only_for(options.pooling != 0, "--pooling", gaussian);
  only_for(options.shrinkage != 0, "--shrinkage", gaussian);
  only_for(options.shrinkage_rule != usual.shrinkage_rule,
           fmt::format("--shrinkage {}", to_string(options.shrinkage_rule)), {qda, lda});
  only_for(options.rank != 0, "--rank", {qda, lda});
  only_for(options.unit_length, "--unit-length", {qda, lda, gaussian_nb});
  only_for(options.ridge != 0, "--ridge", gaussian);
  only_for(options.var_smoothing.has_value(), "--var-smoothing", {gaussian_nb, naive_bayes});
  only_for(options.components != 0, "--components", {lda});
  only_for(options.alpha != usual.alpha, "--alpha",
           {bernoulli_nb, categorical_nb, multinomial_nb, naive_bayes});
  only_for(options.binarize != 0, "--binarize", {bernoulli_nb, naive_bayes});
  only_for(options.l2 != 0, "--l2", {logistic});
  only_for(options.balanced_classes || !options.class_weights.empty(), "--class-weights",
           {logistic});
  only_for(options.tolerance != usual.tolerance, "--tolerance", {logistic});
  only_for(options.max_iterations != usual.max_iterations, "--max-iterations", {logistic});
  if (options.model == logistic &&
      (options.uniform_priors || !options.priors.empty() || options.prior_smoothing > 0)) {
    throw UsageError("logistic regression has no priors; use --class-weights");
  }
}

}  // namespace

void FitOptions::validate() const {
  check_priors(*this);
  check_share("--pooling", pooling);
  check_shrinkage(*this);
  check_share("--ridge", ridge);
  check_non_negative("--var-smoothing", var_smoothing.value_or(0));
  check_non_negative("--components", static_cast<double>(components));
  check_non_negative("--alpha", alpha);
  check_non_negative("--l2", l2);
  for (const double weight : class_weights) check_non_negative("one of --class-weights", weight);
  check_share("--tolerance", tolerance);
  check_non_negative("--max-iterations", max_iterations);
  if (!std::isfinite(binarize))
    throw UsageError("--binarize is not finite; give a threshold such as 0.5");
  if (balanced_classes && !class_weights.empty()) {
    throw UsageError("class weights are both given and balanced; choose one");
  }
  check_relevance(*this);
}

Schema Schema::numbered(Index feature_count) {
  Schema schema{.features = {}, .unnamed_columns = feature_count};
  for (Index j = 1; j <= feature_count; ++j) schema.features.push_back(fmt::format("x{}", j));
  return schema;
}

}  // namespace batchbayes
