// Cross-validation of many small problems that share their rows and labels: a model for each time
// of a recording, or for each neighbourhood of a searchlight, in each fold and for each
// permutation.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <batchbayes/execution.hpp>
#include <batchbayes/options.hpp>

namespace batchbayes {

/// Dense tables of one shape, in host memory.
struct StackView {
  MatrixView first;
  Index slices = 1;
  Index slice_stride = 0;  ///< In elements.

  /// Rows x features x slices, in C's order.
  template <Real T>
  static StackView of(const T* values, Index rows, Index features, Index slice_count) {
    StackView view{{values, rows, features}, slice_count, 1};
    view.first.row_stride = features * slice_count;
    view.first.column_stride = slice_count;
    return view;
  }
};

/// Rows by their index.
struct Split {
  std::vector<Index> training;
  std::vector<Index> test;
};

enum class StackMetric {
  accuracy,
  balanced_accuracy,  ///< The mean recall of the classes that the test rows have.
  auc,  ///< By log odds. With more than two classes, the mean of each against the rest.
};

struct StackOptions {
  std::vector<Split> splits;
  StackMetric metric = StackMetric::auc;
  /// Tests each slice's models on every slice.
  bool generalise = false;
  /// If there are any, the view has one table, and each list of its features makes a slice.
  std::vector<std::vector<Index>> neighbourhoods = {};
  Index permutations = 0;
  std::uint64_t seed = 0;
  /// Empty, or each row's group, such as its run or its subject. See `stack_permutation`.
  std::vector<Index> groups = {};
  /// Is told the share that is done, on the calling thread.
  std::function<void(double)> on_progress = {};
};

/// A score is a slice's, or with `generalise` that of a training slice on a test slice.
struct StackScores {
  struct Failure {
    Index slice;
    Diagnostic problem;
  };

  std::vector<double> scores;  ///< Folds x scores. NaN where there is no model.
  std::vector<double> null;    ///< Permutations x scores: means over the folds.
  /// For each score, the share of labellings, the real one among them, whose highest mean over the
  /// folds reaches its own. That corrects for testing all of them.
  std::vector<double> p_values;
  std::vector<Failure> failures;  ///< The slices that some fold could not be fitted to.
};

/// For QDA, LDA and Gaussian naive Bayes. Each score is what `fit` and `predict` give.
StackScores cross_validate_stack(const StackView& x, const LabelView& labels,
                                 const FitOptions& options, const StackOptions& how,
                                 const Execution& execution = {});

/// For each row, the row whose label it has in the permutation of this number. Labels stay within
/// their group, or if each group has one class, move as whole groups. They also stay within their
/// test fold, if those do not overlap and each has several classes.
std::vector<Index> stack_permutation(const LabelView& labels, const StackOptions& how,
                                     Index number);

}  // namespace batchbayes
