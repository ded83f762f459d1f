// Redundant columns are looked for in the pooled covariance, where classes that lie far apart
// cannot make a useful column look redundant. Each class's covariance is then factored in place.
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <batchbayes/model_traits.hpp>

#include "core/base/say.hpp"
#include "core/fit/estimation.hpp"
#include "core/fit/factoring.hpp"

namespace batchbayes::detail {
namespace {

class CovarianceEstimator {
 public:
  CovarianceEstimator(StatisticsData& statistics, const ComputeBackend& backend, ModelData& model)
      : moments_(statistics.moments),
        input_type_(statistics.input_type),
        backend_(backend),
        model_(model),
        options_(model.options),
        features_(moments_.features),
        pooled_(features_) {
    for (Index k = 0; k < moments_.class_count(); ++k) {
      if (moments_.classes[k].weight > 0) populated_.push_back(k);
      rows_ += moments_.classes[k].rows;
    }
  }

  void run(const Poller& poll) {
    if (!lifts_zero_variance(options_)) drop_constant_features(overall_, input_type_, model_);
    const bool may_be_singular = options_.pseudo_inverse && !is_shrunk();
    if (may_be_singular && (*options_.pseudo_inverse > FitOptions::usual_pseudo_inverse ||
                            rows_ - std::ssize(populated_) < kept_features())) {
      Scatter covariance = pooled_scatter(moments_);
      covariance.multiply(1 / checked_pooled_divisor(model_));
      return estimate_pseudo_inverse(std::move(covariance), input_type_, overall_, model_);
    }
    if (!rows_suffice_to_judge_rank()) check_row_counts();
    pool_scatter();
    Factored pooled = factor_pooled();
    try {
      if (pooled.breakdown) {
        drop_dependent_features(pooled.scale);
        pooled = factor_pooled();
        if (pooled.breakdown) throw_singular_pooled(*pooled.breakdown);
      }
    } catch (const FitError&) {
      if (!may_be_singular) throw;
      return estimate_pseudo_inverse(std::move(pooled_), input_type_, overall_, model_);
    }
    if (model_.is_linear()) {
      adopt(std::move(pooled.matrix), std::move(pooled.scale));
    } else {
      check_row_counts();
      factor_classes(poll);
    }
  }

 private:
  struct Factored {
    PackedMatrix matrix;
    VarianceScale scale;
    Breakdown breakdown;
  };

  [[nodiscard]] Index kept_features() const { return features_ - std::ssize(model_.dropped); }
  [[nodiscard]] bool is_shrunk() const { return options_.shrinkage > 0 || options_.ridge > 0; }
  [[nodiscard]] const std::string& feature_name(Index j) const { return model_.schema.features[j]; }

  [[nodiscard]] bool rows_suffice_to_judge_rank() const {
    return rows_ > kept_features() + std::ssize(populated_);
  }

  void check_row_counts() const {
    if (is_shrunk()) return;
    if (traits_of(options_.model).has_class_matrices() && options_.pooling == 0) {
      for (const Index k : populated_) {
        if (moments_.classes[k].rows <= kept_features()) throw_too_few_rows(k);
      }
    }
    if (rows_ - std::ssize(populated_) < kept_features()) {
      throw FitError(
          say("{} rows in {} classes are too few to estimate a covariance of {} features, which "
              "takes {}; add [[shrinkage=0.1]]",
              rows_, populated_.size(), kept_features(), kept_features() + std::ssize(populated_)));
    }
  }

  [[noreturn]] void throw_too_few_rows(Index k) const {
    const Index rows = moments_.classes[k].rows;
    throw FitError(say(
        "class '{}' has {} {}, too few to estimate a covariance of {} features, which takes {}; {}",
        a_class(model_.classes[k]), rows, rows == 1 ? "row" : "rows", kept_features(),
        kept_features() + 1,
        say("add {}, or use [[model=lda]]",
            one_of({say("[[pooling=0.1]]"),
                    rows == 1 ? say("[[ridge=0.1]]") : say("[[shrinkage=0.1]]")}))));
  }

