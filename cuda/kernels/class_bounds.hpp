// The kernels that decide, with a `ClassFilter`, which rows each class has to measure.
#pragma once

#include "core/model/class_filter.hpp"
#include "core/model/needed_classes.hpp"
#include "cuda/kernels/epilogue.hpp"

namespace batchbayes::cuda {

/// A tile's rotated rows as the filter takes them. They are whole numbers, held as floats.
struct RoundedRows {
  float* values;  ///< Depth x rows, so that neighbouring threads read neighbouring values.
  int count;
  int depth;
  float* sizes;
};

/// `rotated` is rows x depth.
template <Real T>
void round_rows(const T* rotated, const T* extents, const RoundedRows& rounded,
                cudaStream_t stream);

/// Lists each row for its `count` best classes under `guesser`, whose distances are `distances`.
/// Those are then all set to `out_of_reach`.
template <Real T>
void list_guesses(const Epilogue<T>& guesser, int count, T* distances, ClassLists lists,
                  cudaStream_t stream);

/// From the distances so far.
template <Real T>
void find_reaches(const Epilogue<T>& epilogue, const detail::NeededClasses& needed,
                  detail::Reach* reaches, cudaStream_t stream);

/// A `ClassFilter`'s own tables, in device memory.
struct FilterTables {
  const std::int16_t* triangles;
  const float* scales;
  const float* shifts;
  const detail::Slack* slack;
};

/// Lists each row for those classes that are still `out_of_reach`, but that no bound rules out.
template <Real T>
void list_survivors(const Epilogue<T>& epilogue, const FilterTables& filter,
                    const RoundedRows& rounded, const detail::Reach* reaches, ClassLists lists,
                    cudaStream_t stream);

}  // namespace batchbayes::cuda
