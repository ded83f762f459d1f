#include <fmt/core.h>

#include <algorithm>

#include "core/base/parallel.hpp"
#include "core/base/say.hpp"
#include "core/fit/estimation.hpp"

namespace batchbayes::detail {
namespace {

constexpr double variance_floor_share = 1e-9;

/// Gathers one kind of finding over all classes and features into a single warning.
class Findings {
 public:
  explicit Findings(Index classes) : features_(classes) {}

  /// Threads may add to different classes at once.
  void add(Index class_index, Index feature) { features_[class_index].push_back(feature); }

  void report(ModelData& model, std::string_view finding, const Diagnostic& remedy) const {
    constexpr Index shown = 5;
    Index count = 0;
    Diagnostic text;
    for (Index k = 0; k < std::ssize(features_); ++k) {
      for (const Index j : features_[k]) {
        if (count++ >= shown) continue;
        text.add(say("{}'{}' in class '{}'", text.empty() ? "" : ", ",
                     a_feature(model.schema.features[j]), a_class(model.classes[k])));
      }
    }
    if (count == 0) return;
    const std::string others = count > shown ? fmt::format(" and {} more", count - shown) : "";
    model.warn(say("{} feature {}{}; {}", finding, text, others, remedy));
  }

 private:
  std::vector<std::vector<Index>> features_;  ///< By class.
};

class VarianceEstimator {
 public:
  VarianceEstimator(const StatisticsData& statistics, ModelData& model)
      : moments_(statistics.moments), model_(model), options_(model.options) {
    std::vector<Index> absent;
    std::vector<Index> constant;
    for (Index j = 0; j < moments_.features; ++j) {
      const Moment& overall = overall_[j];
      if (model_.family(j) != Family::gaussian) continue;
      if (overall.weight == 0) {
        absent.push_back(j);
      } else if (is_constant(overall, statistics.input_type) && !lifts_zero_variance(options_)) {
        constant.push_back(j);
      } else {
        kept_.push_back(j);
        largest_variance_ = std::max(largest_variance_, overall_variance(j));
      }
    }
    drop_features(model_, absent, "is missing in every row");
    drop_features(model_, constant, "is constant");
  }

  void run() {
    pooled_.resize(moments_.features);
    if (options_.pooling > 0) {
      for (const Index j : kept_) pooled_[j] = pooled_variance(j);
    }
    model_.variances.resize(model_.means.size());
    for_each_in_parallel(moments_.class_count(), [&](Index k) {
      if (moments_.classes[k].weight > 0) estimate_class(k);
    });
    unobserved_.report(model_, "there is no value of", "the overall mean and variance stand in");
    floored_.report(model_, "the variance is zero or nearly so for",
                    options_.var_smoothing
                        ? say("it consists of [[var_smoothing]] alone")
                        : say("it is raised to 1e-9 of the feature's overall variance, so any "
                              "other value all but rules the class out; "
                              "for sparse data such as pixels, add [[var_smoothing=0.01]]"));
  }

 private:
  [[nodiscard]] double overall_variance(Index j) const {
    return overall_[j].scatter / overall_[j].weight;
  }

  [[nodiscard]] double divide(double scatter, double weight, Index means, Index j,
                              const Diagnostic& where) const {
    const double divisor = divisor_of(options_, weight, means);
    if (divisor > 0) return scatter / divisor;
    throw FitError(
        say("the values of feature '{}' in {} weigh {}, and the unbiased divisor needs more than "
            "{}; use [[divisor=mle]]",
            a_feature(model_.schema.features[j]), where, weight, means));
  }

  [[nodiscard]] double pooled_variance(Index j) const {
    double scatter = 0;
    Index means = 0;
    for (const ClassMoments& one : moments_.classes) {
      scatter += one.scatter[j];
      means += one.present[j] > 0 ? 1 : 0;
    }
    return divide(scatter, overall_[j].weight, means, j, "all classes");
  }

  void estimate_class(Index k) {
    const ClassMoments& one = moments_.classes[k];
    const Diagnostic where = say("class '{}'", a_class(model_.classes[k]));
    double* variances = &model_.variances[k * moments_.features];
    double trace = 0;
    for (const Index j : kept_) {
      double own = 0;
      if (one.present[j] == 0) {
        unobserved_.add(k, j);
        model_.means[k * moments_.features + j] = overall_[j].mean;
        own = overall_variance(j);
      } else if (options_.pooling < 1) {
        own = divide(one.scatter[j], one.present[j], 1, j, where);
      }
      variances[j] = (1 - options_.pooling) * own + options_.pooling * pooled_[j];
      trace += variances[j];
    }
    const Regulariser regulariser(options_, trace / static_cast<double>(kept_.size()));
    for (const Index j : kept_) variances[j] = smoothed(regulariser.variance(variances[j]), k, j);
  }

  double smoothed(double variance, Index k, Index j) {
    const double floor = options_.var_smoothing ? 0 : variance_floor_share * overall_variance(j);
    if (variance <= floor) floored_.add(k, j);
    variance = std::max(variance, floor) + options_.var_smoothing.value_or(0) * largest_variance_;
    if (variance > 0) return variance;
    throw FitError(
        say("feature '{}' is constant in class '{}', and the options leave its variance at 0; give "
            "a positive {}",
            a_feature(model_.schema.features[j]), a_class(model_.classes[k]),
            any_of_options({"var_smoothing", "ridge"})));
  }

  const Moments& moments_;
  ModelData& model_;
  const FitOptions& options_;
  std::vector<Moment> overall_ = overall_moments(moments_);
  std::vector<Index> kept_;
  std::vector<double> pooled_;
  double largest_variance_ = 0;
  Findings unobserved_{moments_.class_count()};
  Findings floored_{moments_.class_count()};
};

}  // namespace

void estimate_variances(const StatisticsData& statistics, ModelData& model) {
  VarianceEstimator(statistics, model).run();
}

}  // namespace batchbayes::detail
