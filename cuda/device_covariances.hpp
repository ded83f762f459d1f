#pragma once

#include <optional>

#include "core/score_form.hpp"
#include "cuda/kernels/spectral_distances.hpp"
#include "cuda/kernels/tensor_scores.hpp"
#include "cuda/runtime/memory.hpp"
#include "dispatch/kernel_variant.hpp"

namespace batchbayes::cuda {

/// The triangles and spectra of a form in device memory. Those of a linear form expect rows that
/// are centred already.
template <Real T>
class DeviceCovariances {
 public:
  DeviceCovariances(const detail::ScoreForm& form, detail::KernelVariant variant,
                    const Stream& stream);

  /// Queues the squared distances, as rows x covariances. For the `fma` variant only.
  void measure(const DeviceRows& rows, T* distances) const;
  /// Queues all of a quadratic form's work. `distances` is scratch, and the epilogue's own.
  void score(const Epilogue<T>& epilogue, T* distances);

 private:
  const Stream& stream_;
  DeviceBuffer<T> parameters_;  ///< The triangles, then the spectra.
  DeviceBuffer<int> triangle_columns_;
  DeviceBuffer<SpectralClass> spectral_classes_;
  Triangles<T> triangles_;
  Spectra<T> spectra_;
  std::optional<TensorScoring<T>> tensor_;
  DeviceBuffer<int> arrivals_;
};

}  // namespace batchbayes::cuda
