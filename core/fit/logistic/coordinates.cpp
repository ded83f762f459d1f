#include "core/fit/logistic/coordinates.hpp"

#include <algorithm>

#include "core/algebra/dependent_columns.hpp"

namespace batchbayes::detail {

Coordinates::Coordinates(const StatisticsData& statistics, double penalty,
                         const ComputeBackend& backend, ModelData& model)
    : features_(model.feature_count()) {
  const std::vector<Moment> by_feature = overall_moments(statistics.moments);
  std::vector<Index> constant;
  for (Index j = 0; j < features_; ++j) {
    Moment overall = by_feature[j];
    if (!model.options.has_free_intercept())
      overall = {overall.weight, 0, overall.scatter + overall.weight * overall.mean * overall.mean};
    const bool varies = !is_constant(overall, statistics.input_type);
    (varies ? kept_ : constant).push_back(j);
    model.centre.push_back(overall.mean);
    model.variances.push_back(varies ? overall.scatter / overall.weight : 0);
  }
  // Under a penalty a constant's coefficient is 0 anyway.
  if (!model.options.is_penalised() || kept_.empty()) drop_features(model, constant, "is constant");
  if (statistics.moments.shape == ScatterShape::pooled && statistics.moments.rows() > size() &&
      model.options.l1 == 0)
    whiten(statistics, penalty, backend, model);
  scales_ = (as_vector(model.variances)(kept_).array() + penalty).rsqrt();
}

void Coordinates::whiten(const StatisticsData& statistics, double penalty,
                         const ComputeBackend& backend, ModelData& model) {
  const Moments& moments = statistics.moments;
  const auto weights = as_vector(model.class_weights);
  const RowMatrix shifts =
      as_matrix(model.means, features_).rowwise() - as_vector(model.centre).transpose();
  PackedMatrix scatter = pooled_scatter(moments).packed();
  add_outer_products(scatter, rows_of(weights.cwiseSqrt().asDiagonal() * shifts), 1);
  RowMatrix total = unpack_symmetric(scatter, features_) / weights.sum();
  total.diagonal().array() += penalty;
  Index rows = 0;
  for (const ClassMoments& one : moments.classes) rows += one.rows;

  for (int attempt = 0; attempt < 2; ++attempt) {
    const PackedMatrix covariance = pack_lower(total(kept_, kept_));
    VarianceScale scale{packed_diagonal(covariance, size()), {}};
    for (const Index j : kept_) {
      scale.noise.push_back(summation_noise(total(j, j)) +
                            rounding_variance(statistics.input_type, model.centre[j], total(j, j)));
    }
    PackedMatrix factor = covariance;
    PackedMatrix* const matrix = &factor;
    if (!backend.invert_factors({&matrix, 1}, size())[0] &&
        !first_dependent_column(factor, scale)) {
      whitening_ = unpack_lower(factor, size());
      return;
    }
    // Otherwise standardising has to do.
    if (penalty > 0 || rows <= size() + moments.class_count()) return;
    std::vector<Index> dependent;
    for (const Dependence& dependence : find_dependent_columns(covariance, scale))
      dependent.push_back(kept_[dependence.column]);
    drop_features(model, dependent, "is a linear combination of earlier features");
    for (const Index j : dependent) {
      std::erase(kept_, j);
      model.variances[j] = 0;
    }
  }
}

RowMatrix Coordinates::to_features(const RowMatrix& coefficients) const {
  RowMatrix kept =
      is_whitened()
          ? RowMatrix(as_matrix(times(rows_of(coefficients), rows_of(whitening_)), size()))
          : RowMatrix(coefficients * scales_.asDiagonal());
  if (size() == features_) return kept;
  RowMatrix all = RowMatrix::Zero(coefficients.rows(), features_);
  all(Eigen::all, kept_) = kept;
  return all;
}

RowMatrix Coordinates::from_features(RowMatrix rows) const {
  if (size() < features_) rows = rows(Eigen::all, kept_).eval();
  if (is_whitened()) return as_matrix(times_transposed(rows_of(rows), rows_of(whitening_)), size());
  rows.array().rowwise() *= scales_.transpose().array();
  return rows;
}

RowMatrix Coordinates::coefficients_of(const RowMatrix& coefficients) const {
  const RowMatrix kept = coefficients(Eigen::all, kept_);
  if (!is_whitened()) return kept * scales_.cwiseInverse().asDiagonal();
  return whitening_.triangularView<Eigen::Lower>().solve<Eigen::OnTheRight>(kept);
}

RowMatrix Coordinates::penalty_matrix() const {
  if (is_whitened()) return unpack_symmetric(gram(rows_of(whitening_)), size());
  return scales_.cwiseAbs2().asDiagonal();
}

bool Coordinates::suit_float32() const {
  // Beyond this, scores are differences of terms so large that their rounding shows.
  constexpr double most_inflation = 1e4;
  const double inflation = is_whitened()
                               ? (whitening_ * scales_.cwiseInverse().asDiagonal()).squaredNorm() /
                                     static_cast<double>(size())
                               : 1;
  return scales_.minCoeff() > 1e-15 && scales_.maxCoeff() < 1e15 && inflation < most_inflation;
}

}  // namespace batchbayes::detail
