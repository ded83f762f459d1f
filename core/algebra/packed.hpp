// Symmetric and lower-triangular matrices are stored packed by rows: row i holds columns 0 to i.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

using PackedMatrix = std::vector<double>;
/// The first column at which Cholesky factorisation broke down, if it did.
using Breakdown = std::optional<Index>;

constexpr Index packed_size(Index order) { return order * (order + 1) / 2; }

/// Requires column <= row.
constexpr Index packed_index(Index row, Index column) { return packed_size(row) + column; }

inline std::vector<double> packed_diagonal(std::span<const double> packed, Index order) {
  std::vector<double> diagonal(order);
  for (Index j = 0; j < order; ++j) diagonal[j] = packed[packed_index(j, j)];
  return diagonal;
}

/// Row-major, with zeros above the diagonal.
inline std::vector<double> unpacked_lower(std::span<const double> packed, Index order) {
  std::vector<double> square(order * order);
  for (Index i = 0; i < order; ++i) std::copy_n(&packed[packed_size(i)], i + 1, &square[i * order]);
  return square;
}

/// Adds scale * v v'.
inline void add_outer_product(std::span<double> packed, std::span<const double> v, double scale) {
  for (Index i = 0; i < std::ssize(v); ++i) {
    const double scaled = scale * v[i];
    double* row = &packed[packed_size(i)];
    for (Index j = 0; j <= i; ++j) row[j] += scaled * v[j];
  }
}

/// Of a row-major matrix.
template <Real T>
std::vector<T> transposed(std::span<const double> matrix, Index columns) {
  const Index rows = std::ssize(matrix) / columns;
  std::vector<T> result(matrix.size());
  for (Index at = 0; at < std::ssize(matrix); ++at)
    result[at % columns * rows + at / columns] = static_cast<T>(matrix[at]);
  return result;
}

inline void add_scaled(std::span<double> sum, std::span<const double> term, double scale) {
  for (Index i = 0; i < std::ssize(sum); ++i) sum[i] += scale * term[i];
}

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

inline double sum_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end());
}

inline void multiply(std::span<double> values, double factor) {
  for (double& value : values) value *= factor;
}

inline void round_to(DataType arithmetic, std::span<double> values) {
  if (arithmetic != DataType::float32) return;
  for (double& value : values) value = static_cast<float>(value);
}

/// Multiplies each row of a row-major matrix by `scales`, element by element.
inline void scale_columns(std::span<double> matrix, std::span<const double> scales) {
  for (std::size_t first = 0; first < matrix.size(); first += scales.size()) {
    for (std::size_t j = 0; j < scales.size(); ++j) matrix[first + j] *= scales[j];
  }
}

inline std::vector<double> deviations(std::span<const double> variances) {
  std::vector<double> roots(variances.begin(), variances.end());
  for (double& value : roots) value = std::sqrt(value);
  return roots;
}

/// 0 for a variance of 0.
inline std::vector<double> inverse_deviations(std::span<const double> variances) {
  std::vector<double> scales = deviations(variances);
  for (double& value : scales) value = value > 0 ? 1 / value : 0;
  return scales;
}

}  // namespace batchbayes::detail
