// LDA for many labellings of the same rows. Labels do not change the total scatter T, and the
// scatter within the classes is T less one outer product a class. So T is decomposed once. In its
// axes, a covariance shrunk toward the identity is a diagonal less those few products, and
// Woodbury's identity solves with it in the time that it takes to read it.
#pragma once

#include <Eigen/Cholesky>

#include "core/algebra/dense.hpp"
#include "core/backend/backend.hpp"
#include "core/evaluate/stack/judge.hpp"

namespace batchbayes::detail {

class PermutedLda {
 public:
  PermutedLda(const StackDesign& design, const ComputeBackend& backend, Judge judge)
      : design_(design), backend_(backend), judge_(std::move(judge)) {}

  /// Whether it serves these options, and there are enough permutations to repay a decomposition.
  static bool pays(const StackDesign& design);
  /// `on_done` is told how many labellings each step has finished in one fold.
  void run(const Slice& slice, std::span<const Labelling> labellings,
           const std::function<void(Index)>& on_done);

 private:
  /// These two return false for what needs a real fit.
  bool decompose(const Slice& slice, Index fold);
  bool solve(const Labelling& labelling, Index fold, Index place);
  void score(const Slice& slice, Index fold, std::span<const Labelling> labellings);
  [[nodiscard]] double shrinkage(const Labelling& labelling, Index fold, double trace) const;
  void multiply(const RowMatrix& a, const RowMatrix& b, RowMatrix& result) const;

  const StackDesign& design_;
  const ComputeBackend& backend_;
  Judge judge_;
  Index classes_ = design_.labels.class_count();
  Index features_ = 0;
  // Of one fold, in the axes of T and about the training mean.
  Eigen::RowVectorXd eigenvalues_;
  RowMatrix training_;  ///< A column for each row.
  RowMatrix by_row_;    ///< Its transpose.
  RowMatrix test_;
  // These have a row for each labelling of a step, and each class but the first.
  RowMatrix indicators_;
  RowMatrix sums_;
  RowMatrix weights_;
  Eigen::VectorXd intercepts_;
  RowMatrix scores_;
  // Of one labelling.
  Eigen::VectorXd counts_;
  RowMatrix between_;  ///< For each class, the sum of its rows over the root of their number.
  RowMatrix solved_;
  Eigen::RowVectorXd diagonal_;
  Eigen::MatrixXd capacitance_;
  Eigen::LLT<Eigen::MatrixXd> factor_;
};

}  // namespace batchbayes::detail
