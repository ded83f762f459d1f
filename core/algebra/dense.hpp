// Between packed storage and Eigen, for the code where clarity matters more than speed.
#pragma once

#include <Eigen/Core>
#include <span>

#include "core/algebra/lapack.hpp"

namespace batchbayes::detail {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<const Eigen::VectorXd> as_vector(std::span<const double> values) {
  return {values.data(), std::ssize(values)};
}

inline Eigen::Map<const RowMatrix> as_matrix(std::span<const double> values, Index columns) {
  return {values.data(), std::ssize(values) / columns, columns};
}

inline Rows rows_of(const RowMatrix& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols()};
}

inline RowMatrix unpack_lower(std::span<const double> packed, Index order) {
  RowMatrix lower = RowMatrix::Zero(order, order);
  for (Index i = 0; i < order; ++i) {
    lower.row(i).head(i + 1) = as_vector(packed.subspan(packed_size(i), i + 1));
  }
  return lower;
}

inline RowMatrix unpack_symmetric(std::span<const double> packed, Index order) {
  return unpack_lower(packed, order).selfadjointView<Eigen::Lower>();
}

inline PackedMatrix pack_lower(const RowMatrix& matrix) {
  PackedMatrix packed(packed_size(matrix.rows()));
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j <= i; ++j) packed[packed_index(i, j)] = matrix(i, j);
  }
  return packed;
}

inline std::vector<double> to_vector(const RowMatrix& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

}  // namespace batchbayes::detail
