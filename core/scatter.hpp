#pragma once

#include "core/lapack.hpp"
#include "core/moments.hpp"

namespace batchbayes::detail {

/// A sum of outer products: as a packed matrix, or as their vectors while those take less room.
class Scatter {
 public:
  explicit Scatter(Index features) : features_(features) {}
  static Scatter of_rows(std::vector<double> rows, Index features);
  static Scatter of_packed(PackedMatrix packed, Index features);

  [[nodiscard]] Index features() const { return features_; }
  [[nodiscard]] bool is_packed() const { return is_packed_; }
  /// Unless it is packed.
  [[nodiscard]] Rows rows() const { return {values_, features_}; }
  [[nodiscard]] std::vector<double> diagonal() const;

  void add(const Scatter& other, double factor);
  void multiply(double factor);
  /// What multiplying each feature by its scale does to it.
  void rescale(std::span<const double> scales);
  [[nodiscard]] PackedMatrix packed() &&;

  /// Orthogonal axes, the longest first, whose outer products add up to it. If it is packed they
  /// have unit length instead, and there is one for each feature.
  [[nodiscard]] Eigensystem spectrum() const;

  /// The sum of the products of corresponding entries.
  friend double inner_product(const Scatter& a, const Scatter& b);

 private:
  void pack();

  Index features_;
  bool is_packed_ = false;
  std::vector<double> values_;
};

/// A class's kept rows, less its mean and times the roots of their weights.
std::vector<double> kept_residuals(const ClassMoments& one);

/// For per-class moments. Move the class in if it is not needed again.
Scatter class_scatter(ClassMoments one);
/// Summed over the classes, in either full shape.
Scatter pooled_scatter(const Moments& moments);

}  // namespace batchbayes::detail
