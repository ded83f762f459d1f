#pragma once

#include "core/score_form.hpp"
#include "cuda/kernels/spectral_distances.hpp"
#include "cuda/kernels/triangular_distances.hpp"
#include "cuda/runtime/memory.hpp"

namespace batchbayes::cuda {

/// The triangles and spectra of a form in device memory. Those of a linear form expect rows that
/// are centred already.
template <Real T>
class DeviceCovariances {
 public:
  DeviceCovariances(const detail::ScoreForm& form, const Stream& stream);

  /// Queues the squared distances, as rows x covariances.
  void measure(const DeviceRows& rows, T* distances) const;

 private:
  const Stream& stream_;
  DeviceBuffer<T> parameters_;  ///< The triangles, then the spectra.
  DeviceBuffer<int> triangle_columns_;
  DeviceBuffer<SpectralClass> spectral_classes_;
  Triangles<T> triangles_;
  Spectra<T> spectra_;
};

}  // namespace batchbayes::cuda
