#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <batchbayes/options.hpp>
#include <batchbayes/preparation.hpp>
#include <batchbayes/views.hpp>

namespace batchbayes {

namespace detail {
struct ModelData;
}
class Statistics;

/// Class scores w.x + b whose softmax is the posterior. With two classes there is one row: the log
/// odds of the second class.
struct LinearCoefficients {
  std::vector<double> coefficients;  ///< Row-major, with a column for each feature.
  std::vector<double> intercept;
  /// In the same shapes, for a small, unpenalised logistic regression that converged.
  std::vector<double> coefficient_errors = {};
  std::vector<double> intercept_errors = {};
};

enum class FitStatus { converged, separated, not_converged };

/// How the fit of a logistic regression ended.
struct Convergence {
  FitStatus status = FitStatus::converged;
  int iterations = 0;
  double log_loss = 0;  ///< The weighted mean over the training rows, without the penalty.
};

std::string_view to_string(FitStatus status);

/// The calibrated posteriors are the softmax of log posterior / temperature + offset.
struct Calibration {
  double temperature = 1;
  std::vector<double> offsets = {};  ///< One a class; -inf for a prior of 0.
  std::vector<double> priors = {};   ///< The mix of classes that they are right for.
  /// For prediction sets: the held-out rows' calibrated log posteriors of their own classes,
  /// ascending, and the weight of each. Many rows are binned, at the lowest value of each bin.
  std::vector<double> held_out = {};
  std::vector<double> held_out_weights = {};
};

/// A fitted classifier. It is immutable, cheap to copy, and knows no backend.
class Model {
 public:
  explicit Model(detail::ModelData data);

  [[nodiscard]] ModelKind kind() const;
  [[nodiscard]] const FitOptions& options() const;
  /// The columns that it reads.
  [[nodiscard]] const Schema& schema() const;
  [[nodiscard]] Index column_count() const;
  /// Null if its features are those columns themselves.
  [[nodiscard]] const std::shared_ptr<const Preparation>& preparation() const;
  /// Empty for purely discrete and imported models, and for files before format 5.
  [[nodiscard]] const TrainingProfile& training_profile() const;
  /// What its parameters refer to.
  [[nodiscard]] const std::vector<std::string>& features() const;
  /// Sorted: as numbers if all are numbers, otherwise bytewise. Predictions index this list.
  [[nodiscard]] const std::vector<std::string>& classes() const;
  [[nodiscard]] Index feature_count() const;
  [[nodiscard]] Index class_count() const;

  [[nodiscard]] std::span<const double> priors() const;
  /// Each class's rows in the training data, or the sum of their weights.
  [[nodiscard]] std::span<const double> class_weights() const;
  /// Classes x features, row-major; empty if all features are discrete.
  [[nodiscard]] std::span<const double> means() const;
  /// The diagonal of `covariance`. Both throw `UsageError` unless `has_gaussian_features()`.
  [[nodiscard]] std::span<const double> variances(Index class_index) const;
  /// Features x features, after regularisation, with zeros for dropped features.
  [[nodiscard]] std::vector<double> covariance(Index class_index) const;
  [[nodiscard]] bool has_gaussian_features() const;
  /// The rank beside the diagonal, if the class's covariance is held in that form.
  [[nodiscard]] std::optional<Index> low_rank(Index class_index) const;
  /// What a `ShrinkageRule` chose: one a class, or one for LDA's pooled covariance; else empty.
  [[nodiscard]] std::span<const double> chosen_shrinkage() const;

  /// For each feature, the names of its categories in order; empty if no feature has any.
  [[nodiscard]] const std::vector<std::vector<std::string>>& categories() const;
  /// Classes x outcomes of a discrete feature: its categories, 0 and 1, or for a multinomial one
  /// the word itself, which for `complement_nb` is in the other classes. Empty for any other
  /// feature.
  [[nodiscard]] std::vector<double> probabilities(Index feature) const;

  [[nodiscard]] const std::optional<Convergence>& convergence() const;
  [[nodiscard]] bool is_linear() const;
  /// Throws `UsageError` unless `is_linear()`.
  [[nodiscard]] LinearCoefficients linear_coefficients() const;

  /// Constant or redundant features. They are still columns of the input, but have no effect.
  [[nodiscard]] const std::vector<Index>& dropped_features() const;
  /// Those that are not dropped, and in which shrunken centroids still differ.
  [[nodiscard]] std::vector<Index> selected_features() const;
  /// The warnings that the fit gave.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

  /// Null if it has none. It changes posteriors and decisions, but no parameter, density or
  /// distance.
  [[nodiscard]] const Calibration* calibration() const { return calibration_.get(); }
  [[nodiscard]] Model with_calibration(std::optional<Calibration> calibration) const;
  /// The model for another mix of classes, in class order. It has no prediction sets.
  [[nodiscard]] Model with_priors(std::vector<double> priors) const;

  /// What it was fitted from, if it has kept that; otherwise null. Its file holds them too.
  [[nodiscard]] const std::shared_ptr<const Statistics>& statistics() const { return statistics_; }
  [[nodiscard]] Model with_statistics(std::shared_ptr<const Statistics> statistics) const;

  /// Text that a front end keeps with the model, in its file too. Python's describes the estimator.
  [[nodiscard]] const std::string& note() const { return note_; }
  /// The same model, with this note.
  [[nodiscard]] Model with_note(std::string note) const;

  [[nodiscard]] const detail::ModelData& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::ModelData> data_;
  std::string note_;
  std::shared_ptr<const Calibration> calibration_;
  std::shared_ptr<const Statistics> statistics_;
};

/// One Gaussian over all classes: the mean and covariance of the model's classes mixed in their
/// training proportions. For Gaussian naive Bayes it is diagonal.
Model background_model(const Model& model);

/// The file appears whole or not at all. docs/model-file.md describes the format.
void save_model(const Model& model, const std::filesystem::path& path);
/// Throws `FileError` for a file that is damaged, or is not a model.
Model load_model(const std::filesystem::path& path);
/// Also gives the checksum that the file states.
Model load_model_and_checksum(const std::filesystem::path& path, std::string& checksum);
/// That of the file that `save_model` would write.
std::string checksum_of(const Model& model);

/// The same format, in memory.
std::string model_to_bytes(const Model& model);
Model model_from_bytes(std::string_view bytes);

}  // namespace batchbayes
