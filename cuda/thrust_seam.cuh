// The host harness has its own version of this file.
#pragma once

#include <thrust/execution_policy.h>
#include <thrust/system_error.h>

#include "cuda/runtime/check.hpp"

namespace batchbayes::cuda {

/// Queues `work(policy)` on the stream. `work` captures by value.
template <class Allocator, class Work>
void with_thrust(cudaStream_t stream, Allocator& scratch, Work work) {
  try {
    work(thrust::cuda::par_nosync(scratch).on(stream));
  } catch (const thrust::system_error& error) {
    check(static_cast<cudaError_t>(error.code().value()), "sorting");
    throw;
  }
}

}  // namespace batchbayes::cuda
