#include "core/evaluate/tuning/path.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>

#include <batchbayes/model_traits.hpp>

#include "core/model/forms.hpp"

namespace batchbayes::detail {
namespace {

/// One covariance before shrinking, in the units of its target.
struct Axes {
  std::vector<double> scales;
  Eigensystem system;
  bool is_complete = false;  ///< Unit axes, one for each feature.
  bool is_usable = true;
  double log_scale = 0;
  double mean_variance = 1;
  double noise = 0;
};

class Path {
 public:
  Path(const StatisticsData& training, const FitOptions& options)
      : training_(training),
        model_(start_model(training, options)),
        options_(model_.options),
        features_(model_.feature_count()),
        is_shared_(model_.is_linear()) {
    if (standardises()) drop_constant_features(training, model_);
    const double pooling = is_shared_ ? 1 : options.pooling;
    Scatter pooled(features_);
    if (pooling > 0) {
      pooled = pooled_scatter(training.moments);
      pooled.multiply(pooling / checked_pooled_divisor(model_));
    }
    if (is_shared_) {
      axes_.push_back(decompose(std::move(pooled)));
      return;
    }
    for (Index k = 0; k < model_.class_count(); ++k) {
      if (model_.class_weights[k] > 0) check_class_divisor(model_, k);
    }
    axes_.resize(model_.class_count(), {std::vector<double>(features_), {}});
    tbb::parallel_for(Index{0}, model_.class_count(), [&](Index k) {
      if (model_.class_weights[k] == 0) return;
      Scatter covariance = class_scatter(training.moments.classes[k]);
      covariance.multiply((1 - pooling) / divisor_of(options_, model_.class_weights[k], 1));
      covariance.add(pooled, pooling > 0 ? 1 : 0);
      axes_[k] = decompose(std::move(covariance));
    });
  }

  /// It views the path's memory.
  [[nodiscard]] std::shared_ptr<const ScoreForm> form_at(double shrinkage) {
    ScoreForm form{.kind = is_shared_ ? FormKind::linear : FormKind::quadratic,
                   .features = features_,
                   .classes = model_.class_count(),
                   .means = model_.means};
    std::vector<double> log_constants(form.classes);
    form.spectra.resize(axes_.size(), {std::vector<double>(features_), {}, {}});
    for (Index k = 0; k < std::ssize(axes_); ++k) {
      if (!is_shared_ && model_.class_weights[k] == 0) continue;
      const auto log_constant = shrink(axes_[k], shrinkage, form.spectra[k]);
      if (!log_constant) return nullptr;
      if (!is_shared_) log_constants[k] = *log_constant;
    }
    for (const double weight : model_.class_weights)
      form.bias.push_back(weight > 0 ? 0 : std::numeric_limits<double>::infinity());
    set_offsets(form, model_.priors, log_constants);
    if (is_shared_) make_linear(form);
    form.whitening.resize(form.spectra.size());
    return std::make_shared<const ScoreForm>(std::move(form));
  }

 private:
  [[nodiscard]] bool standardises() const {
    return options_.shrinkage_target == ShrinkageTarget::diagonal;
  }

  [[nodiscard]] Axes decompose(Scatter covariance) const {
    std::vector<double> variances = covariance.diagonal();
    Axes axes{std::vector<double>(features_, 1), {}, covariance.is_packed()};
    if (standardises()) {
      for (const Index j : model_.dropped) variances[j] = 0;
      axes.scales = inverse_deviations(variances);
      axes.is_usable =
          std::count(variances.begin(), variances.end(), 0.0) == std::ssize(model_.dropped);
      for (const double scale : axes.scales) axes.log_scale += scale > 0 ? std::log(scale) : 0;
      covariance.rescale(axes.scales);
    } else {
      axes.mean_variance = sum_of(variances) / static_cast<double>(features_);
    }
    // A dropped feature has the same effect on every class, whatever its variance.
    if (axes.is_complete) {
      PackedMatrix matrix = std::move(covariance).packed();
      for (const Index j : model_.dropped) matrix[packed_index(j, j)] = 1;
      axes.system = eigensystem(matrix, features_);
      axes.noise = scaled_rounding_noise(training_, axes.scales);
    } else {
      axes.system = covariance.spectrum();
    }
    return axes;
  }

