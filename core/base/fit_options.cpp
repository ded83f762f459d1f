// The table of `FitOptions`, and the checks that follow from it.
#include <cmath>
#include <numeric>

#include <batchbayes/option_table.hpp>

#include "core/base/say.hpp"

namespace batchbayes {
namespace {

using Range = Option::Range;

/// One number a class, or a word that sets a flag instead.
OptionField numbers_or_word(std::vector<double>& numbers, const char* word, bool& flag) {
  const auto set = [&numbers, word, &flag](std::string_view name, const OptionValue& value) {
    if (value == OptionValue(word)) {
      flag = true;
    } else {
      numbers = option_as<std::vector<double>>(name, value);
    }
  };
  return {OptionField::Type::text, set, [&numbers] { return numbers; }};
}

OptionField share_or_rule(FitOptions& options) {
  const auto set = [&options](std::string_view name, const OptionValue& value) {
    const auto text = option_as<std::string>(name, value);
    for (const auto rule :
         {ShrinkageRule::ledoit_wolf, ShrinkageRule::oas, ShrinkageRule::by_class}) {
      if (text != to_string(rule)) continue;
      options.shrinkage_rule = rule;
      return;
    }
    try {
      options.shrinkage = option_as<double>(name, value);
    } catch (const UsageError&) {
      throw UsageError(
          say("[[shrinkage]] is '{}'; give a number from 0 to 1, ledoit-wolf, oas or auto", text));
    }
  };
  return {OptionField::Type::text, set, [&options] { return options.shrinkage; }};
}

OptionField alpha_or_alphas(FitOptions& options) {
  const auto set = [&options](std::string_view name, const OptionValue& value) {
    const auto alphas = option_as<std::vector<double>>(name, value);
    if (alphas.size() == 1) options.alpha = alphas[0];
    if (alphas.size() != 1) options.feature_alphas = alphas;
  };
  return {OptionField::Type::text, set, [&options] { return options.alpha; }};
}

void check_range(const Option& option, const OptionValue& value) {
  if (option.range == Range::any || std::holds_alternative<std::monostate>(value)) return;
  const char* lead = std::holds_alternative<std::vector<double>>(value) ? "one of " : "";
  for (const double number : option_as<std::vector<double>>(option.name, value)) {
    if (std::isfinite(number) && (option.range == Range::finite || number >= 0) &&
        (option.range != Range::share || number <= 1))
      continue;
    throw UsageError(say("{}[[{}]] is {}; give {}", lead,
                         option.part_of.empty() ? option.name : option.part_of, number,
                         option.range == Range::share    ? "a value from 0 to 1"
                         : option.range == Range::finite ? "a finite value"
                                                         : "a finite value of 0 or more"));
  }
}

/// An option that the model has no use for is refused, never ignored.
void check_relevance(const Option& option, const OptionValue& value, const ModelTraits& model) {
  if (option.applies_to == nullptr || (model.*option.applies_to)()) return;
  const bool is_word = !option.part_of.empty() && std::holds_alternative<std::string>(value);
  throw UsageError(say("[[{}={}]] is for {}; leave it out with {}",
                       option.part_of.empty() ? option.name : option.part_of,
                       is_word ? std::get<std::string>(value) : "", model_names(option.applies_to),
                       model.name));
}

void check_priors(const FitOptions& options) {
  const bool given = !options.priors.empty();
  const double sum = std::accumulate(options.priors.begin(), options.priors.end(), 0.0);
  if (given && !(sum > 0 && std::isfinite(sum)))
    throw UsageError(say("[[priors]] add up to {}; give shares such as 0.7,0.3", sum));
  if (given && options.uniform_priors)
    throw UsageError("priors are both given and uniform; choose one");
  const bool is_set = given || options.uniform_priors;
  if (is_set && options.prior_smoothing > 0)
    throw UsageError(
        say("[[prior_smoothing]] applies to class counts, not to [[priors]]; drop one of them"));
  if ((options.distance_only || traits_of(options.model).of_complements) &&
      options.prior_smoothing > 0)
    throw UsageError(say(
        "this model's priors are equal, so [[prior_smoothing]] has nothing to do; leave it out"));
  if (!traits_of(options.model).generative && (is_set || options.prior_smoothing > 0))
    throw UsageError(say("logistic regression has no priors; use [[class_weights]]"));
}

void check_shrinkage(const FitOptions& options) {
  if (options.shrinkage_rule != ShrinkageRule::fixed && options.shrinkage > 0)
    throw UsageError("the shrinkage is both given and left to a rule; choose one");
  if (options.shrinkage_rule == ShrinkageRule::by_class && options.pooling > 0)
    throw UsageError(say(
        "[[shrinkage=auto]] works on each class alone; with [[pooling]], use ledoit-wolf or oas"));
  if (options.centroid_shrinkage &&
      (options.model != ModelKind::gaussian_nb || options.pooling != 1))
    throw UsageError(
        say("[[centroid_shrinkage]] is for diagonal LDA; use [[model=gaussian-nb]] [[pooling=1]]"));
}

}  // namespace

Options fit_option_table(FitOptions& options) {
  using enum Option::Range;
  using Traits = ModelTraits;
  static const std::string models = model_names() + "; default: that of the .stats files";
  Options table{
      {"model", {&options.model, parse_model_kind}, "NAME", models, any, nullptr, true},
      {"unit_length", &options.unit_length, "", "Scale each row to length 1, now and in scoring",
       any, &Traits::has_only_gaussians, true},
      {"binarize", &options.binarize, "T", "A Bernoulli feature is 1 above this; default: 0",
       finite, &Traits::binarizes, true},
      {"pooling", &options.pooling, "P", "Toward the covariance of all classes", share,
       &Traits::has_gaussians},
      {"shrinkage", share_or_rule(options), "G",
       "Or ledoit-wolf, oas, or auto for scikit-learn's: toward the shrinkage target", share,
       &Traits::has_gaussians},
      {.name = "shrinkage_rule",
       .field = {&options.shrinkage_rule, parse_shrinkage_rule},
       .applies_to = &Traits::has_matrices,
       .part_of = "shrinkage"},
      {.name = "shrinkage_target",
       .field = {&options.shrinkage_target, parse_shrinkage_target},
       .value_name = "NAME",
       .help = "identity or diagonal",
       .needs = Option::Need::shrinkage},
      {"ridge", &options.ridge, "R", "Toward the unit matrix", share, &Traits::has_gaussians},
      {"rank", &options.rank, "R", "Keep R principal axes of each covariance", non_negative,
       &Traits::has_matrices},
      {"components", &options.components, "N", "Use only the first N Fisher components",
       non_negative, &Traits::has_pooled_matrix},
      {"pseudo_inverse", &options.pseudo_inverse, "T",
       "Fit a singular covariance, without its directions of a standardised deviation up to T (try "
       "1e-4)",
       non_negative, &Traits::has_pooled_matrix},
      {"correlation", &options.correlation, "", "Keep only the correlations of each covariance",
       any, &Traits::has_class_matrices},
      {"distance_only", &options.distance_only, "",
       "Decide for the nearest class, without determinants", any, &Traits::has_class_matrices},
      {"centroid_shrinkage", &options.centroid_shrinkage, "DELTA",
       "Nearest shrunken centroids, for gaussian-nb at a pooling of 1", non_negative},
      {"var_smoothing", &options.var_smoothing, "V",
       "Add this share of the largest variance to all", non_negative, &Traits::has_diagonals},
      {"priors", numbers_or_word(options.priors, "uniform", options.uniform_priors), "P,Q",
       "uniform, or one for each class; default: the frequencies", non_negative},
      {.name = "uniform_priors", .field = &options.uniform_priors, .part_of = "priors"},
      {"prior_smoothing", &options.prior_smoothing, "L", "Added to each class's count",
       non_negative},
      {"divisor",
       {&options.divisor, parse_divisor},
       "NAME",
       "mle or unbiased",
       any,
       &Traits::has_gaussians},
      {"alpha", alpha_or_alphas(options), "A",
       "Added to each count of a discrete feature; or one for each feature", non_negative,
       &Traits::has_counts},
      {.name = "feature_alphas",
       .field = &options.feature_alphas,
       .range = non_negative,
       .applies_to = &Traits::has_counts,
       .part_of = "alpha"},
      {.name = "normalise_weights",
       .field = &options.normalise_weights,
       .help = "Have each class's word weights add up to 1",
       .applies_to = &Traits::weighs_complements,
       .alias = "normalize_weights"},
      {"l2", &options.l2, "X", "The penalty, 1 / C; default: 0", non_negative,
       &Traits::is_discriminative},
      {"l1", &options.l1, "X", "The penalty on absolute values, which makes coefficients 0",
       non_negative, &Traits::is_discriminative},
      {"no_intercept", &options.no_intercept, "", "Hold the intercepts at 0", any,
       &Traits::is_discriminative},
      {"intercept_scaling", &options.intercept_scaling, "S",
       "Penalise the intercept as a feature of this value, as LIBLINEAR does", non_negative,
       &Traits::is_discriminative},
      {"class_weights",
       numbers_or_word(options.class_weights, "balanced", options.balanced_classes), "W,V",
       "balanced, or one for each class", non_negative, &Traits::is_discriminative},
      {.name = "balanced_classes",
       .field = &options.balanced_classes,
       .applies_to = &Traits::is_discriminative,
       .part_of = "class_weights"},
      {"tolerance", &options.tolerance, "T", "Of the standardised gradient", share,
       &Traits::is_discriminative},
      {"max_iterations", &options.max_iterations, "N", "Of the optimiser", non_negative,
       &Traits::is_discriminative},
      {.name = "categorical",
       .field = &options.categorical,
       .applies_to = &Traits::prepares_columns,
       .part_of = "categorical"},
      {.name = "min_category_rows",
       .field = &options.min_category_rows,
       .value_name = "N",
       .help = "Take the categories of fewer rows as one",
       .range = non_negative,
       .applies_to = &Traits::prepares_columns,
       .needs = Option::Need::category},
      {"impute",
       {&options.impute, parse_imputation},
       "mean",
       "Fill in missing numbers and mark them; a missing category is a category",
       any,
       &Traits::prepares_columns,
       true},
      {"log1p", &options.log1p, "A,B", "Take log(1 + x) of these columns", any,
       &Traits::prepares_columns, true},
      {.name = "standardise",
       .field = &options.standardise,
       .help = "Give the columns of numbers a deviation of 1, for the penalty or the shrinkage",
       .applies_to = &Traits::prepares_columns,
       .shapes_statistics = true,
       .alias = "standardize"},
      {"calibrate", &options.calibrate, "", "Calibrate the posteriors by cross-validation"},
      {"keep_statistics", &options.keep_statistics, "",
       "Store what a later fit needs to add rows to this model", any, &Traits::has_statistics},
  };
  // In naive-bayes, the data settles which families there are.
  for (Option& option : table) {
    if (option.applies_to == &Traits::binarizes) option.needs = Option::Need::bernoulli_feature;
    if (option.applies_to == &Traits::has_counts) option.needs = Option::Need::discrete_feature;
    if (option.applies_to == &Traits::has_gaussians || option.applies_to == &Traits::has_diagonals)
      option.needs = Option::Need::gaussian_feature;
  }
  return table;
}

void FitOptions::validate() const {
  static FitOptions usual;
  static const Options defaults = fit_option_table(usual);
  FitOptions given = *this;
  const Options table = fit_option_table(given);
  for (std::size_t i = 0; i < table.size(); ++i) {
    const OptionValue value = table[i].field.get();
    if (value == defaults[i].field.get()) continue;
    check_range(table[i], value);
    check_relevance(table[i], value, traits_of(model));
  }
  check_priors(*this);
  check_shrinkage(*this);
  if (no_intercept && intercept_scaling > 0)
    throw UsageError(
        say("[[no_intercept]] leaves nothing for [[intercept_scaling]]; drop one of them"));
  if (balanced_classes && !class_weights.empty())
    throw UsageError("class weights are both given and balanced; choose one");
}

}  // namespace batchbayes
