#include "core/logistic/problem.hpp"

#include <Eigen/Cholesky>
#include <cmath>

#include <limits>

namespace batchbayes::detail {

using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

VectorXd flattened(const RowMatrix& rows) {
  return Eigen::Map<const VectorXd>(rows.data(), rows.size());
}

/// `values` itself if it lies on the host, and otherwise `copy`, filled from it.
template <class T>
std::span<const T> on_host(std::span<const T> values, MemorySpace space, void* stream,
                           const ComputeBackend& backend, std::vector<T>& copy) {
  if (space == MemorySpace::host || values.empty()) return values;
  copy.resize(values.size());
  backend.download(copy.data(), values.data(), static_cast<Index>(values.size_bytes()), stream);
  return copy;
}

}  // namespace

LogisticProblem::LogisticProblem(const TrainingSet& rows, const Coordinates& coordinates,
                                 const ModelData& model, std::vector<double> class_weights,
                                 double l2, const ComputeBackend& backend, Index tile_rows)
    : rows_(rows),
      coordinates_(coordinates),
      model_(model),
      class_weights_(std::move(class_weights)),
      l2_(l2),
      backend_(backend),
      tile_rows_(tile_rows),
      objective_(backend.make_objective(tile_rows)) {
  const VectorXd totals = as_vector(model.class_weights).cwiseProduct(as_vector(class_weights_));
  for (Index k = 0; k < totals.size(); ++k) {
    if (totals[k] > 0) active_.push_back(k);
  }
  total_weight_ = totals.sum();
  shares_ = totals(active_) / total_weight_;
  const RowMatrix shifts =
      as_matrix(model.means, model.feature_count()).rowwise() - as_vector(model.centre).transpose();
  means_ = coordinates.from_features(shifts(active_, Eigen::all));
}

void LogisticProblem::expand(const VectorXd& point, double inactive,
                             std::vector<double>& coefficients,
                             std::vector<double>& intercept) const {
  RowMatrix all = RowMatrix::Zero(model_.class_count(), model_.feature_count());
  all(active_, Eigen::all) = coordinates_.to_features(by_class(point).rightCols(width() - 1));
  coefficients = to_vector(all);
  intercept.assign(model_.classes.size(), inactive);
  for (Index a = 0; a < std::ssize(active_); ++a) intercept[active_[a]] = by_class(point)(a, 0);
}

Evaluated LogisticProblem::evaluate(const VectorXd& point) {
  const Index features = model_.feature_count();
  const Index classes = model_.class_count();
  std::vector<double> coefficients;
  std::vector<double> intercept;
  expand(point, -infinity, coefficients, intercept);
  const auto weights = as_matrix(coefficients, features);
  // Sparse rows are never centred, so the centre moves into the intercepts and back out below.
  std::vector<double> centre = model_.centre;
  if (rows_.is_sparse()) {
    for (Index k = 0; k < classes; ++k) intercept[k] -= weights.row(k).dot(as_vector(centre));
    centre.assign(features, 0);
  }
  LogisticSums sums(features, classes);
  rows_.for_each_batch([&](const TrainingBatch& batch, Index number) {
    objective_->add(batch, number, {centre, coefficients, intercept, class_weights_}, sums);
  });

  const Eigen::Map<const VectorXd> by_intercept(sums.intercept(), classes);
  RowMatrix by_coefficient =
      Eigen::Map<const RowMatrix>(sums.coefficients(0), classes, features) + l2_ * weights;
  if (rows_.is_sparse()) by_coefficient -= by_intercept * as_vector(model_.centre).transpose();
  RowMatrix gradient(active_.size(), width());
  gradient << by_intercept(active_),
      coordinates_.from_features(by_coefficient(active_, Eigen::all));
  const double penalty = l2_ > 0 ? l2_ / 2 * weights.squaredNorm() : 0;
  return {point, (sums.loss() + penalty) / total_weight_, flattened(gradient) / total_weight_,
          sums.loss() / total_weight_, sums.errors() == 0};
}

// A class's curvature comes from the rows that it competes for, which lie between the centre and
// its own mean. Measured from there, its intercept and coefficients are nearly independent.
VectorXd LogisticProblem::precondition(const VectorXd& gradient) const {
  constexpr double way = 0.7;
  RowMatrix step = by_class(gradient);
  auto slopes = step.rightCols(width() - 1);
  if (coordinates_.is_whitened()) {
    slopes -= (way * step.col(0)).asDiagonal() * means_;
    step.col(0) -= way * slopes.cwiseProduct(means_).rowwise().sum();
  }
  return flattened(shares_.cwiseInverse().asDiagonal() * step);
}

