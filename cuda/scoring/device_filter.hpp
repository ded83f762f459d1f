#pragma once

#include <functional>

#include "cuda/kernels/class_bounds.hpp"
#include "cuda/runtime/libraries.hpp"
#include "cuda/runtime/memory.hpp"

namespace batchbayes::cuda {

/// A `ClassFilter` in device memory, with the scratch memory to prune tiles with it on one stream.
template <Real T>
class DeviceFilter {
 public:
  /// Queues the distances of the rows that each class's list names.
  using Measure = std::function<void(ClassLists lists)>;

  DeviceFilter(const detail::ClassFilter& filter, const Stream& stream);

  /// The scratch memory that each row of a tile takes, at most.
  static Index row_bytes(const detail::ScoreForm& form);

  /// Queues the distances that the results need, and sets the others to `out_of_reach`. The host
  /// never waits: a block whose class has too few rows for it ends at once.
  void measure_needed(const Epilogue<T>& epilogue, const detail::NeededClasses& needed,
                      T* distances, const Measure& measure);

 private:
  const Stream& stream_;
  Libraries libraries_;
  TableStore store_;
  int depth_;
  int guessed_coordinates_;
  const double* centre_;
  const T* scales_;
  const T* basis_;
  const T* guess_coefficients_;
  const T* guess_bias_;
  const T* guess_offsets_;
  FilterTables tables_;

  DeviceBuffer<T> centred_;
  DeviceBuffer<T> extents_;
  DeviceBuffer<T> rotated_;
  DeviceBuffer<float> rounded_;
  DeviceBuffer<float> sizes_;
  DeviceBuffer<detail::Reach> reaches_;
  DeviceBuffer<int> counts_;
  DeviceBuffer<int> listed_rows_;
};

}  // namespace batchbayes::cuda
