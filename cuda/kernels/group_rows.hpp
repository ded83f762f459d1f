#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "cuda/kernels/device_rows.hpp"
#include "cuda/runtime/memory.hpp"

namespace batchbayes::cuda {

/// Lends Thrust its temporary memory, and keeps it, since freeing would stall the pipeline.
class SortScratch {
 public:
  using value_type = char;

  char* allocate(std::ptrdiff_t bytes) {
    if (lent_ == buffers_.size()) buffers_.emplace_back();
    char* memory = buffers_[lent_].reserve(bytes);
    ++lent_;
    return memory;
  }
  void deallocate(char* /*memory*/, std::size_t /*bytes*/) {}
  /// All that is lent comes back at once: the stream orders its next use.
  void reclaim() { lent_ = 0; }

 private:
  std::deque<DeviceBuffer<char>> buffers_;
  std::size_t lent_ = 0;
};

struct Grouping {
  int rows;
  const std::int32_t* codes;
  const double* weights;  ///< Optional.
  const std::int32_t* class_of_code;
  int code_count;
  int classes;
  BadRowFlag bad_row;

  /// Out: the rows in class order, stably, and the class of each. Rows that take no part come last.
  int* sorted_rows;
  int* sorted_classes;
  int* class_starts;  ///< Out: `classes + 1` places in `sorted_rows`.
};

void group_rows(const Grouping& grouping, SortScratch& scratch, cudaStream_t stream);

/// Sorts a sparse tile's entries by column, stably.
struct Transposition {
  DeviceRows rows;
  int* sorted_columns;
  int* sorted_entries;
  int* column_starts;  ///< One more than there are features.
  int* row_of_entry;
};

void transpose_entries(const Transposition& t, SortScratch& scratch, cudaStream_t stream);

/// Ascending, and stable.
void sort_pairs(double* keys, double* values, Index count, SortScratch& scratch,
                cudaStream_t stream);

}  // namespace batchbayes::cuda
