// A thread for each value, so that loads and stores are coalesced. The tables are small enough to
// stay in the cache.
#include "cuda/kernels/categories.hpp"

#include <limits>

#include "cuda/kernels/lanes.cuh"

namespace batchbayes::cuda {
namespace {

template <Real T>
__global__ void __launch_bounds__(block_threads) look_up(Encoding e) {
  const Index cell = grid_thread_number();
  if (cell >= Index{e.rows.count} * e.rows.features) return;
  const int row = static_cast<int>(cell / e.rows.features);
  const int j = static_cast<int>(cell % e.rows.features);
  const T value = e.rows.at<T>(row, j);
  T number = value;
  if (e.finder.is_categorical(j)) {
    number = static_cast<T>(e.finder.number_of(j, value));
    if (number < 0) {
      number = std::numeric_limits<T>::quiet_NaN();
      if (e.weights == nullptr || e.weights[row] > 0)
        e.unknown[atomicAdd(e.unknown_count, 1)] = {cell, value};
    }
  }
  static_cast<T*>(e.encoded)[cell] = number;
}

}  // namespace

void encode_categories(const Encoding& encoding, cudaStream_t stream) {
  launch_threads(encoding.rows.type == DataType::float32 ? look_up<float> : look_up<double>,
                 Index{encoding.rows.count} * encoding.rows.features, stream, encoding);
}

}  // namespace batchbayes::cuda
