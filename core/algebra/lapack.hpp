// Dense algebra on the host, for matrices that are the size of a model. A call takes one thread,
// but for large factorisations.
#pragma once

#include <span>
#include <vector>

#include "core/algebra/packed.hpp"

namespace batchbayes::detail {

/// A row-major matrix that lies elsewhere.
struct Rows {
  const double* values;
  Index count;
  Index columns;

  Rows(const double* first, Index row_count, Index column_count)
      : values(first), count(row_count), columns(column_count) {}
  Rows(std::span<const double> all, Index column_count)
      : Rows(all.data(), std::ssize(all) / column_count, column_count) {}

  [[nodiscard]] std::span<const double> operator[](Index row) const {
    return {values + row * columns, static_cast<std::size_t>(columns)};
  }
};

/// a b
std::vector<double> times(Rows a, Rows b);
/// a b'
std::vector<double> times_transposed(Rows a, Rows b);
/// a a'
PackedMatrix gram(Rows a);
/// a a, for measuring the library.
void square_of(const float* a, Index order, float* product);
void square_of(const double* a, Index order, double* product);
/// Adds scale a' a.
void add_outer_products(std::span<double> packed, Rows a, double scale);

/// One of several independent products, whose row-major result is a b', or with `over_rows` the
/// lower triangle of a' a.
struct Product {
  Rows a;
  Rows b;
  double* result;
  bool over_rows = false;
};

void form_products(std::span<const Product> products);

/// While one lives, OpenBLAS keeps to one thread: its own would compete with ours, and their number
/// would change the bits. Every call here holds one. A job of many small calls holds one
/// throughout, so that the setting does not change back and forth.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();
};

struct Eigensystem {
  std::vector<double> values;   ///< Descending.
  std::vector<double> vectors;  ///< One a row.
};

Eigensystem eigensystem(std::span<const double> packed, Index order);

/// Replaces a covariance with the inverse of its Cholesky factor, or says where that broke down.
Breakdown invert_factor(PackedMatrix& packed, Index order);
/// Replaces the lower triangle of a row-major symmetric matrix with its Cholesky factor.
Breakdown factor_in_place(double* square, Index order);

/// The row-major inverse of a whitening matrix, with zeros for the features that that has dropped.
std::vector<double> cholesky_factor(std::span<const double> whitening, Index order);
/// a times that inverse, for an `a` that has zeros for those features.
std::vector<double> times_cholesky_factor(Rows a, std::span<const double> whitening);

}  // namespace batchbayes::detail
