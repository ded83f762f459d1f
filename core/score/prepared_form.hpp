// Between a `Scorer` and its backend: settles the backend and the arithmetic, and keeps the model
// in that backend's layout.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include <batchbayes/scorer.hpp>

#include "core/backend/backend.hpp"
#include "core/base/job_context.hpp"

namespace batchbayes::detail {

/// Scores a form, preparing it once for each backend and kind of input that batches call for.
class PreparedForm {
 public:
  using Float32Maker = std::function<std::optional<ScoreForm>(Precision)>;
  using SparseMaker = std::function<std::optional<ScoreForm>()>;

  /// Without the makers, it works in float64 and fills in sparse rows a block at a time.
  PreparedForm(Execution execution, ScoreForm form, Float32Maker make_float32 = {},
               SparseMaker make_sparse = {});

  [[nodiscard]] const JobContext& context() const { return context_; }
  [[nodiscard]] const ScoreForm& form() const { return *form_; }
  /// Where one call runs. All of its steps are given the same.
  struct Placement {
    std::shared_ptr<const ComputeBackend> backend;
    Index rows = 0;  ///< Of the job that the backend was chosen for.
    /// The form's, in the rows' own type: the float32 nearest to 0.1 is not above 0.1.
    double threshold = 0;
  };

  /// A job that comes in batches stays on the backend that its first rows were placed on.
  [[nodiscard]] Placement place(const MatrixView& x, MemorySpace result_space = MemorySpace::host);

  ScoringPlan plan(const MatrixView& x) { return prepare(x, place(x))->plan; }
  GpuKernels kernels(const MatrixView& x) { return prepare(x, place(x))->backend->kernels(); }

  /// Returns the bad rows, if `results` lists them.
  std::vector<Index> score(const MatrixView& x, ResultPointers results, const Placement& placement);
  std::vector<Index> score(const MatrixView& x, const ResultPointers& results) {
    return score(x, results, place(x, results.space));
  }

 private:
  struct Prepared {
    ScoringPlan plan;
    bool takes_sparse = false;
    std::unique_ptr<FormScorer> scorer;
    std::shared_ptr<const ComputeBackend> backend = nullptr;
    Index rows = 0;  ///< Of the job that the backend was chosen for.
  };

  [[nodiscard]] Workload workload(const MatrixView& x) const;
  [[nodiscard]] bool asks_for_float32(const MatrixView& x) const;
  PruningOutlook pruning_outlook(DataType arithmetic);
  std::shared_ptr<const Prepared> prepare(const MatrixView& x, const Placement& placement);
  [[nodiscard]] std::vector<Index> score_slice(const Prepared& prepared, const MatrixView& x,
                                               const ResultPointers& results) const;
  [[nodiscard]] Prepared make(const ComputeBackend& backend, const MatrixView& x,
                              double threshold) const;

  JobContext context_;
  std::shared_ptr<const ScoreForm> form_;
  Float32Maker make_float32_;
  SparseMaker make_sparse_;
  std::atomic<Backend> job_backend_ = context_.execution().backend;
  std::mutex mutex_;
  /// By backend, by whether the rows are for float32 and are sparse, and by their threshold.
  std::map<std::tuple<Backend, bool, bool, double>, std::shared_ptr<const Prepared>> prepared_;
  std::map<DataType, PruningOutlook> outlooks_;
};

/// Appends rows that count from `first`.
inline void append_rows(std::vector<Index>& rows, const std::vector<Index>& more, Index first) {
  for (const Index row : more) rows.push_back(first + row);
}

}  // namespace batchbayes::detail
