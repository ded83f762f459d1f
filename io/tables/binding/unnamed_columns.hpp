// Finds a model's features in a table whose columns have no names.
#pragma once

#include "io/tables/table_source.hpp"

namespace batchbayes::detail {

/// They are where they were in a training table as wide; or else they are, in order, the columns
/// that have none of the roles in `others`.
std::vector<Index> match_unnamed(const TableSource& source, const Schema& schema,
                                 const ColumnPositions& others, const ReadOptions& options);

}  // namespace batchbayes::detail
