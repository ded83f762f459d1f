// Predictions as the columns of a `TableWriter`.
#pragma once

#include <vector>

#include <batchbayes/model.hpp>
#include <batchbayes/scorer.hpp>
#include <batchbayes/table_writer.hpp>

namespace batchbayes {

/// The columns that are passed through come first. `type` is that of the real-valued results.
TableLayout prediction_layout(const Model& model, const Outputs& outputs, DataType type,
                              std::vector<OutputColumn> kept = {});

/// They point into `predictions` and `kept`.
template <Real T>
std::vector<ColumnGroup> prediction_groups(const Model& model, const Outputs& outputs,
                                           const Predictions<T>& predictions,
                                           const std::vector<SharedColumn>& kept = {});

}  // namespace batchbayes
