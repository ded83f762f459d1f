// Fits and scores a stack's problems in batches. All problems of a batch take each step together,
// so that their products and factorisations reach the backend in one call.
#pragma once

#include <deque>

#include "core/backend/backend.hpp"
#include "core/evaluate/stack/fold_covariances.hpp"
#include "core/evaluate/stack/judge.hpp"

namespace batchbayes::detail {

/// One slice and labelling, in one group of folds.
class SmallFit {
 public:
  SmallFit(const StackDesign& design, Judge judge);

  void gather(const Slice& slice, const Labelling& labelling, const FoldGroup& group);
  void estimate();
  /// The matrices that are to be replaced by their inverse factors.
  [[nodiscard]] std::vector<PackedMatrix*> covariances();
  void start_scores(Index fold);
  void finish_scores(Index fold);

  [[nodiscard]] Index features() const { return slice_->features; }
  std::vector<Product> products;  ///< What `gather` or `start_scores` leaves to be formed.

 private:
  [[nodiscard]] double log_prior(Index fold, Index k) const;
  void start_linear(Index fold, Rows test);
  void start_quadratic(Index fold, Rows test);
  void score_diagonals(Index fold, Rows test);

  const StackDesign& design_;
  Judge judge_;
  Index classes_ = design_.labels.class_count();
  const Slice* slice_ = nullptr;
  const Labelling* labelling_ = nullptr;
  const FoldGroup* group_ = nullptr;
  FoldMoments moments_;
  std::vector<FoldCovariances> covariances_;
  std::vector<char> is_ordinary_;  ///< By fold.
  Array<double> test_rows_;
  std::vector<double>
      factors_;  ///< The weights of linear scores, or each class's whitening in full.
  std::vector<double> constants_;
  Array<double> centred_;
  Array<double> whitened_;
  Array<double> scores_;
};

class SmallFits {
 public:
  SmallFits(const StackDesign& design, const ComputeBackend& backend, const Judge& judge,
            Index most)
      : design_(design), backend_(backend), judge_(judge), most_(most) {}

  /// The `most` problems that a batch should have.
  static Index capacity(const StackDesign& design, const ComputeBackend& backend);
  /// Every slice with every labelling. `on_done` is told how many of their folds each step has
  /// finished.
  void run(std::span<const Slice> slices, std::span<const Labelling> labellings,
           const std::function<void(Index)>& on_done);

 private:
  template <class Step>
  void for_each(Index count, Step step);
  void multiply(Index count);
  void invert(Index count);

  const StackDesign& design_;
  const ComputeBackend& backend_;
  const Judge& judge_;
  Index most_;
  std::deque<SmallFit> batch_;
  std::vector<Product> products_;
};

}  // namespace batchbayes::detail
