// Found before cuda/tensor_seam.cuh when the CUDA sources are compiled for the host. Memory is
// touched here, not in the harness, so that the sanitizers and the race detector see it.
#pragma once

#include <cstdint>

#include "cuda/kernels/chunk.hpp"
#include "cuda/seam.cuh"
#include "tests/harness/instructions.hpp"

namespace batchbayes::cuda {

/// The two generations multiply float64 with different instructions.
#ifdef __SANITIZE_ADDRESS__
inline constexpr int compiled_capability = 80;
#else
inline constexpr int compiled_capability = 90;
#endif

template <Real T>
void mma(T (&c)[4], const T (&a)[4], T b0, T b1) {
  simt::Fragments own{{a[0], a[1], a[2], a[3]}, {b0, b1}, {c[0], c[1], c[2], c[3]}};
  simt::multiply(sizeof(T) == 4 ? simt::Product::tf32 : simt::Product::float64, own);
  for (int i = 0; i < 4; ++i) c[i] = static_cast<T>(own.c[i]);
}

inline void quarter_mma(double& c0, double& c1, double a0, double b0) {
  simt::Fragments own{{a0}, {b0}, {c0, c1}};
  simt::multiply(simt::Product::float64_quarter, own);
  c0 = own.c[0];
  c1 = own.c[1];
}

/// Until the copy lands, its target holds NaN.
template <int Bytes, bool /*Reuse*/ = false>
void start_copy(void* to, const void* from, int present = Bytes, int line = __builtin_LINE()) {
  simt::Copy copy{static_cast<simt::Word*>(to), Bytes / 4};
  simt::check_copy(to, from, Bytes, present, line);
  for (int i = 0; i < copy.count; ++i) {
    copy.words[i] = 4 * i < present ? static_cast<const simt::Word*>(from)[i] : 0;
    copy.to[i] = ~0U;
  }
  simt::defer(copy);
}

inline void commit_copies() { simt::commit_copies(); }

template <int Pending>
void wait_for_copies() {
  for (simt::Copy copy{}; simt::take_landed_copy(Pending, copy);) {
    for (int i = 0; i < copy.count; ++i) copy.to[i] = copy.words[i];
  }
}

template <Real T>
Chunk<T> load_chunk(const T* first) {
  simt::check_shared_load(first, chunk_bytes);
  Chunk<T> chunk;
  for (int i = 0; i < chunk_values<T>; ++i) chunk.values[i] = first[i];
  return chunk;
}

inline int arrive(int* count) {
  simt::note_arrival(count);
  return atomicAdd(count, 1);
}

inline std::byte* dynamic_shared_memory() { return simt::dynamic_shared_memory(); }

template <class... Parameters>
void launch_with_shared(void (*kernel)(Parameters...), Index blocks, int threads, int shared_bytes,
                        cudaStream_t stream, std::type_identity_t<Parameters>... arguments) {
  const auto call = [=]() __attribute__((no_sanitize("thread"))) { kernel(arguments...); };
  check(simt::launch(checked_grid(blocks), threads, stream, call, shared_bytes),
        "launching a kernel");
}

}  // namespace batchbayes::cuda
