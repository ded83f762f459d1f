// The units of shared memory in the tensor-core kernels.
#pragma once

#include <batchbayes/views.hpp>

namespace batchbayes::cuda {

/// The widest load or copy.
inline constexpr int chunk_bytes = 16;
/// What a block can have on every card with these tensor cores.
inline constexpr int most_shared_bytes = 99 << 10;

template <Real T>
inline constexpr int chunk_values = chunk_bytes / sizeof(T);

template <Real T>
struct alignas(chunk_bytes) Chunk {
  T values[chunk_values<T>];
};

}  // namespace batchbayes::cuda
