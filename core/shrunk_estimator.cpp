// A regularised covariance is a scatter plus a diagonal. While the scatter is a few rows, it stays
// in that form, and no matrix of features by features is made.
#include <fmt/core.h>
#include <tbb/parallel_for.h>

#include <algorithm>

#include "core/covariance.hpp"
#include "core/estimation.hpp"
#include "core/rank.hpp"

namespace batchbayes::detail {
namespace {

class ShrunkEstimator {
 public:
  ShrunkEstimator(StatisticsData& statistics, const FourthMomentPass& pass, ModelData& model)
      : moments_(statistics.moments),
        model_(model),
        options_(model.options),
        features_(moments_.features),
        count_(model.is_linear() ? 1 : moments_.class_count()),
        pooled_(features_),
        singular_at_(count_) {
    for (Index k = 0; k < moments_.class_count(); ++k) {
      if (moments_.classes[k].weight > 0) populated_.push_back(k);
    }
    if (!lifts_zero_variance(options_)) drop_constant_features(statistics, model_);
    check_divisors();
    require_room();
    if (options_.shrinkage_rule != ShrinkageRule::fixed) {
      chooser_.emplace(moments_, options_, pass);
      model_.chosen_shrinkage.resize(is_by_class() ? moments_.class_count() : count_);
    }
    if (pooling() > 0) pooled_ = pooled_scatter(moments_);
    model_.whitening.resize(count_);
    model_.low_rank.resize(count_);
    model_.variances.resize(count_ * features_);
  }

  void run(const ComputeBackend& backend) {
    if (model_.is_linear()) {
      adopt(0, is_by_class() ? pool_shrunk_classes() : shrink_pooled());
    } else {
      for (LowRank& form : model_.low_rank) form.noise.resize(features_);
      tbb::parallel_for(Index{0}, std::ssize(populated_),
                        [&](Index i) { adopt(populated_[i], shrink_class(populated_[i])); });
    }
    factor_matrices(backend);
    for (Index index = 0; index < count_; ++index) {
      if (const Breakdown feature = singular_at_[index]) throw_singular(index, *feature);
    }
    if (std::none_of(model_.whitening.begin(), model_.whitening.end(),
                     std::mem_fn(&PackedMatrix::empty)))
      model_.low_rank.clear();
  }

 private:
  struct Sum {
    Scatter scatter;
    std::vector<double> diagonal;
  };

  [[nodiscard]] bool is_by_class() const {
    return options_.shrinkage_rule == ShrinkageRule::by_class;
  }
  [[nodiscard]] double pooling() const {
    return model_.is_linear() && !is_by_class() ? 1 : options_.pooling;
  }
  [[nodiscard]] Index kept_features() const { return features_ - std::ssize(model_.dropped); }
  [[nodiscard]] bool truncates() const {
    return options_.rank > 0 && options_.rank < kept_features();
  }

  void check_divisors() {
    if (pooling() > 0) pooled_divisor_ = checked_pooled_divisor(model_);
    for (const Index k : populated_) {
      if (pooling() < 1) check_class_divisor(model_, k);
    }
  }

  void require_room() const {
    const Index all_rows = moments_.rows();
    double values = 0;
    bool has_matrices = false;
    for (Index index = 0; index < count_; ++index) {
      const Index own = model_.is_linear() ? all_rows : moments_.classes[index].rows;
      const Index rows = (pooling() < 1 ? own : 0) + (pooling() > 0 ? all_rows : 0);
      const bool is_matrix = !keeps_rows(rows, features_);
      has_matrices = has_matrices || is_matrix;
      values +=
          static_cast<double>(is_matrix && !truncates()
                                  ? packed_size(features_)
                                  : std::min(rows, truncates() ? options_.rank : rows) * features_);
    }
    require_room_for_fit(sizeof(double) * values, has_matrices, features_, moments_.class_count());
  }

  [[nodiscard]] std::vector<double> target_of(std::vector<double> variances) const {
    if (is_by_class()) return ShrinkageChooser::class_target(std::move(variances));
    if (options_.shrinkage_target == ShrinkageTarget::identity)
      variances.assign(features_, sum_of(variances) / static_cast<double>(kept_features()));
    for (const Index j : model_.dropped) variances[j] = 0;
    return variances;
  }

  [[nodiscard]] Sum shrunk(Scatter covariance, double shrinkage) const {
    if (!model_.dropped.empty()) {
      std::vector<double> mask(features_, 1);
      for (const Index j : model_.dropped) mask[j] = 0;
      covariance.rescale(mask);
    }
    std::vector<double> diagonal = target_of(covariance.diagonal());
    for (double& value : diagonal)
      value = (1 - options_.ridge) * shrinkage * value + options_.ridge;
    covariance.multiply((1 - options_.ridge) * (1 - shrinkage));
    return {std::move(covariance), std::move(diagonal)};
  }

  Sum shrink_pooled() {
    double shrinkage = options_.shrinkage;
    if (chooser_) shrinkage = model_.chosen_shrinkage[0] = chooser_->for_pooled(pooled_);
    pooled_.multiply(1 / pooled_divisor_);
    return shrunk(std::move(pooled_), shrinkage);
  }

