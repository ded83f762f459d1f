// In both kernels, adjacent lanes share one row of one class.
#include "cuda/kernels/around_products.hpp"

#include "cuda/kernels/load_rows.cuh"

namespace batchbayes::cuda {
namespace {

/// Threads past the last item repeat it, since they have to join in shuffles.
template <Real T>
struct Item {
  bool exists;
  Index number;
  int k;
  int i;  ///< Among the listed rows.
  const T* parameters;

  __device__ Item(const ProductChunk<T>& c, const RowShare& share)
      : exists(share.item < Index{c.classes} * c.row_count),
        number(exists ? share.item : Index{c.classes} * c.row_count - 1),
        k(static_cast<int>(number / c.row_count)),
        i(c.first_row + static_cast<int>(number % c.row_count)),
        parameters(c.parameters + k * c.class_size) {}

  [[nodiscard]] __device__ T& distance(const ProductChunk<T>& c) const {
    return c.distances[Index{i} * c.columns +
                       (c.spectra != nullptr ? c.spectra[k].column : c.column_of[k])];
  }
};

template <Real T, bool Spectral>
__global__ void __launch_bounds__(block_threads, 3) centre_copies(ProductChunk<T> c) {
  const RowShare share(c.rows.features);
  const Item<T> item(c, share);
  const T* own = item.parameters;
  T square = 0;
  share.walk<T>(
      c.rows, c.rows.row(item.i),
      [&](T value, int j) {
        return Spectral ? (value - own[j]) * own[c.pitch + j] + own[2 * c.pitch + j]
                        : value - own[j];
      },
      [&](int j, T value) {
        if (item.exists) c.centred[item.number * c.pitch + j] = value;
        square += value * value;
      });
  if constexpr (Spectral) {
    square = sum_over_lanes(square, share.lanes);
    if (item.exists && share.lane == 0)
      item.distance(c) = static_cast<T>(c.spectra[item.k].base) * square;
  }
}

template <Real T, bool Spectral>
__global__ void __launch_bounds__(block_threads) square_products(ProductChunk<T> c) {
  const RowShare share(static_cast<int>(c.results));
  const Item<T> item(c, share);
  // A spectrum's weights, or where a triangle's coordinates start.
  const T* own = item.parameters + (Spectral ? 3 : 1) * c.pitch;
  T sum = 0;
  share.walk<T>(
      [&](auto& values, auto index_of) {
        gather<T>(values, c.products + item.number * c.results, index_of);
      },
      [&](T value, int j) {
        return Spectral ? own[j] * value * value : (value + own[j]) * (value + own[j]);
      },
      [&](int /*j*/, T term) { sum += term; });
  sum = sum_over_lanes(sum, share.lanes);
  if (!item.exists || share.lane != 0) return;
  T& distance = item.distance(c);
  distance = Spectral ? c.spectra[item.k].checked(sum + distance, distance) : sum;
}

}  // namespace

template <Real T>
void centre_for_classes(const ProductChunk<T>& chunk, cudaStream_t stream) {
  launch_row_shares(chunk.spectra != nullptr ? centre_copies<T, true> : centre_copies<T, false>,
                    Index{chunk.classes} * chunk.row_count, chunk.rows.features, stream, chunk);
}

template <Real T>
void sum_squares(const ProductChunk<T>& chunk, cudaStream_t stream) {
  launch_row_shares(chunk.spectra != nullptr ? square_products<T, true> : square_products<T, false>,
                    Index{chunk.classes} * chunk.row_count, static_cast<int>(chunk.results), stream,
                    chunk);
}

template void centre_for_classes(const ProductChunk<float>&, cudaStream_t);
template void centre_for_classes(const ProductChunk<double>&, cudaStream_t);
template void sum_squares(const ProductChunk<float>&, cudaStream_t);
template void sum_squares(const ProductChunk<double>&, cudaStream_t);

}  // namespace batchbayes::cuda
