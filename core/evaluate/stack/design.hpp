// What all problems of a stack share: the labels, the folds, and the way to each slice's rows.
#pragma once

#include <batchbayes/array.hpp>
#include <batchbayes/stack.hpp>

#include "core/algebra/lapack.hpp"

namespace batchbayes::detail {

/// The real labels or a permutation of them, and where its scores are added up.
struct Labelling {
  std::span<const std::int32_t> classes;
  double* scores;
  Index fold_stride;
  double fold_weight;

  [[nodiscard]] bool is_real() const { return fold_stride > 0; }
};

/// One slice's rows, in float64.
struct Slice {
  Index number = 0;
  Index features = 0;
  Array<double> values;
  bool is_finite = true;

  [[nodiscard]] Rows rows() const { return {values, features}; }
};

/// Folds whose statistics are made of the same cells of rows. Several folds each train on all cells
/// but their own. A single one trains on its only cell.
struct FoldGroup {
  Index first_fold;
  std::vector<std::span<const Index>> cells;

  [[nodiscard]] Index size() const { return std::ssize(cells); }
  [[nodiscard]] bool trains_on(Index fold, Index cell) const { return size() == 1 || fold != cell; }
};

/// Each row's class, and the names of those in class order.
struct StackLabels {
  std::vector<std::string> classes;
  std::vector<std::int32_t> of_rows;

  /// It also checks the splits and the groups.
  StackLabels(const LabelView& labels, const StackOptions& how);
  [[nodiscard]] Index class_count() const { return std::ssize(classes); }
};

class StackDesign {
 public:
  /// It checks its arguments, which have to outlive it.
  StackDesign(const StackView& view, const LabelView& row_labels, const FitOptions& fit,
              const StackOptions& settings);

  const StackView& x;
  const FitOptions& options;
  const StackOptions& how;
  StackLabels labels;
  Index slices = how.neighbourhoods.empty() ? x.slices : std::ssize(how.neighbourhoods);
  Index tested_slices = how.generalise ? slices : 1;  ///< By each model.
  std::vector<FoldGroup> fold_groups;

  [[nodiscard]] Index folds() const { return std::ssize(how.splits); }
  [[nodiscard]] Index most_features() const;
  void load(Index number, Slice& slice) const;
  /// Those of each tested slice in turn. `buffer` may be used for them.
  [[nodiscard]] Rows test_rows(const Slice& slice, Index fold, Array<double>& buffer) const;
  /// Whether any row that the slice's models meet has a value that is missing or infinite.
  [[nodiscard]] bool has_gaps(const Slice& slice) const {
    return !slice.is_finite || any_tested_has_gaps_;
  }

 private:
  void check() const;
  void group_folds();
  void gather_test_rows();

  std::vector<Array<double>> all_test_rows_;  ///< By fold, if the models generalise.
  bool any_tested_has_gaps_ = false;
};

}  // namespace batchbayes::detail
