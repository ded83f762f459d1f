#pragma once

#include <batchbayes/distributed.hpp>

#include "core/backend/backend.hpp"

namespace batchbayes::detail {

/// One batch's answer to a query for curvature, as `RowSummer` describes it.
std::vector<double> logistic_curvature(const RowQuery& query, const LabelledBatch& batch,
                                       const ComputeBackend& backend, Index tile_rows);

}  // namespace batchbayes::detail
