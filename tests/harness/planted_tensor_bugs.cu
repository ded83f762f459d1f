#include <vector>

#include "cuda/kernels/warp_tile.cuh"
#include "cuda/runtime/memory.hpp"
#include "tests/harness/planted_bugs.hpp"

namespace simt {
namespace {

using namespace batchbayes::cuda;

constexpr int threads = 64;
constexpr int blocks = 2;
constexpr int block_values = 4 * threads;

/// Each block stages ones, and multiplies them. The last block adds up one entry of each.
__global__ void multiply_ones(const float* ones, float* entries, int* arrivals, TensorBug bug) {
  auto* staged = reinterpret_cast<float*>(dynamic_shared_memory());
  const int t = thread_number();
  start_copy<chunk_bytes>(staged + 4 * t, ones + (bug == TensorBug::misaligned_copy ? 1 : 4 * t));
  commit_copies();
  if (bug != TensorBug::short_wait) wait_for_copies<0>();
  wait_for_copies<1>();
  if (bug != TensorBug::missing_barrier) __syncthreads();
  const int other = bug == TensorBug::bank_conflict ? 2 * t % threads : threads - 1 - t;
  const Chunk<float> a =
      load_chunk(staged + 4 * (bug == TensorBug::shared_overrun ? t + 1 : other));
  __syncthreads();
  wait_for_copies<0>();
  float c[4] = {};
  if (bug != TensorBug::divergent_product || t % 2 == 0) mma(c, a.values, 1.0F, 1.0F);
  if (t == 1) entries[block_number()] = c[0];
  if (bug != TensorBug::early_arrival) __syncthreads();
  __shared__ int earlier;
  if (t == 0)
    earlier = bug == TensorBug::unfenced_arrival ? atomicAdd(arrivals, 1) : arrive(arrivals);
  __syncthreads();
  if (t == 0 && earlier == blocks - 1) entries[blocks] = entries[0] + entries[1];
}

__global__ void add_eight_products(float start, float a, float b, float* sum) {
  float c[4] = {start, start, start, start};
  mma(c, {a, a, a, a}, b, b);
  if (thread_number() == 0) *sum = c[0];
}

}  // namespace

bool run_with(TensorBug bug) {
  const Stream stream;
  DeviceBuffer<float> ones;
  DeviceBuffer<float> entries;
  DeviceBuffer<int> arrivals;
  ones.assign(std::vector<float>(block_values, 1), stream);
  fill_bytes(arrivals.reserve(1), 0, 1, stream);
  launch_with_shared(multiply_ones, blocks, threads,
                     bug == TensorBug::too_much_shared ? most_shared_bytes + 1 : 4 * block_values,
                     stream, ones.data(), entries.reserve(blocks + 1), arrivals.data(), bug);
  return download(entries.data(), blocks + 1, stream).back() == 8 * blocks;
}

float sum_on_tensor_cores(float start, float a, float b) {
  const Stream stream;
  DeviceBuffer<float> sum;
  batchbayes::cuda::launch(add_eight_products, 1, warp_lanes, stream, start, a, b, sum.reserve(1));
  return download(sum.data(), 1, stream)[0];
}

}  // namespace simt
