#pragma once

#include "core/tuning/path.hpp"

namespace batchbayes::detail {

struct LeftOut {
  Mistakes mistakes;
  std::vector<Index> unsettled;  ///< The rows that only a real fit can tell, ascending.
};

/// Whether `leave_each_out` can settle any row at this shrinkage.
bool can_leave_out_cheaply(const FitOptions& options, double shrinkage, const TrainingBatch& rows);

/// For each shrinkage, what fitting without each row in turn would make of that row. `statistics`
/// are those of all `rows`. It works on the host.
std::vector<LeftOut> leave_each_out(const StatisticsData& statistics, const FitOptions& options,
                                    std::span<const double> shrinkages, const TrainingBatch& rows);

}  // namespace batchbayes::detail
