// Finds bad rows ahead of the model, for jobs that skip them or leave their results empty.
#pragma once

#include <batchbayes/table_reader.hpp>

namespace batchbayes::detail {

/// The rows that the model would refuse for a value or a weight, ascending.
std::vector<Index> find_bad_rows(const MatrixView& x, std::span<const double> weights,
                                 const Schema& schema, const ReadOptions& options);

/// Lists those rows in the batch, and then puts stand-ins in every bad row.
void screen_rows(TableBatch& batch, const Schema& schema, const ReadOptions& options);

}  // namespace batchbayes::detail
