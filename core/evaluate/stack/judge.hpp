// Turns a model's scores of a fold's test rows into the stack's metric. Whatever the quick ways of
// fitting cannot vouch for is fitted here as any model is, so the rules on rank stay in one place.
#pragma once

#include <optional>

#include "core/evaluate/stack/design.hpp"

namespace batchbayes::detail {

/// What the fits to one slice's real labels had to say.
struct SliceNotes {
  std::optional<Diagnostic> failure;
  std::optional<Diagnostic> warning;
};

/// One problem: a slice, a labelling and a fold.
struct StackProblem {
  const Slice& slice;
  const Labelling& labelling;
  Index fold;
};

/// One thread's.
class Judge {
 public:
  /// `notes` has an entry for each slice.
  Judge(const StackDesign& design, std::span<SliceNotes> notes, const Execution& execution)
      : design_(design), notes_(notes), execution_(execution) {}

  /// `scores` has a row for each class, or for each but the first, whose scores are then 0. Its
  /// columns are the rows of `StackDesign::test_rows`. They are log posteriors but for a term that
  /// a row's classes share.
  void record(const StackProblem& problem, Rows scores);
  void fit_and_record(const StackProblem& problem);

 private:
  [[nodiscard]] std::vector<double> fit_and_score(const StackProblem& problem) const;
  /// These read `by_class_` and `truth_`.
  double accuracy();
  double auc_of(Index positive);

  const StackDesign& design_;
  std::span<SliceNotes> notes_;
  const Execution& execution_;
  std::vector<const double*> by_class_;
  std::vector<std::int32_t> truth_;
  std::vector<Index> counts_;  ///< Of the classes in `truth_`.
  std::vector<double> zeros_;
  std::vector<double> odds_;
};

}  // namespace batchbayes::detail
