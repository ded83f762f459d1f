#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <batchbayes/views.hpp>

namespace batchbayes {

enum class ModelKind {
  qda,
  lda,
  gaussian_nb,
  bernoulli_nb,
  categorical_nb,
  multinomial_nb,
  naive_bayes,  ///< Each feature has a `Family` of its own.
  logistic,
  complement_nb,
};

/// The distribution of one feature in naive Bayes.
enum class Family {
  automatic,  ///< Categorical for text, Bernoulli if all values are 0 or 1, otherwise Gaussian.
  gaussian,
  bernoulli,
  categorical,
  multinomial,  ///< Only for all features together, in `multinomial_nb` and `complement_nb`.
};

enum class Divisor {
  mle,       ///< n_k for a class, n pooled.
  unbiased,  ///< n_k - 1 for a class, n - K pooled.
};

enum class ShrinkageTarget {
  identity,  ///< trace(S) / d times the identity.
  diagonal,  ///< The diagonal of S.
};

/// What decides how far a covariance is shrunk. For the diagonal target, the two estimators work on
/// standardised features.
enum class ShrinkageRule {
  fixed,        ///< `FitOptions::shrinkage`.
  ledoit_wolf,  ///< Takes a second pass over the rows, unless there are fewer than features.
  oas,          ///< Oracle approximating shrinkage.
  /// scikit-learn's "auto": each class is standardised, shrunk by Ledoit-Wolf and rescaled. LDA
  /// pools the results.
  by_class,
};

enum class Imputation {
  none,
  mean,  ///< With a feature that marks the gaps. A missing category is a category.
};

/// What to fit. Pooling, shrinkage and ridge lie between 0 and 1, and apply in that order. Each
/// field but `start` has a row in `fit_option_table`.
struct FitOptions {
  ModelKind model = ModelKind::qda;
  /// One a class, in class order; normalised. If empty, priors are the class frequencies.
  std::vector<double> priors = {};
  bool uniform_priors = false;
  double prior_smoothing = 0;  ///< Added to every class count.
  Divisor divisor = Divisor::mle;
  double pooling = 0;    ///< Toward the covariance pooled over the classes.
  double shrinkage = 0;  ///< Toward `shrinkage_target`.
  ShrinkageTarget shrinkage_target = ShrinkageTarget::identity;
  double ridge = 0;  ///< Toward the identity.
  /// Gaussian naive Bayes: adds this share of the largest feature variance to every variance.
  /// If unset, each variance is at least 1e-9 of its own feature's overall variance.
  std::optional<double> var_smoothing = {};

  /// LDA: if positive, the class means are confined to this many Fisher components.
  Index components = 0;

  double alpha = 1;     ///< Added to each count of a discrete feature.
  double binarize = 0;  ///< A Bernoulli feature is 1 above this value.

  /// Logistic regression minimises the summed log loss + l2 / 2 * |W|^2 + l1 * sum of |W_kj|.
  double l2 = 0;
  std::vector<double> class_weights = {};  ///< One a class, in class order.
  bool balanced_classes = false;           ///< Gives all classes the same total weight.
  double tolerance = 1e-6;                 ///< Of the mean gradient, in standardised units.
  int max_iterations = 1000;

  ShrinkageRule shrinkage_rule = ShrinkageRule::fixed;
  /// QDA and LDA: if positive, a covariance keeps this many principal axes, and the variance along
  /// all others is made equal.
  Index rank = 0;
  /// Diagonal LDA (`gaussian_nb` at a pooling of 1): the threshold of nearest shrunken centroids.
  std::optional<double> centroid_shrinkage = {};
  /// Rows are scaled to unit length, in fitting and whenever the model is applied.
  bool unit_length = false;