  void pool_scatter() {
    const double divisor = checked_pooled_divisor(model_);
    require_room_for_fit(0, true, features_, moments_.class_count());
    pooled_ = moments_.pooled_scatter.empty()
                  ? pooled_scatter(moments_)
                  : Scatter::of_packed(std::move(moments_.pooled_scatter), features_);
    pooled_.pack();
    pooled_.multiply(1 / divisor);
  }

  /// `mean_of` says how large each feature's values are. Dropped features get no covariance with
  /// the others, and a variance of 1.
  template <class MeanOf>
  [[nodiscard]] FullCovariance regularised(Scatter covariance, MeanOf mean_of) const {
    zero_features(covariance, model_.dropped);
    const std::vector<double> raw = covariance.diagonal();
    const double trace = std::accumulate(raw.begin(), raw.end(), 0.0);
    const Regulariser regulariser(options_, trace / static_cast<double>(kept_features()));
    covariance.multiply(regulariser.off_diagonal);
    VarianceScale scale;
    for (Index j = 0; j < features_; ++j) {
      const double variance = scale.variances.emplace_back(regulariser.variance(raw[j]));
      // Shrinking is the user's word that small variances are to be used.
      const double input = is_shrunk() ? 0 : rounding_variance(input_type_, mean_of(j), variance);
      scale.noise.push_back(summation_noise(variance) + input);
    }
    for (const Index j : model_.dropped) {
      scale.variances[j] = 1;
      scale.noise[j] = 0;
    }
    return {std::move(covariance), std::move(scale)};
  }

  [[nodiscard]] FullCovariance regularised_pooled() const {
    // Rounding follows the size of the values, to which the spread between classes adds.
    return regularised(pooled_, [&](Index j) {
      return std::hypot(overall_[j].mean, std::sqrt(overall_[j].scatter / overall_[j].weight));
    });
  }

  [[nodiscard]] Factored factor_pooled() const {
    FullCovariance pooled = regularised_pooled();
    // QDA only asks whether there is a factor, so a device need not hand it over.
    if (const DeviceScatter* store = pooled.entries.store();
        store != nullptr && !model_.is_linear()) {
      const Breakdown breakdown = store->find_breakdown(pooled.entries.mix(), pooled.scale);
      return {{}, std::move(pooled.scale), breakdown};
    }
    InverseFactor factor = std::move(invert_covariances({&pooled, 1}, backend_)[0]);
    return {std::move(factor.whitening), std::move(pooled.scale), factor.breakdown};
  }

  void drop_dependent_features(const VarianceScale& scale) {
    const PackedMatrix covariance = regularised_pooled().entries.packed();
    std::vector<Index> dependent;
    for (const Dependence& dependence : find_dependent_columns(covariance, scale)) {
      if (!holds_between_classes(dependence, scale)) throw_separating(dependence.column, scale);
      if (!rows_suffice_to_judge_rank()) throw_singular_pooled(dependence.column);
      dependent.push_back(dependence.column);
    }
    drop_features(model_, dependent, "is a linear combination of earlier features");
  }

  /// Whether a relation that holds within each class has the same value in all of them.
  [[nodiscard]] bool holds_between_classes(const Dependence& dependence,
                                           const VarianceScale& scale) const {
    double scatter = 0;
    for (const Index k : populated_) {
      const ClassMoments& one = moments_.classes[k];
      double residual = 0;
      for (Index j = 0; j <= dependence.column; ++j) {
        residual += dependence.relation[j] * (one.mean[j] - overall_[j].mean);
      }
      scatter += one.weight * residual * residual;
    }
    // The relation was estimated within classes, so its own error grows with the way between them.
    double leverage = 0;
    for (Index j = 0; j < dependence.column; ++j) {
      if (scale.variances[j] > scale.noise[j]) leverage += overall_[j].scatter / scale.variances[j];
    }
    const Moment& column = overall_[dependence.column];
    return scatter <= std::max(least_unexplained_share * column.scatter,
                               (column.weight + leverage) * scale.noise_of(dependence.relation));
  }

