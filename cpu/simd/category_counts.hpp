#pragma once

#include "core/backend/backend.hpp"

namespace batchbayes::detail {

/// `Counter::count_known`, for a batch whose columns are adjacent and all categorical.
std::optional<Counts> count_known_categories(const LabelledBatch& batch, Index categories,
                                             const CategoryTables& tables);

}  // namespace batchbayes::detail
