#pragma once

#include "core/backend.hpp"

namespace batchbayes::detail {

/// An accumulator that keeps rows wherever `keeps_rows` says so, and hands the rest to the backend.
std::unique_ptr<MomentAccumulator> make_compact_accumulator(
    std::shared_ptr<const ComputeBackend> backend, ScatterShape shape, Index features,
    Index tile_rows);

}  // namespace batchbayes::detail
