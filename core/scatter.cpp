#include "core/scatter.hpp"

#include <algorithm>
#include <limits>

namespace batchbayes::detail {
namespace {

double packed_inner_product(std::span<const double> a, std::span<const double> b, Index order) {
  return 2 * dot(a, b) - dot(packed_diagonal(a, order), packed_diagonal(b, order));
}

}  // namespace

Scatter Scatter::of_rows(std::vector<double> rows, Index features) {
  Scatter scatter(features);
  scatter.values_ = std::move(rows);
  return scatter;
}

Scatter Scatter::of_packed(PackedMatrix packed, Index features) {
  Scatter scatter = of_rows(std::move(packed), features);
  scatter.is_packed_ = true;
  return scatter;
}

std::vector<double> Scatter::diagonal() const {
  if (is_packed_) return packed_diagonal(values_, features_);
  std::vector<double> squares(features_);
  for (Index i = 0; i < rows().count; ++i) {
    const auto row = rows()[i];
    for (Index j = 0; j < features_; ++j) squares[j] += row[j] * row[j];
  }
  return squares;
}

void Scatter::add(const Scatter& other, double factor) {
  if (factor == 0) return;
  if (other.is_packed_ ||
      (!is_packed_ && !keeps_rows(rows().count + other.rows().count, features_)))
    pack();
  if (other.is_packed_) return add_scaled(values_, other.values_, factor);
  if (is_packed_) return add_outer_products(values_, other.rows(), factor);
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
  detail::multiply(std::span(values_).last(other.values_.size()), std::sqrt(factor));
}

void Scatter::multiply(double factor) {
  if (factor == 0 && !is_packed_) values_ = std::vector<double>();
  detail::multiply(values_, is_packed_ ? factor : std::sqrt(factor));
}

void Scatter::rescale(std::span<const double> scales) {
  if (!is_packed_) return scale_columns(values_, scales);
  for (Index i = 0; i < features_; ++i) {
    double* row = &values_[packed_size(i)];
    for (Index j = 0; j <= i; ++j) row[j] = row[j] * scales[i] * scales[j];
  }
}

void Scatter::pack() {
  if (is_packed_) return;
  PackedMatrix matrix(packed_size(features_));
  add_outer_products(matrix, rows(), 1);
  values_ = std::move(matrix);
  is_packed_ = true;
}

PackedMatrix Scatter::packed() && {
  pack();
  return std::move(values_);
}

Eigensystem Scatter::spectrum() const {
  if (is_packed_) return eigensystem(values_, features_);
  // The products of the rows with each other have the same eigenvalues.
  const Index count = rows().count;
  Eigensystem small = eigensystem(gram(rows()), count);
  const double noise =
      count == 0 ? 0 : 4 * std::numeric_limits<double>::epsilon() * small.values[0];
  std::erase_if(small.values, [noise](double value) { return value <= noise; });
  small.vectors = times({small.vectors.data(), std::ssize(small.values), count}, rows());
  return small;
}

double inner_product(const Scatter& a, const Scatter& b) {
  if (a.is_packed_ && b.is_packed_) return packed_inner_product(a.values_, b.values_, a.features_);
  if (a.is_packed_) return packed_inner_product(a.values_, Scatter(b).packed(), a.features_);
  if (b.is_packed_) return inner_product(b, a);
  if (&a == &b) {
    const PackedMatrix products = gram(a.rows());
    return packed_inner_product(products, products, a.rows().count);
  }
  const std::vector<double> products = times_transposed(a.rows(), b.rows());
  return dot(products, products);
}

std::vector<double> kept_residuals(const ClassMoments& one) {
  const Index features = std::ssize(one.mean);
  std::vector<double> residuals = one.kept_rows;
  for (Index i = 0; i < std::ssize(one.kept_weights); ++i) {
    const auto row = std::span(residuals).subspan(i * features, features);
    add_scaled(row, one.mean, -1);
    multiply(row, std::sqrt(one.kept_weights[i]));
  }
  return residuals;
}

Scatter class_scatter(ClassMoments one) {
  const Index features = std::ssize(one.mean);
  return one.scatter.empty() ? Scatter::of_rows(kept_residuals(one), features)
                             : Scatter::of_packed(std::move(one.scatter), features);
}

Scatter pooled_scatter(const Moments& moments) {
  if (!moments.pooled_scatter.empty())
    return Scatter::of_packed(moments.pooled_scatter, moments.features);
  Index rows = 0;
  bool any_packed = false;
  for (const ClassMoments& one : moments.classes) {
    rows += one.rows;
    any_packed = any_packed || !one.scatter.empty();
  }
  if (any_packed || !keeps_rows(rows, moments.features)) {
    PackedMatrix sum(packed_size(moments.features));
    for (const ClassMoments& one : moments.classes) add_scatter_of(one, sum);
    return Scatter::of_packed(std::move(sum), moments.features);
  }
  Scatter sum(moments.features);
  for (const ClassMoments& one : moments.classes)
    sum.add(Scatter::of_rows(kept_residuals(one), moments.features), 1);
  return sum;
}

}  // namespace batchbayes::detail