  [[noreturn]] void throw_separating(Index j, const VarianceScale& scale) const {
    throw FitError(
        say("feature '{}' is {} within every class but not overall, so it gives the class away and "
            "the covariance is singular; leave it out{}, or add [[shrinkage=0.1]]",
            a_feature(feature_name(j)),
            scale.variances[j] <= scale.noise[j] ? "constant" : "a combination of earlier features",
            if_offered(say(" with [[ignore={}]]", feature_name(j)))));
  }

  [[noreturn]] void throw_singular_pooled(Index j) const {
    throw FitError(say(
        "the covariance of {} rows and {} features is singular at feature '{}'; add or raise {}",
        rows_, kept_features(), a_feature(feature_name(j)),
        any_of_options({"shrinkage", "ridge"})));
  }

  FullCovariance class_covariance(Index k) {
    ClassMoments& one = moments_.classes[k];
    Scatter covariance = take_class_scatter(one);
    covariance.pack();
    covariance.multiply((1 - options_.pooling) / divisor_of(options_, one.weight, 1));
    covariance.add(pooled_, options_.pooling);
    return regularised(std::move(covariance), [&](Index j) { return one.mean[j]; });
  }

  void factor_classes(const Poller& poll) {
    require_room_for_fit(moments_bytes(moments_.shape, features_, moments_.class_count()), true,
                         features_, moments_.class_count());
    for (const Index k : populated_) check_class_divisor(model_, k);
    const Index count = std::ssize(populated_);
    std::vector<FullCovariance> covariances(count, {Scatter(features_), {}});
    tbb::parallel_for(Index{0}, count,
                      [&](Index i) { covariances[i] = class_covariance(populated_[i]); });
    std::vector<InverseFactor> factors = invert_covariances(covariances, backend_, poll);
    for (Index k = 0, i = 0; k < moments_.class_count(); ++k) {
      if (i == count || populated_[i] != k) {
        adopt(PackedMatrix(packed_size(features_)), {std::vector<double>(features_), {}});
        continue;
      }
      if (const Breakdown feature = factors[i].breakdown)
        throw_singular_class(k, *feature, covariances[i].scale);
      adopt(std::move(factors[i].whitening), std::move(covariances[i].scale));
      ++i;
    }
  }

  [[noreturn]] void throw_singular_class(Index k, Index j, const VarianceScale& scale) const {
    if (moments_.classes[k].rows == 1) throw_too_few_rows(k);
    throw FitError(
        say("the covariance of class '{}' ({} rows) is singular: within it, feature '{}' is {}; "
            "add or raise {} (try 0.1), or use [[model=lda]]",
            a_class(model_.classes[k]), moments_.classes[k].rows, a_feature(feature_name(j)),
            scale.variances[j] <= scale.noise[j] ? "constant" : "a combination of earlier features",
            any_of_options({"shrinkage", "pooling", "ridge"})));
  }

  void adopt(PackedMatrix whitening, VarianceScale scale) {
    for (const Index j : model_.dropped) scale.variances[j] = whitening[packed_index(j, j)] = 0;
    model_.variances.insert(model_.variances.end(), scale.variances.begin(), scale.variances.end());
    model_.whitening.push_back(std::move(whitening));
  }

  Moments& moments_;
  DataType input_type_;
  const ComputeBackend& backend_;
  ModelData& model_;
  const FitOptions& options_;
  Index features_;
  Index rows_ = 0;
  std::vector<Index> populated_;  ///< The classes that have rows.
  std::vector<Moment> overall_ = overall_moments(moments_);
  Scatter pooled_;  ///< The pooled covariance before regularisation.
};

}  // namespace

void estimate_covariances(StatisticsData& statistics, const ComputeBackend& backend,
                          const Poller& poll, ModelData& model) {
  CovarianceEstimator(statistics, backend, model).run(poll);
}

}  // namespace batchbayes::detail