Evaluated LogisticProblem::starting_point() {
  const VectorXd log_shares = shares_.array().log();
  const auto centred = [](const RowMatrix& rows) {
    return flattened(rows.rowwise() - rows.colwise().mean());
  };
  RowMatrix start = RowMatrix::Zero(std::ssize(active_), width());
  if (coordinates_.is_whitened()) {
    const VectorXd frequencies = as_vector(model_.priors)(active_);
    const MatrixXd within = MatrixXd::Identity(width() - 1, width() - 1) -
                            means_.transpose() * (frequencies.asDiagonal() * means_);
    const RowMatrix slopes = within.ldlt().solve(means_.transpose()).transpose();
    RowMatrix of_lda(start.rows(), width());
    of_lda << log_shares - slopes.cwiseProduct(means_).rowwise().sum() / 2, slopes;
    // Far out, the gradient would vanish before any step had shown why.
    constexpr double farthest = 10;
    if (of_lda.allFinite() && slopes.lpNorm<Eigen::Infinity>() < farthest) {
      Evaluated evaluated = evaluate(centred(of_lda));
      if (evaluated.value < -shares_.dot(log_shares)) return evaluated;
    }
  }
  start.col(0) = log_shares;
  return evaluate(centred(start));
}

/// The weighted sum of (1, z)(1, z)'.
MatrixXd LogisticProblem::second_moments(const ClassMoments& moments) const {
  VectorXd mean(width());
  mean << 1,
      coordinates_.from_features((as_vector(moments.mean) - as_vector(model_.centre)).transpose())
          .transpose();
  MatrixXd sum = moments.weight * mean * mean.transpose();
  const RowMatrix half =
      coordinates_.from_features(unpack_symmetric(moments.scatter, model_.feature_count()));
  sum.bottomRightCorner(width() - 1, width() - 1) += coordinates_.from_features(half.transpose());
  return sum;
}

// The block of classes a and b is a scatter matrix with the weights p_a p_b, so the backend's own
// scoring and covariance kernels form it.
MatrixXd LogisticProblem::loss_hessian(const VectorXd& point) {
  const Index classes = model_.class_count();
  std::vector<double> coefficients;
  std::vector<double> intercept;
  expand(point, -infinity, coefficients, intercept);
  ScoreForm form = make_affine_form(to_vector(-2 * as_matrix(coefficients, model_.feature_count())),
                                    model_.centre);
  form.bias = to_vector(-2 * as_vector(intercept));
  const auto scorer = backend_.make_scorer(
      {std::make_shared<const ScoreForm>(std::move(form)), nullptr}, tile_rows_);

  struct Pair {
    Index a;
    Index b;
    std::unique_ptr<MomentAccumulator> moments;
  };
  std::vector<Pair> pairs;
  for (Index a = 0; a < std::ssize(active_); ++a) {
    for (Index b = 0; b < a; ++b)
      pairs.push_back(
          {a, b,
           backend_.make_accumulator(ScatterShape::per_class, model_.feature_count(), tile_rows_)});
  }
  rows_.for_each_batch([&](const TrainingBatch& whole, Index /*number*/) {
    const std::vector<std::int32_t> one_class(whole.class_of_code.size());
    for_each_block(whole.x, [&](const MatrixView& block, Index first, RowBuffer& buffer) {
      TrainingBatch batch = whole.part(buffer.dense(block), first);
      const MatrixView& x = batch.x;
      std::vector<std::int32_t> codes;
      std::vector<double> row_weights;
      batch.codes = on_host(batch.codes, batch.code_space, x.stream, backend_, codes);
      batch.weights =
          on_host(batch.weights.values, batch.weights.space, x.stream, backend_, row_weights);
      Array<double> proba(x.rows * classes);
      // Only rows of weight 0 can be bad by now.
      for (const Index row : scorer->score(x, {.proba = proba.data(), .lists_bad_rows = true}))
        std::fill_n(&proba[row * classes], classes, 0);
      std::vector<double> weights(x.rows);
      for (const Pair& pair : pairs) {
        for (Index row = 0; row < x.rows; ++row) {
          weights[row] = batch.weight_of(row) * class_weights_[batch.class_of(row)] *
                         proba[row * classes + active_[pair.a]] *
                         proba[row * classes + active_[pair.b]];
        }
        pair.moments->add({x, batch.codes, MemorySpace::host, one_class, 1, weights});
      }
    });
  });

  MatrixXd hessian = MatrixXd::Zero(point.size(), point.size());
  const auto block_of = [&](Index a, Index b) {
    return hessian.block(a * width(), b * width(), width(), width());
  };
  for (const Pair& pair : pairs) {
    Moments moments = pair.moments->release();
    moments.grow(1);
    const MatrixXd block = second_moments(moments.classes[0]) / total_weight_;
    block_of(pair.a, pair.a) += block;
    block_of(pair.b, pair.b) += block;
    block_of(pair.a, pair.b) = block_of(pair.b, pair.a) = -block;
  }
  return hessian;
}

MatrixXd LogisticProblem::hessian(const VectorXd& point) {
  MatrixXd hessian = loss_hessian(point);
  const RowMatrix transform =
      coordinates_.to_features(RowMatrix::Identity(width() - 1, width() - 1));
  const Index classes = std::ssize(active_);
  for (Index a = 0; a < classes; ++a) {
    if (l2_ > 0)
      hessian.block(a * width() + 1, a * width() + 1, width() - 1, width() - 1) +=
          l2_ / total_weight_ * transform * transform.transpose();
    // The rows sum to zero throughout, so curvature across that changes no step.
    for (Index b = 0; b < classes; ++b)
      hessian.block(a * width(), b * width(), width(), width()).diagonal().array() += 1;
  }
  return hessian;
}

}  // namespace batchbayes::detail