  /// These five say how QDA, LDA and logistic regression prepare their columns; see
  /// preparation.hpp.
  std::vector<std::string> categorical = {};  ///< Beside those that hold text.
  Index min_category_rows = 0;                ///< Categories of fewer rows are taken as one.
  Imputation impute = Imputation::none;
  std::vector<std::string> log1p = {};
  bool standardise = false;  ///< Of the columns of numbers.

  /// By cross-validation in five folds, which reads the rows several times.
  bool calibrate = false;
  /// The model keeps its statistics, to which a later fit can add. Rows are read once more for
  /// them.
  bool keep_statistics = false;

  /// LDA: a singular covariance is not refused. Standardised directions whose deviation within the
  /// classes is at most this are ignored. Above `usual_pseudo_inverse`, that holds for any
  /// covariance.
  std::optional<double> pseudo_inverse = {};
  static constexpr double usual_pseudo_inverse = 1e-4;
  /// QDA: each regularised covariance keeps its correlations, and all variances become their mean.
  bool correlation = false;
  /// QDA: classes are compared by distance, without their determinants and at equal priors.
  bool distance_only = false;

  std::vector<double> feature_alphas = {};  ///< One a feature, in place of `alpha`.
  bool normalise_weights = false;           ///< `complement_nb`: each class's weights add up to 1.

  double l1 = 0;
  bool no_intercept = false;
  /// If positive, the intercept is penalised like the coefficient of a feature that has this value.
  double intercept_scaling = 0;
  /// Where logistic regression starts: for each class its intercept, and then its coefficients.
  std::vector<double> start = {};

  [[nodiscard]] bool has_free_intercept() const { return !no_intercept && intercept_scaling == 0; }
  [[nodiscard]] bool is_penalised() const { return l1 > 0 || l2 > 0; }
  /// The model to gather `Statistics` for: QDA where LDA needs each class's covariance.
  [[nodiscard]] ModelKind statistics_kind() const {
    return shrinkage_rule == ShrinkageRule::by_class ? ModelKind::qda : model;
  }

  /// Throws `UsageError` for what can be seen to be wrong without any data.
  void validate() const;
};

struct Preparation;

/// The columns that a model reads.
struct Schema {
  std::vector<std::string> features;
  std::string label = {};  ///< The label column of the training table, if it had one.
  /// The width of the training table if its columns had no names of their own, otherwise 0.
  Index unnamed_columns = 0;

  /// For `naive_bayes`: one a feature, or empty to infer all. A fitted model has them settled.
  /// For a model that prepares its columns, `categorical` marks those that are read as text.
  std::vector<Family> families = {};

  /// Values that stood for missing ones in the training table, and do in any table that is scored.
  std::vector<std::string> missing = {};
  /// The classes are text, even if they look like numbers.
  bool text_labels = false;
  /// The first index of the training table, if that was LIBSVM. Its columns are numbered from it.
  std::optional<Index> index_base = {};
  /// Unnamed features keep the table's order. This says that the fit had listed them in another, so
  /// that such a list at scoring means the same columns, and not that they have traded places.
  bool listed_out_of_order = false;

  /// Set if the features are not a table's columns, but made from them.
  std::shared_ptr<const Preparation> preparation = {};

  /// That of the table: this one, or the preparation's.
  [[nodiscard]] const Schema& columns() const;
  /// Features called x1, x2, ...
  static Schema numbered(Index feature_count);
};

std::string_view to_string(ModelKind kind);
std::string_view to_string(Family family);
std::string_view to_string(Divisor divisor);
std::string_view to_string(ShrinkageTarget target);
std::string_view to_string(ShrinkageRule rule);
std::string_view to_string(Imputation imputation);
ModelKind parse_model_kind(std::string_view name);
Family parse_family(std::string_view name);
Divisor parse_divisor(std::string_view name);
ShrinkageTarget parse_shrinkage_target(std::string_view name);
ShrinkageRule parse_shrinkage_rule(std::string_view name);
Imputation parse_imputation(std::string_view name);

}  // namespace batchbayes
