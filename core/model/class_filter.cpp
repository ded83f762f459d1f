// Why the bounds hold. Let B be the basis, S a class's covariance, v = B (x - mean), and Y the true
// distance. With T the inverse Cholesky factor of B S B' + ridge I, and any error e in v,
//
//     |T (v + e)|^2 <= Y + |e|^2 / ridge.
//
// Errors that enter later, or that the usual kernel makes, are split off by
//
//     (a + b)^2 <= (1 + share) a^2 + (1 + 1 / share) b^2.
//
// Each error is at most proportional to the row's size, plus a constant: hence `Slack`.
#include "core/model/class_filter.hpp"

#include <tbb/parallel_for.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>

#include "core/algebra/dense.hpp"
#include "core/model/covariance.hpp"
#include "core/model/forms.hpp"

namespace batchbayes::detail {
namespace {

/// Both weaken a bound by about this part of itself.
constexpr double ridge = 1.0 / 256;
constexpr double share = 1.0 / 256;

constexpr double float32_roundoff = 0x1p-24;
constexpr double float64_roundoff = 0x1p-53;

/// The mean covariance of a sample of the classes. The basis only has to be good, not exact.
PackedMatrix mean_covariance(const ModelData& model, const std::vector<Index>& classes) {
  const Index features = model.feature_count();
  const Index count = std::min<Index>(std::ssize(classes), 32);
  return tbb::parallel_deterministic_reduce(
      tbb::blocked_range<Index>(0, count), PackedMatrix(),
      [&](const tbb::blocked_range<Index>& one, const PackedMatrix& /*empty*/) {
        Scatter scatter(features);
        std::vector<double> diagonal(features);
        Covariance(model, classes[one.begin() * std::ssize(classes) / count])
            .add_to(scatter, diagonal, 1 / static_cast<double>(count));
        return packed_sum(std::move(scatter), diagonal);
      },
      [](PackedMatrix left, const PackedMatrix& right) {
        add_scaled(left, right, 1);
        return left;
      });
}

class FilterMaker {
 public:
  FilterMaker(const ScoreForm& form, DataType arithmetic, Index depth)
      : form_(form), arithmetic_(arithmetic), depth_(depth) {
    for (Index k = 0; k < form.classes; ++k) {
      if (form.bias[k] == 0) populated_.push_back(k);
    }
    std::vector<double> variances(features_);
    for (const Index k : populated_) {
      add_scaled(centre_, form.mean_of(k), 1 / static_cast<double>(populated_.size()));
      add_scaled(variances, model_.variances_of(k), 1 / static_cast<double>(populated_.size()));
    }
    round_to(arithmetic, centre_);
    spreads_ = deviations(variances);
    scales_ = inverse_deviations(variances);
    for (const Index k : populated_) {
      for (Index j = 0; j < features_; ++j) shifts_(k, j) = form.mean_of(k)[j] - centre_[j];
    }
  }

  std::shared_ptr<const ClassFilter> make() {
    if (!find_basis()) return nullptr;
    rotated_means_ = times_transposed({shifts_.data(), form_.classes, features_}, basis());
    rotation_error_ =
        0.51 * std::sqrt(static_cast<double>(depth_)) / integer_length +
        sum_error() * (as_matrix(basis_, features_) * as_vector(spreads_).asDiagonal()).norm();
    filter_.depth = depth_;
    filter_.rotation = make_affine_form(basis_, centre_);
    filter_.rotation.scales = scales_;
    filter_.guesser = guesser();
    filter_.triangles.resize(form_.classes * filter_.triangle_size());
    filter_.scales.resize(form_.classes * depth_);
    filter_.shifts.resize(form_.classes * depth_);
    filter_.slack.resize(form_.classes);
    tbb::parallel_for(Index{0}, form_.classes, [&](Index k) { add_class(k); });
    return std::make_shared<const ClassFilter>(std::move(filter_));
  }

 private:
  [[nodiscard]] Rows basis() const { return {basis_, features_}; }
  [[nodiscard]] double roundoff() const {
    return arithmetic_ == DataType::float32 ? float32_roundoff : float64_roundoff;
  }
  /// Of a sum of products over the features, relative to the sum of their sizes. It covers a
  /// kernel's rounding, and that of making the filter.
  [[nodiscard]] double sum_error() const {
    return 1.05 * static_cast<double>(features_ + 8) * (roundoff() + 2 * float64_roundoff);
  }

