// Decides whether pruning pays for the rows in hand, and how deep a filter they are worth. Results
// are the same either way, so all that is at stake here is time.
//
// A filter takes as long to make as a few thousand rows take to score. So a few rows are first
// measured in full, and their distances say how soon bounds would settle each class. That review is
// repeated ever more seldom, since rows may change, and more of them may repay a deeper filter.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "core/backend/workload.hpp"
#include "core/model/class_filter.hpp"
#include "core/model/needed_classes.hpp"

namespace batchbayes::detail {

/// What pruning some rows has taken.
struct PruningWork {
  double rows = 0;
  double stages = 0;    ///< Of bounds, over all rows and classes.
  double products = 0;  ///< The multiply-adds of those stages.
  double measured = 0;  ///< Pairs of a row and a class that the usual kernel took, or had room for.

  PruningWork& operator+=(const PruningWork& other);
};

/// Safe to call from several threads.
class PruningPlan {
 public:
  struct Step {
    Index rows;
    std::shared_ptr<const ClassFilter> filter;  ///< Null if these rows are to be scored in full.
  };

  /// Gives, for a few of the next rows and each class, `Reach::of_class` over the distance.
  using Probe = std::function<std::vector<float>()>;

  /// `form` has to outlive it. With `serves_one_job`, no rows will follow those of the first job.
  PruningPlan(const ScoreForm& form, DataType arithmetic, bool serves_one_job);

  /// How to take the next of `rows` rows, which belong to a job of `job_rows`.
  Step next(const NeededClasses& needed, Index rows, Index job_rows, const Probe& probe);
  /// Stops pruning until the next review, if it has not paid.
  void record(const NeededClasses& needed, const ClassFilter& filter, const PruningWork& work);

  /// The depth beyond which a filter would cost more than the distances. 0 if none is of any use.
  [[nodiscard]] Index deepest() const { return deepest_; }
  /// For posteriors on a GPU, with the deepest filter. It goes by the model alone, so that the
  /// choice of kernels is the same for all of a job.
  [[nodiscard]] PruningOutlook outlook() const;

 private:
  struct History {
    double rows = 0;
    double next_review = 0;
    double known_rows = 0;  ///< At the last review.
    bool prunes = false;
  };

  /// Costs are in multiply-adds of the usual kernel.
  [[nodiscard]] double cost_a_row(const PruningWork& work, Index depth) const;
  [[nodiscard]] double making_cost(Index depth) const;
  [[nodiscard]] PruningWork expected_work(const std::vector<float>& reaches, Index depth) const;
  void review(const NeededClasses& needed, double known_rows, const Probe& probe, History& history);

  const ScoreForm& form_;
  DataType arithmetic_;
  bool serves_one_job_;
  double class_cost_ = 0;  ///< The mean of one row's distance to one class.
  double full_cost_ = 0;   ///< Of one row.
  Index deepest_ = 0;

  std::mutex mutex_;
  std::shared_ptr<const ClassFilter> filter_;
  std::map<NeededClasses, History> histories_;
};

}  // namespace batchbayes::detail
