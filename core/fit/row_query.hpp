// The sums over rows that a fit needs beyond its statistics: gradients, Hessians and fourth
// moments.
#pragma once

#include <batchbayes/distributed.hpp>

#include "core/backend/backend.hpp"
#include "core/fit/shrinkage.hpp"

namespace batchbayes::detail {

/// Adds a batch's share to the answers to queries.
///
/// `fourth_moments`: `centres` and `factors` are means and scales. The answer is each class's sum,
/// and then the number of rows.
/// `logistic_gradient`: the query is a `LogisticPoint`, and the answer its `LogisticSums`.
/// `logistic_rough_gradient`: the same, perhaps from float32 products.
/// `logistic_curvature`: for each pair of classes a > b with finite intercepts, the packed sum of
/// p_a p_b (1, x - centre)(1, x - centre)'.
/// `logistic_pooled_curvature`: the sum of those.
/// `logistic_gradient_and_curvature`: the one and then the other, from one reading of the rows.
class RowSummer {
 public:
  RowSummer(std::shared_ptr<const ComputeBackend> backend, Index tile_rows)
      : backend_(std::move(backend)), tile_rows_(tile_rows) {}

  /// `number` is as in `LogisticObjective::add`. `sums` may start empty.
  void add(const RowQuery& query, const LabelledBatch& batch, Index number,
           std::vector<double>& sums);

 private:
  [[nodiscard]] std::vector<double> fourth_moments(const RowQuery& query,
                                                   const LabelledBatch& batch) const;
  [[nodiscard]] std::vector<double> gradient(const RowQuery& query, const LabelledBatch& batch,
                                             Index number);

  std::shared_ptr<const ComputeBackend> backend_;
  Index tile_rows_;
  std::unique_ptr<LogisticObjective> objective_;
};

/// Reads the source again for each query. It has to outlive the result.
Answerer answerer_of(const BatchSource& source, const Execution& execution);

/// Empty if `ask` is.
FourthMomentPass fourth_moment_pass(Answerer ask, const Statistics& statistics);

}  // namespace batchbayes::detail