  /// What regularisation has added to each variance, relative to what it has left of the data's.
  [[nodiscard]] std::vector<double> added_variances() const {
    const FitOptions& options = model_.options;
    const double shrinkage = model_.chosen_shrinkage.empty()
                                 ? options.shrinkage
                                 : as_vector(model_.chosen_shrinkage).mean();
    Eigen::ArrayXd target = as_vector(spreads_).array().square();
    if (options.shrinkage_target == ShrinkageTarget::identity &&
        options.shrinkage_rule != ShrinkageRule::by_class)
      target.setConstant(target.mean());
    const double left = std::max(0.1, (1 - shrinkage) * (1 - options.ridge));
    return to_vector((shrinkage * target + (1 - shrinkage) * options.ridge) / left);
  }

  /// Fisher's directions, on the features that every class uses. Those in which a covariance is
  /// mostly regularisation come last, since rows hardly vary there.
  bool find_basis() {
    RowMatrix within = unpack_symmetric(mean_covariance(model_, populated_), features_);
    Eigen::VectorXd used = Eigen::VectorXd::Ones(features_);
    for (const Index k : populated_)
      used = (as_vector(model_.variances_of(k)).array() > 0).select(used, 0);
    within = used.asDiagonal() * within * used.asDiagonal();
    within.diagonal().array() += 1 - used.array();
    PackedMatrix factor = pack_lower(within);
    if (invert_factor(factor, features_)) return false;
    const std::vector<double> whitening =
        to_vector(unpack_lower(factor, features_) * used.asDiagonal());
    const std::vector<double> means =
        times_transposed({shifts_.data(), form_.classes, features_}, {whitening, features_});
    PackedMatrix spread(packed_size(features_));
    add_outer_products(spread, {means, features_}, 1 / static_cast<double>(populated_.size()));
    std::vector<double> unseen = whitening;
    scale_columns(unseen, deviations(added_variances()));
    add_scaled(spread, gram({unseen, features_}), -1);
    if (!as_vector(spread).allFinite()) return false;
    const Eigensystem axes = eigensystem(spread, features_);
    basis_ = times({axes.vectors.data(), std::min(depth_, features_), features_},
                   {whitening, features_});
    basis_.resize(depth_ * features_);
    round_to(arithmetic_, basis_);
    return as_vector(basis_).allFinite();
  }

  /// The nearest mean, on as many coordinates as the means span.
  [[nodiscard]] ScoreForm guesser() const {
    const Index width = std::min(depth_, std::ssize(populated_));
    const RowMatrix means = as_matrix(rotated_means_, depth_).leftCols(width);
    ScoreForm form = make_affine_form(to_vector(-2 * means), std::vector<double>(width));
    for (Index k = 0; k < form_.classes; ++k) {
      form.bias[k] = form_.bias[k] + means.row(k).squaredNorm();
      if (std::isinf(form_.offsets[k])) form.offsets[k] = form_.offsets[k];
    }
    return form;
  }

  /// With z = (x - mean) / spreads: no value in the usual kernel exceeds `gain` |z|, and its
  /// distance falls short by at most `share` of itself plus `error` |z|^2.
  struct KernelError {
    double gain;
    double error;
  };

  [[nodiscard]] KernelError kernel_error(Index k) const {
    if (form_.is_spectral(k)) {
      const Spectrum& spectrum = form_.spectra[k];
      const double scale = as_vector(spectrum.scales).cwiseProduct(as_vector(spreads_)).maxCoeff();
      const double stretch = spectrum.rank() == 0 ? 1 : -1 / spectrum.weights[0];
      const auto rank = static_cast<double>(spectrum.rank());
      // The axes are orthogonal only to the rounding of the longest.
      const double skew = 16 * float64_roundoff * stretch * rank;
      return {scale * std::sqrt(stretch),
              ((2 * std::sqrt(rank) + 4) * sum_error() + skew) * scale * scale};
    }
    double square = 0;
    for (Index i = 0; i < features_; ++i) {
      square += as_vector(form_.whitening[k].subspan(packed_size(i), i + 1))
                    .cwiseProduct(as_vector(spreads_).head(i + 1))
                    .squaredNorm();
    }
    return {std::sqrt(square), square * sum_error() * sum_error() / share};
  }

