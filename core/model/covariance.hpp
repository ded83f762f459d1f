// Whitens rows with a fitted covariance, whether it is held as a triangle or as a low rank.
#pragma once

#include "core/algebra/scatter.hpp"
#include "core/model/model_data.hpp"

namespace batchbayes::detail {

/// One covariance S of a QDA or LDA model, in either form. It has a matrix W with W S W' = I, whose
/// rows and columns for dropped features are 0. The arguments are row-major rows.
class Covariance {
 public:
  Covariance(const ModelData& model, Index index)
      : model_(model), index_(index), features_(model.feature_count()) {}

  /// W x
  [[nodiscard]] std::vector<double> whiten(std::vector<double> rows) const;
  /// W' z: the direction in the features that a whitened direction measures.
  [[nodiscard]] std::vector<double> pull_back(std::vector<double> rows) const;
  /// W^-1 z
  [[nodiscard]] std::vector<double> colour(std::vector<double> rows) const;
  /// B S B': the covariance of the coordinates along the rows of B.
  [[nodiscard]] PackedMatrix along(Rows basis) const;

  /// Adds `share` times S to a scatter and a diagonal, which together then hold it.
  void add_to(Scatter& scatter, std::span<double> diagonal, double share) const;

 private:
  [[nodiscard]] const LowRank* low_rank() const {
    return model_.is_low_rank(index_) ? &model_.low_rank[index_] : nullptr;
  }
  [[nodiscard]] std::vector<double> whitening() const;

  const ModelData& model_;
  Index index_;
  Index features_;
};

/// Adds a diagonal to a scatter.
PackedMatrix packed_sum(Scatter scatter, std::span<const double> diagonal);

}  // namespace batchbayes::detail
