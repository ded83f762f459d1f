// All inline PTX. The host harness has its own version of this file, which models each instruction.
//
// In a matrix product, the lane 4 g + t holds these (row, column) entries:
//
//     a, 16 x 8:  (g, t)  (g + 8, t)  (g, t + 4)  (g + 8, t + 4)
//     b, 8 x 8:   (t, g)  (t + 4, g)
//     c, 16 x 8:  (g, 2t)  (g, 2t + 1)  (g + 8, 2t)  (g + 8, 2t + 1)
#pragma once

#include "cuda/kernels/chunk.hpp"
#include "cuda/seam.cuh"

namespace batchbayes::cuda {

#ifdef __CUDA_ARCH__
inline constexpr int compiled_capability = __CUDA_ARCH__ / 10;
#else
inline constexpr int compiled_capability = 0;
#endif

/// c += a b. It ignores the low 13 bits of each factor, and truncates its sums.
__device__ inline void mma(float (&c)[4], const float (&a)[4], float b0, float b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
        "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b0)), "r"(__float_as_uint(b1)));
}

/// From compute capability 9.0.
__device__ inline void mma(double (&c)[4], const double (&a)[4], double b0, double b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b0), "d"(b1));
}

/// The top left quarter: 8 x 4 times 4 x 8.
__device__ inline void quarter_mma(double& c0, double& c1, double a0, double b0) {
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(c0), "+d"(c1)
               : "d"(a0), "d"(b0));
}

/// Starts to copy `Bytes` to shared memory: the first `present` of them, and then zeros. Both
/// addresses are multiples of `Bytes`. What other blocks will soon `Reuse` is kept in the L1 cache.
template <int Bytes, bool Reuse = false>
__device__ void start_copy(void* to, const void* from, int present = Bytes) {
  const auto shared = static_cast<unsigned>(__cvta_generic_to_shared(to));
  const auto global = __cvta_generic_to_global(from);
  // Only whole chunks can bypass the L1 cache.
  if constexpr (Bytes == chunk_bytes && !Reuse) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(global),
                 "r"(present)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared), "l"(global),
                 "n"(Bytes), "r"(present)
                 : "memory");
  }
}

/// Makes a group of the copies that this thread has started since the last call.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all but this thread's latest `Pending` groups. Other threads need a barrier too.
template <int Pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// From shared memory, in one instruction.
template <Real T>
__device__ Chunk<T> load_chunk(const T* first) {
  return *reinterpret_cast<const Chunk<T>*>(first);
}

/// Counts a block in, and returns how many came before it. One thread calls it, between two
/// barriers. After the second, the block sees what the earlier ones wrote before their first.
__device__ inline int arrive(int* count) {
  __threadfence();
  const int earlier = atomicAdd(count, 1);
  __threadfence();
  return earlier;
}

__device__ inline std::byte* dynamic_shared_memory() {
  extern __shared__ __align__(128) std::byte dynamic_bytes[];
  return dynamic_bytes;
}

template <class... Parameters>
void launch_with_shared(void (*kernel)(Parameters...), Index blocks, int threads, int shared_bytes,
                        cudaStream_t stream, std::type_identity_t<Parameters>... arguments) {
  // Always the same limit, since other host threads launch the same kernel.
  check(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared_bytes),
      "asking for shared memory");
  kernel<<<checked_grid(blocks), threads, shared_bytes, stream>>>(arguments...);
  check(cudaGetLastError(), "launching a kernel");
}

}  // namespace batchbayes::cuda