  /// Empty if the class has no rows, or its covariance overflows in the basis.
  [[nodiscard]] PackedMatrix marginal_whitening(Index k) const {
    if (form_.bias[k] != 0) return {};
    PackedMatrix matrix = Covariance(model_, k).along(basis());
    const double rounding = 8 * static_cast<double>(features_) * float64_roundoff *
                            sum_of(packed_diagonal(matrix, depth_));
    for (Index i = 0; i < depth_; ++i) matrix[packed_index(i, i)] += ridge + rounding;
    if (!(rounding < 1e10) || invert_factor(matrix, depth_)) return {};
    return matrix;
  }

  void add_class(Index k) {
    std::int16_t* triangle = &filter_.triangles[k * filter_.triangle_size()];
    std::fill_n(triangle, filter_.triangle_size(), 0);
    std::fill_n(&filter_.scales[k * depth_], depth_, 0);
    std::fill_n(&filter_.shifts[k * depth_], depth_, 0);
    const PackedMatrix whitening = marginal_whitening(k);
    if (whitening.empty()) return;
    // Two splits take a share each. Two more cover the rounding of sums of squares.
    const double weakened = std::sqrt(1 - 4 * share);
    double rounded_off = 0;
    double shift_square = 0;
    for (Index i = 0; i < depth_; ++i) {
      const auto row = as_vector(std::span(whitening).subspan(packed_size(i), i + 1));
      const double step = row.norm() / integer_length;
      std::int16_t* out = triangle + filter_stage_start(i / filter_stage) + i % filter_stage * 2;
      for (Index j = 0; j <= i; ++j) {
        const auto whole = static_cast<std::int16_t>(row[j] / step + std::copysign(0.5, row[j]));
        out[j / 2 * 2 * filter_stage + j % 2] = whole;
        rounded_off += std::pow(row[j] - whole * step, 2);
      }
      const double shift = row.dot(as_vector(rotated_means_).segment(k * depth_, i + 1));
      shift_square += shift * shift;
      filter_.scales[k * depth_ + i] = static_cast<float>(weakened * step / integer_length);
      filter_.shifts[k * depth_ + i] = static_cast<float>(weakened * shift);
    }
    // A GPU adds the products up in float32.
    const double product_error =
        1.05 * (std::sqrt(rounded_off) +
                static_cast<double>(depth_ + 5) * float32_roundoff * as_vector(whitening).norm());
    // |z| is at most the row's size plus this. Its second term is for the mean's rounding.
    const double away =
        shifts_.row(k).transpose().cwiseProduct(as_vector(scales_)).norm() +
        2 * roundoff() * as_vector(form_.mean_of(k)).cwiseProduct(as_vector(scales_)).norm();
    const KernelError kernel = kernel_error(k);
    const double by_size = rotation_error_ * rotation_error_ / ridge + kernel.error;
    const double split = 1 + 1 / share;
    // Each 2 is from (a + b)^2 <= 2 a^2 + 2 b^2.
    filter_.slack[k] = {
        static_cast<float>(2 * (by_size + split * product_error * product_error)),
        static_cast<float>(
            2 * (by_size * away * away + split * std::pow(2 * float32_roundoff, 2) * shift_square)),
        static_cast<float>(std::min(1e15 / kernel.gain, 1e12) - away)};
  }

  const ScoreForm& form_;
  const ModelData& model_ = form_.model->data();
  DataType arithmetic_;
  Index depth_;
  Index features_ = form_.features;
  std::vector<Index> populated_;
  std::vector<double> centre_ = std::vector<double>(features_);
  std::vector<double> spreads_;  ///< The roots of the classes' mean variances.
  std::vector<double> scales_;   ///< Their inverses.
  RowMatrix shifts_ = RowMatrix::Zero(form_.classes, features_);  ///< Means less the centre.
  std::vector<double> basis_;
  std::vector<double> rotated_means_;
  double rotation_error_ = 0;  ///< Of a rotated and rounded row, over its size.
  ClassFilter filter_;
};

}  // namespace

std::shared_ptr<const ClassFilter> make_class_filter(const ScoreForm& form, DataType arithmetic,
                                                     Index depth) {
  return FilterMaker(form, arithmetic, depth).make();
}

}  // namespace batchbayes::detail