  /// It takes the class's scatter away, so that the model can have its memory.
  Sum shrink_class(Index k) {
    ClassMoments& one = moments_.classes[k];
    Scatter covariance = class_scatter({.mean = one.mean,
                                        .scatter = std::move(one.scatter),
                                        .kept_rows = std::move(one.kept_rows),
                                        .kept_weights = one.kept_weights});
    double shrinkage = options_.shrinkage;
    if (chooser_)
      shrinkage = model_.chosen_shrinkage[k] = chooser_->for_class(k, covariance, pooled_);
    covariance.multiply(pooling() == 1 ? 0 : (1 - pooling()) / divisor_of(options_, one.weight, 1));
    covariance.add(pooled_, pooling() / pooled_divisor_);
    return shrunk(std::move(covariance), shrinkage);
  }

  Sum pool_shrunk_classes() {
    const double total = checked_pooled_divisor(model_);
    Sum sum{Scatter(features_), std::vector<double>(features_)};
    for (const Index k : populated_) {
      const double share = divisor_of(options_, model_.class_weights[k], 1) / total;
      const Sum one = shrink_class(k);
      sum.scatter.add(one.scatter, share);
      add_scaled(sum.diagonal, one.diagonal, share);
    }
    return sum;
  }

  void adopt(Index index, Sum sum) {
    const auto variances = std::span(model_.variances).subspan(index * features_, features_);
    LowRank& form = model_.low_rank[index];
    if (sum.scatter.is_packed() && !truncates()) {
      PackedMatrix& matrix = model_.whitening[index] =
          packed_sum(std::move(sum.scatter), sum.diagonal);
      add_scaled(variances, packed_diagonal(matrix, features_), 1);
      form = {};
      return;
    }
    // Without shrinkage, what truncation leaves out is spread in the shape of the target.
    const bool has_floor = sum_of(sum.diagonal) > 0;
    std::vector<double> metric =
        has_floor ? std::move(sum.diagonal) : target_of(sum.scatter.diagonal());
    form = truncated_low_rank(std::move(sum.scatter), std::move(metric), has_floor ? 1 : 0,
                              truncates() ? options_.rank : features_);
    add_scaled(variances, form.variances(), 1);
    for (Index j = features_ - 1; j >= 0; --j) {
      if (!(form.noise[j] > least_unexplained_share * variances[j]) &&
          !std::binary_search(model_.dropped.begin(), model_.dropped.end(), j))
        singular_at_[index] = j;
    }
  }

  void factor_matrices(const ComputeBackend& backend) {
    std::vector<Index> indices;
    std::vector<PackedMatrix*> matrices;
    for (Index index = 0; index < count_; ++index) {
      if (model_.whitening[index].empty()) continue;
      indices.push_back(index);
      matrices.push_back(&model_.whitening[index]);
      for (const Index j : model_.dropped) model_.whitening[index][packed_index(j, j)] = 1;
    }
    if (matrices.empty()) return;
    const std::vector<Breakdown> breakdowns = backend.invert_factors(matrices, features_);
    tbb::parallel_for(Index{0}, std::ssize(indices), [&](Index i) {
      const auto variances = model_.variances_of(indices[i]);
      VarianceScale scale{{variances.begin(), variances.end()}, {}};
      for (const double variance : variances) scale.noise.push_back(summation_noise(variance));
      singular_at_[indices[i]] =
          breakdowns[i] ? breakdowns[i] : first_dependent_column(*matrices[i], scale);
      for (const Index j : model_.dropped) (*matrices[i])[packed_index(j, j)] = 0;
    });
  }

  [[noreturn]] void throw_singular(Index index, Index j) const {
    const bool linear = model_.is_linear();
    const Index rows = linear ? moments_.rows() : moments_.classes[index].rows;
    const bool is_constant = model_.variances[index * features_ + j] == 0 && rows > 1;
    const bool is_diagonal = options_.shrinkage_target == ShrinkageTarget::diagonal;
    throw FitError(fmt::format(
        "the covariance of {} ({} {}) is singular at feature '{}'{}; {}add or raise {}--ridge (try "
        "0.1){}",
        linear ? "the classes" : fmt::format("class '{}'", model_.classes[index]), rows,
        rows == 1 ? "row" : "rows", model_.schema.features[j],
        chooser_ && !is_by_class()
            ? fmt::format(", at the shrinkage of {:.3g} that {} chose",
                          model_.chosen_shrinkage[index], to_string(options_.shrinkage_rule))
            : "",
        is_constant && is_diagonal ? "use --shrinkage-target identity, or " : "",
        fmt::format("{}{}", rows > 1 && !is_constant ? "a fixed --shrinkage or " : "",
                    linear ? "" : "--pooling or "),
        truncates() ? ", or lower --rank" : ""));
  }

  Moments& moments_;
  ModelData& model_;
  const FitOptions& options_;
  Index features_;
  Index count_;                   ///< Of covariances.
  std::vector<Index> populated_;  ///< The classes that have rows.
  Scatter pooled_;
  double pooled_divisor_ = 1;
  std::optional<ShrinkageChooser> chooser_;
  std::vector<Breakdown> singular_at_;
};

}  // namespace

void estimate_shrunk_covariances(StatisticsData& statistics, const ComputeBackend& backend,
                                 const FourthMomentPass& pass, ModelData& model) {
  ShrunkEstimator(statistics, pass, model).run(backend);
}

}  // namespace batchbayes::detail
