#include "core/evaluate/stack/permuted_lda.hpp"

#include "core/algebra/scatter.hpp"
#include "core/evaluate/stack/fold_covariances.hpp"
#include "core/fit/estimation.hpp"

namespace batchbayes::detail {
namespace {

/// Nearer to singular than this, the estimator has to judge.
constexpr double least_share = 1e-7;

bool is_shrunk(const FitOptions& options) {
  return options.shrinkage > 0 || options.shrinkage_rule != ShrinkageRule::fixed;
}

}  // namespace

bool PermutedLda::pays(const StackDesign& design) {
  constexpr Index fits_a_decomposition = 20;
  const FitOptions& options = design.options;
  return has_quick_fit(options) && traits_of(options.statistics_kind()).has_pooled_matrix() &&
         (!is_shrunk(options) || options.shrinkage_target == ShrinkageTarget::identity) &&
         design.how.permutations >= fits_a_decomposition;
}

void PermutedLda::multiply(const RowMatrix& a, const RowMatrix& b, RowMatrix& result) const {
  result.resize(a.rows(), b.rows());
  const Product product{rows_of(a), rows_of(b), result.data()};
  backend_.multiply({&product, 1});
}

void PermutedLda::run(const Slice& slice, std::span<const Labelling> labellings,
                      const std::function<void(Index)>& on_done) {
  // Few enough for the cache, or enough to repay a trip to a device.
  const Index step =
      backend_.id() == Backend::cuda ? 1024 : std::max<Index>(8, 64 / (classes_ - 1));
  for (Index fold = 0; fold < design_.folds(); ++fold) {
    const bool is_ordinary = decompose(slice, fold);
    for (Index first = 0; first < std::ssize(labellings); first += is_ordinary ? step : 1) {
      const auto some = labellings.subspan(
          first, std::min(is_ordinary ? step : 1, std::ssize(labellings) - first));
      is_ordinary ? score(slice, fold, some) : judge_.fit_and_record({slice, some[0], fold});
      on_done(std::ssize(some));
    }
  }
}

bool PermutedLda::decompose(const Slice& slice, Index fold) {
  const FitOptions& options = design_.options;
  if (design_.has_gaps(slice)) return false;
  features_ = slice.features;
  RowMatrix rows =
      as_matrix(slice.values, features_)(design_.how.splits[fold].training, Eigen::all);
  const Eigen::RowVectorXd centre = rows.row(0) + (rows.rowwise() - rows.row(0)).colwise().mean();
  rows.rowwise() -= centre;
  // Without regularisation units do not matter, and these suit the decomposition best.
  const bool is_plain = !is_shrunk(options) && options.ridge == 0;
  Eigen::RowVectorXd scales = Eigen::RowVectorXd::Ones(features_);
  for (Index j = 0; (is_plain || options.standardise) && j < features_; ++j) {
    const double variance = rows.col(j).squaredNorm() / static_cast<double>(rows.rows());
    if (least_share * variance <= rounding_variance(widened(design_.x.first.type), centre[j], 0))
      return false;
    scales[j] = 1 / std::sqrt(variance);
  }
  rows = rows * scales.asDiagonal();
  if (!std::isnormal(std::pow(rows.squaredNorm(), 2))) return false;
  const Scatter total = Scatter::of_rows(to_vector(rows), features_);
  const Eigensystem spectrum = total.spectrum();
  eigenvalues_ = as_vector(spectrum.values).transpose();
  RowMatrix axes = as_matrix(spectrum.vectors, features_);
  if (!total.is_packed()) axes.rowwise().normalize();
  multiply(axes, rows, training_);
  by_row_ = training_.transpose();
  Array<double> buffer;
  const Rows test = design_.test_rows(slice, fold, buffer);
  rows = (Eigen::Map<const RowMatrix>(test.values, test.count, features_).rowwise() - centre) *
         scales.asDiagonal();
  multiply(rows, axes, test_);
  return true;
}

void PermutedLda::score(const Slice& slice, Index fold, std::span<const Labelling> labellings) {
  const std::vector<Index>& rows = design_.how.splits[fold].training;
  const Index later = classes_ - 1;
  const Index count = std::ssize(labellings);
  indicators_.resize(count * later, std::ssize(rows));
  for (Index at = 0; at < indicators_.rows(); ++at) {
    const std::span<const std::int32_t> classes = labellings[at / later].classes;
    const auto k = static_cast<std::int32_t>(1 + at % later);
    std::ranges::transform(rows, indicators_.row(at).data(),
                           [&](Index row) { return static_cast<int>(classes[row] == k); });
  }
  multiply(indicators_, training_, sums_);
  weights_.setZero(count * later, eigenvalues_.size());
  intercepts_.resize(count * later);
  std::vector<bool> is_solved(count);
  for (Index i = 0; i < count; ++i) is_solved[i] = solve(labellings[i], fold, i * later);
  multiply(weights_, test_, scores_);
  for (Index i = 0; i < count; ++i) {
    const StackProblem problem{slice, labellings[i], fold};
    if (!is_solved[i]) {
      judge_.fit_and_record(problem);
      continue;
    }
    for (Index at = i * later; at < (i + 1) * later; ++at)
      scores_.row(at).array() += intercepts_[at];
    judge_.record(problem, {scores_.row(i * later).data(), later, scores_.cols()});
  }
}

bool PermutedLda::solve(const Labelling& labelling, Index fold, Index place) {
  const FitOptions& options = design_.options;
  const auto rows = static_cast<double>(training_.cols());
  counts_.resize(classes_);
  between_.setZero(classes_, eigenvalues_.size());
  counts_[0] = rows;
  // The rows add up to 0.
  for (Index k = 1; k < classes_; ++k) {
    counts_[0] -= counts_[k] = indicators_.row(place + k - 1).sum();
    between_.row(0) -= between_.row(k) = sums_.row(place + k - 1);
  }
  if (counts_.minCoeff() < 2) return false;
  for (Index k = 0; k < classes_; ++k) between_.row(k) *= 1 / std::sqrt(counts_[k]);

  const double divisor = divisor_of(options, rows, classes_);
  const double trace = eigenvalues_.sum() - between_.squaredNorm();
  const Regulariser regulariser(shrinkage(labelling, fold, trace), ShrinkageTarget::identity,
                                options.ridge, trace / divisor / static_cast<double>(features_));
  const double scale = regulariser.off_diagonal / divisor;
  diagonal_ = scale * eigenvalues_.array() + regulariser.added;
  const double least = eigenvalues_.size() < features_ ? regulariser.added : diagonal_.minCoeff();
  if (!(least > least_share * diagonal_[0])) return false;
  diagonal_ = diagonal_.cwiseInverse();
  solved_ = between_ * diagonal_.asDiagonal();
  capacitance_.setIdentity(classes_, classes_);
  for (Index k = 0; k < classes_; ++k) {
    for (Index other = 0; other <= k; ++other)
      capacitance_(k, other) -= scale * solved_.row(k).dot(between_.row(other));
  }
  factor_.compute(capacitance_);
  const Eigen::MatrixXd& lower = factor_.matrixLLT();
  if (factor_.info() != Eigen::Success || !(std::pow(lower.diagonal().minCoeff(), 2) > least_share))
    return false;
  // Row by row, since the general solver is slow to start for so few.
  for (Index k = 0; k < classes_; ++k) {
    for (Index other = 0; other < k; ++other)
      solved_.row(k) -= lower(k, other) * solved_.row(other);
    solved_.row(k) *= 1 / lower(k, k);
  }
  for (Index k = classes_ - 1; k >= 0; --k) {
    for (Index other = k + 1; other < classes_; ++other)
      solved_.row(k) -= lower(other, k) * solved_.row(other);
    solved_.row(k) *= 1 / lower(k, k);
  }
  const auto intercept = [&](Index k) {
    return std::log(prior_weight(options, k, counts_[k])) -
           solved_.row(k).dot(between_.row(k)) / (2 * counts_[k]);
  };
  const double of_first = intercept(0);
  for (Index k = 1; k < classes_; ++k) {
    weights_.row(place + k - 1) =
        solved_.row(k) * (1 / std::sqrt(counts_[k])) - solved_.row(0) * (1 / std::sqrt(counts_[0]));
    intercepts_[place + k - 1] = intercept(k) - of_first;
  }
  return true;
}

double PermutedLda::shrinkage(const Labelling& labelling, Index fold, double trace) const {
  const ShrinkageRule rule = design_.options.shrinkage_rule;
  if (rule == ShrinkageRule::fixed) return design_.options.shrinkage;
  const auto rows = static_cast<double>(training_.cols());
  double square = eigenvalues_.squaredNorm();
  for (Index k = 0; k < classes_; ++k) {
    square -= 2 * between_.row(k).cwiseAbs2().dot(eigenvalues_);
    for (Index other = 0; other < classes_; ++other)
      square += std::pow(between_.row(k).dot(between_.row(other)), 2);
  }
  square /= rows * rows;
  double fourth = 0;
  if (rule == ShrinkageRule::ledoit_wolf) {
    const RowMatrix means = counts_.cwiseSqrt().cwiseInverse().asDiagonal() * between_;
    for (Index i = 0; i < by_row_.rows(); ++i) {
      const Index k = labelling.classes[design_.how.splits[fold].training[i]];
      fourth += std::pow((by_row_.row(i) - means.row(k)).squaredNorm(), 2);
    }
  }
  return shrinkage_by(
      rule, {square, trace / rows, std::pow(trace / rows, 2) / static_cast<double>(features_),
             (fourth / rows - square) / rows, rows});
}

}  // namespace batchbayes::detail
