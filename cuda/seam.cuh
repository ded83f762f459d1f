// The launch, in nvcc's own syntax. The host harness has its own version of the three seam files,
// and compiles everything else unchanged.
#pragma once

#include <cuda_runtime.h>

#include <type_traits>

#include "cuda/runtime/check.hpp"

namespace batchbayes::cuda {

template <class... Parameters>
void launch(void (*kernel)(Parameters...), Index blocks, int threads, cudaStream_t stream,
            std::type_identity_t<Parameters>... arguments) {
  kernel<<<checked_grid(blocks), threads, 0, stream>>>(arguments...);
  check(cudaGetLastError(), "launching a kernel");
}

}  // namespace batchbayes::cuda
