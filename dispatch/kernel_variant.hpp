#pragma once

namespace batchbayes::detail {

/// What `GpuKernels` and `Precision` come to on a card. Each is a backend of its own.
enum class KernelVariant {
  fma,
  tensor,  ///< In float32, a split product.
  tf32,    ///< As `tensor`, but in float32 a single product.
};

inline constexpr int least_tensor_capability = 80;

}  // namespace batchbayes::detail
