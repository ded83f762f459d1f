#pragma once

#include <batchbayes/views.hpp>

namespace batchbayes::cuda {

/// The block size of all but the tensor-core kernels.
inline constexpr int block_threads = 256;

/// A tile's rows in device memory, or those of them that a list names. Its `constexpr` functions,
/// like those of the core, are called from kernels too.
struct DeviceRows {
  const void* data = nullptr;
  DataType type = DataType::float64;
  int count = 0;
  int features = 0;
  Index row_stride = 0;
  Index column_stride = 1;
  const int* list = nullptr;
  /// For sparse rows. The starts count from `first_entry`, as in the batch that the tile is from.
  const Index* row_starts = nullptr;
  const std::int32_t* column_indices = nullptr;
  Index first_entry = 0;
  int entries = 0;

  [[nodiscard]] constexpr bool is_sparse() const { return row_starts != nullptr; }
  [[nodiscard]] constexpr int start_of(int tile_row) const {
    return static_cast<int>(row_starts[tile_row] - first_entry);
  }
  [[nodiscard]] constexpr double entry(int index) const {
    return type == DataType::float32 ? static_cast<const float*>(data)[index]
                                     : static_cast<const double*>(data)[index];
  }

  /// The place in the tile of the i-th row.
  [[nodiscard]] constexpr int row(int i) const { return list != nullptr ? list[i] : i; }

  template <Real T>
  [[nodiscard]] constexpr T at(int tile_row, int feature) const {
    const Index offset = tile_row * row_stride + feature * column_stride;
    return type == DataType::float32 ? static_cast<T>(static_cast<const float*>(data)[offset])
                                     : static_cast<T>(static_cast<const double*>(data)[offset]);
  }

  [[nodiscard]] constexpr DeviceRows listed(const int* rows, int row_count) const {
    DeviceRows some = *this;
    some.list = rows;
    some.count = row_count;
    return some;
  }
};

/// For each class, those rows of a tile that it has to measure, in any order.
struct ClassLists {
  int* counts = nullptr;  ///< Null if every class measures every row.
  int* rows = nullptr;    ///< Classes x the tile's rows.

  [[nodiscard]] constexpr DeviceRows of(int class_index, const DeviceRows& tile) const {
    return tile.listed(rows + Index{class_index} * tile.count, counts[class_index]);
  }
};

/// Without a table, the codes are the classes.
constexpr int class_of(std::int32_t code, const std::int32_t* class_of_code) {
  return class_of_code != nullptr ? class_of_code[code] : code;
}

/// The first bad row of a batch; all bits are set while there is none.
struct BadRowFlag {
  unsigned long long* first;
  Index tile_start;

  /// For copies of rows that have been checked: a bad one is known already, by a lower number.
  [[nodiscard]] constexpr BadRowFlag for_copies() const { return {first, Index{1} << 62}; }
};

}  // namespace batchbayes::cuda
