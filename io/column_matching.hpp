#pragma once

#include <batchbayes/table_reader.hpp>

#include "io/table_source.hpp"

namespace batchbayes::detail {

/// The features, their families and the label that `options` choose in a training file.
Schema choose_schema(TableSource& source, const ReadOptions& options);

ColumnPositions match_columns(TableSource& source, const Schema& schema,
                              const ReadOptions& options);

}  // namespace batchbayes::detail
