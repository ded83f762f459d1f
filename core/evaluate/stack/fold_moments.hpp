// The training statistics of a group of folds, for one slice and labelling. Each cell of rows is
// centred and multiplied out once, and a fold merges the cells that it trains on.
#pragma once

#include "core/algebra/moments.hpp"
#include "core/evaluate/stack/design.hpp"

namespace batchbayes::detail {

/// Its memory is reused from one problem to the next. Folds count from the group's first.
class FoldMoments {
 public:
  FoldMoments(ScatterShape shape, Index classes) : shape_(shape), classes_(classes) {}

  /// The scatter is there once the products that this appends have been formed.
  void gather(const Slice& slice, const Labelling& labelling, const FoldGroup& group,
              std::vector<Product>& products);

  [[nodiscard]] std::span<const double> counts(Index fold) const {
    return Rows(counts_, classes_)[fold];
  }
  [[nodiscard]] std::span<const double> mean(Index fold, Index k) const {
    return Rows(means_, features_)[fold * classes_ + k];
  }
  /// A class's, or for pooled moments that of all as `part` 0: packed, or only its diagonal.
  void write_scatter(Index fold, Index part, std::vector<double>& scatter) const;
  /// The class's sum of (sum over j of weights_j (x_j - mean_j)^2)^2.
  [[nodiscard]] double fourth_moment(Index fold, Index k, std::span<const double> weights);

 private:
  [[nodiscard]] Index parts() const { return shape_ == ScatterShape::pooled ? 1 : classes_; }
  [[nodiscard]] Index square_size() const {
    return shape_ == ScatterShape::diagonal ? features_ : features_ * features_;
  }
  /// The residuals of one class's rows in a cell, or with `count` those of several classes.
  [[nodiscard]] Rows residuals_of(Index cell, Index k, Index count = 1) const;
  void centre_cells(const Slice& slice, const Labelling& labelling);
  void merge_means(Index fold, Index k);
  void multiply_out(Rows rows, Index square, std::vector<Product>& products);

  ScatterShape shape_;
  Index classes_;
  Index features_ = 0;
  const FoldGroup* group_ = nullptr;
  std::vector<Index> starts_;  ///< In `residuals_`, of each class in each cell.
  std::vector<Index> sorted_rows_;
  Array<double> residuals_;
  std::vector<double> cell_means_;
  std::vector<double> counts_;
  std::vector<double> means_;
  /// By fold, class and cell: rows whose outer products are what merging adds to the cells'
  /// scatter.
  std::vector<double> shifts_;
  /// The parts of each cell's scatter, and then those of each fold's shifts.
  Array<double> squares_;
  std::vector<double> scratch_;
};

}  // namespace batchbayes::detail
