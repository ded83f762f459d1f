#include "core/model/covariance.hpp"

namespace batchbayes::detail {

std::vector<double> Covariance::whitening() const {
  return unpacked_lower(model_.whitening[index_], features_);
}

std::vector<double> Covariance::whiten(std::vector<double> rows) const {
  const LowRank* form = low_rank();
  if (form == nullptr) return times_transposed({rows, features_}, {whitening(), features_});
  scale_columns(rows, inverse_deviations(form->noise));
  form->shrink_along_axes(rows);
  return rows;
}

std::vector<double> Covariance::pull_back(std::vector<double> rows) const {
  const LowRank* form = low_rank();
  if (form == nullptr) return times({rows, features_}, {whitening(), features_});
  form->shrink_along_axes(rows);
  scale_columns(rows, inverse_deviations(form->noise));
  return rows;
}

std::vector<double> Covariance::colour(std::vector<double> rows) const {
  const LowRank* form = low_rank();
  if (form == nullptr)
    return times_transposed({rows, features_},
                            {cholesky_factor(model_.whitening[index_], features_), features_});
  form->stretch_along_axes(rows);
  scale_columns(rows, deviations(form->noise));
  return rows;
}

PackedMatrix Covariance::along(Rows basis) const {
  const LowRank* form = low_rank();
  if (form == nullptr)
    return gram({times_cholesky_factor(basis, model_.whitening[index_]), features_});
  std::vector<double> scaled(basis.values, basis.values + basis.count * features_);
  scale_columns(scaled, deviations(form->noise));
  PackedMatrix matrix = gram({scaled, features_});
  add_outer_products(matrix, {times_transposed(form->axes(), {scaled, features_}), basis.count}, 1);
  return matrix;
}

void Covariance::add_to(Scatter& scatter, std::span<double> diagonal, double share) const {
  const LowRank* form = low_rank();
  if (form == nullptr) {
    const std::vector<double> factor = cholesky_factor(model_.whitening[index_], features_);
    return scatter.add(Scatter::of_packed(gram({factor, features_}), features_), share);
  }
  std::vector<double> rows = form->loadings;
  scale_columns(rows, deviations(form->noise));
  scatter.add(Scatter::of_rows(std::move(rows), features_), share);
  add_scaled(diagonal, form->noise, share);
}

PackedMatrix packed_sum(Scatter scatter, std::span<const double> diagonal) {
  PackedMatrix matrix = std::move(scatter).packed();
  for (Index j = 0; j < std::ssize(diagonal); ++j) matrix[packed_index(j, j)] += diagonal[j];
  return matrix;
}

}  // namespace batchbayes::detail
