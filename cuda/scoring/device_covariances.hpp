#pragma once

#include <optional>

#include "core/backend/kernel_variant.hpp"
#include "cuda/kernels/around_products.hpp"
#include "cuda/kernels/tensor_scores.hpp"
#include "cuda/runtime/libraries.hpp"
#include "cuda/scoring/raw_covariances.hpp"

namespace batchbayes::cuda {

/// The triangles and spectra of a form in device memory, laid out for one variant's kernels. Those
/// of a linear form expect rows that are centred already.
template <Real T>
class DeviceCovariances {
 public:
  DeviceCovariances(const detail::ScoreForm& form, detail::KernelVariant variant,
                    RawCovariances& raw, const Stream& stream);

  /// Queues the squared distances, as rows x covariances. Not for the tensor kernels, and with
  /// `lists` not for cuBLAS either.
  void measure(const DeviceRows& rows, T* distances, ClassLists lists = {});
  /// Queues all of a quadratic form's work. `distances` is scratch, and the epilogue's own.
  void score(const Epilogue<T>& epilogue, T* distances);

 private:
  /// `all` describes all rows, and all the triangles or all the spectra.
  void measure_by_products(ProductChunk<T> all);
  void multiply(const ProductChunk<T>& chunk);

  const Stream& stream_;
  bool uses_cublas_;
  TriangleLayout layout_;
  DeviceBuffer<T> parameters_;  ///< The triangles, then the spectra.
  DeviceBuffer<int> triangle_columns_;
  DeviceBuffer<SpectralClass> spectral_classes_;
  Triangles<T> triangles_;
  Spectra<T> spectra_;
  std::optional<TensorScoring<T>> tensor_;
  DeviceBuffer<int> arrivals_;

  Libraries libraries_;
  Index scratch_values_ = 0;  ///< The most that a chunk of products may take.
  DeviceBuffer<T> scratch_;
};

}  // namespace batchbayes::cuda
