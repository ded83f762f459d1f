#include "cuda/runtime/tile_size.hpp"

#include <algorithm>

#include "cuda/runtime/memory.hpp"

namespace batchbayes::cuda {

Index TileSize::plan(Index rows, Index settled_rows, Index row_bytes, Index transfer_bytes) {
  constexpr Index working_bytes = Index{512} << 20;
  // Small enough that a job has several tiles to overlap, large enough to fill the bus.
  constexpr Index staged_bytes = Index{16} << 20;
  const Index usual =
      std::min(working_bytes / row_bytes, staged_bytes / std::max<Index>(transfer_bytes, 1));
  Index tile = std::clamp<Index>(requested_rows_ > 0 ? requested_rows_ : usual, 1,
                                 std::min(rows, most_rows_));
  if (tile > settled_rows) {
    const double room = free_device_bytes() / 2;
    while (tile > 1 && static_cast<double>(tile * row_bytes) > room) tile /= 2;
    tile = std::max(tile, settled_rows);
  }
  return last_rows_ = tile;
}

bool TileSize::halve() {
  const Index rows = std::exchange(last_rows_, 0) / 2;
  if (rows > 0) most_rows_ = rows;
  return rows > 0;
}

}  // namespace batchbayes::cuda
