// The sets of GPU kernels that a job can run on.
#pragma once

#include <batchbayes/execution.hpp>

namespace batchbayes::detail {

/// What `GpuKernels` and `Precision` come to on a card. Each is a backend of its own.
enum class KernelVariant {
  fma,
  tensor,  ///< In float32, a split product.
  tf32,    ///< As `tensor`, but in float32 a single product.
  library,
  pruned,  ///< As `fma`, behind a `ClassFilter` where the results allow one.
};

inline constexpr int least_tensor_capability = 80;

constexpr bool uses_tensor_cores(KernelVariant variant) {
  return variant == KernelVariant::tensor || variant == KernelVariant::tf32;
}

constexpr GpuKernels kernels_of(KernelVariant variant) {
  if (uses_tensor_cores(variant)) return GpuKernels::tensor;
  if (variant == KernelVariant::pruned) return GpuKernels::pruned;
  return variant == KernelVariant::fma ? GpuKernels::fma : GpuKernels::library;
}

}  // namespace batchbayes::detail