  /// Returns minus half the log determinant.
  std::optional<double> shrink(const Axes& axes, double shrinkage, Spectrum& spectrum) const {
    const double kept = (1 - options_.ridge) * (1 - shrinkage);
    const double added = (1 - options_.ridge) * shrinkage * axes.mean_variance + options_.ridge;
    const std::vector<double>& values = axes.system.values;
    const double most = added + (values.empty() ? 0 : kept * values.front());
    const double least = added + (axes.is_complete ? kept * values.back() : 0);
    if (!axes.is_usable || !is_plainly_regular(least, most, added > 0 ? 0 : axes.noise))
      return std::nullopt;

    spectrum = {axes.scales, axes.system.vectors, {}, axes.is_complete ? 0 : 1 / added};
    const Index others = features_ - std::ssize(model_.dropped) - std::ssize(values);
    double log_determinant = axes.is_complete ? 0 : static_cast<double>(others) * std::log(added);
    for (const double value : values) {
      const double variance = kept * value + added;
      spectrum.weights.push_back((axes.is_complete ? 1 : -kept / added) / variance);
      log_determinant += std::log(variance);
    }
    return axes.log_scale - log_determinant / 2;
  }

  void make_linear(ScoreForm& form) {
    const Spectrum spectrum = std::move(form.spectra[0]);
    form.spectra.clear();
    const Rows axes(spectrum.axes, features_);
    if (centre_.empty()) {
      centre_ = times({model_.class_weights, form.classes}, {model_.means, features_});
      multiply(centre_, 1 / sum_of(model_.class_weights));
      shifts_ = model_.means;
      for (Index k = 0; k < form.classes; ++k) {
        const auto shift = std::span(shifts_).subspan(k * features_, features_);
        add_scaled(shift, centre_, -1);
        if (model_.class_weights[k] == 0) multiply(shift, 0);
      }
      scale_columns(shifts_, spectrum.scales);
      coordinates_ = times_transposed({shifts_, features_}, axes);
    }
    std::vector<double> weighted = coordinates_;
    scale_columns(weighted, spectrum.weights);
    form.coefficients = times({weighted.data(), form.classes, axes.count}, axes);
    add_scaled(form.coefficients, shifts_, spectrum.base);
    for (Index k = 0; k < form.classes; ++k)
      form.bias[k] += dot(Rows(form.coefficients, features_)[k], Rows(shifts_, features_)[k]);
    scale_columns(form.coefficients, spectrum.scales);
    multiply(form.coefficients, -2);
    form.centre = centre_;
    form.scales.resize(features_);
  }

  const StatisticsData& training_;
  ModelData model_;  ///< Without covariances.
  const FitOptions& options_;
  Index features_;
  bool is_shared_;
  std::vector<Axes> axes_;
  /// For a shared covariance: the scaled class means about their centre, and along the axes.
  std::vector<double> centre_;
  std::vector<double> shifts_;
  std::vector<double> coordinates_;
};

}  // namespace

bool has_path(const FitOptions& options) {
  return traits_of(options.model).has_matrices() &&
         options.shrinkage_rule == ShrinkageRule::fixed && options.rank == 0 &&
         options.components == 0 && !options.correlation && !options.distance_only &&
         options.pseudo_inverse <= FitOptions::usual_pseudo_inverse &&
         (options.ridge == 0 || options.shrinkage_target == ShrinkageTarget::identity);
}

double scaled_rounding_noise(const StatisticsData& statistics, std::span<const double> scales) {
  double noise = 0;
  for (const ClassMoments& one : statistics.moments.classes) {
    for (std::size_t j = 0; j < scales.size(); ++j)
      noise = std::max(noise, rounding_variance(statistics.input_type, one.mean[j] * scales[j], 0));
  }
  return noise;
}

std::vector<std::optional<HeldOutLoss>> score_shrinkages(
    const StatisticsData& training, const FitOptions& options, std::span<const double> shrinkages,
    const LabelledBatch& held_out, const ComputeBackend& backend, Index tile_rows) {
  Path path(training, options);
  std::vector<std::shared_ptr<const ScoreForm>> forms;
  std::vector<std::size_t> places;
  for (std::size_t g = 0; g < shrinkages.size(); ++g) {
    auto form = path.form_at(shrinkages[g]);
    if (!form) continue;
    forms.push_back(std::move(form));
    places.push_back(g);
  }
  std::vector<std::optional<HeldOutLoss>> all(shrinkages.size());
  if (forms.empty()) return all;
  const std::vector<HeldOutLoss> found = backend.score_path(forms, held_out, tile_rows);
  for (std::size_t i = 0; i < places.size(); ++i) all[places[i]] = found[i];
  return all;
}

}  // namespace batchbayes::detail
