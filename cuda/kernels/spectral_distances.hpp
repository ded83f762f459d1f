#pragma once

#include <cuda_runtime_api.h>

#include "cuda/kernels/device_rows.hpp"

namespace batchbayes::cuda {

struct SpectralClass {
  Index offset;  ///< Of its `SpectrumLayout` among the parameters.
  double base;
  int panels;
  int column;  ///< Of the distances.
};

template <Real T>
struct Spectra {
  const T* parameters = nullptr;
  const SpectralClass* classes = nullptr;
  int count = 0;
  int width = 0;  ///< Of the panels.
};

/// Sets the spectra's own columns of `distances`, which is rows x `columns`.
template <Real T>
void spectral_distances(const DeviceRows& rows, const Spectra<T>& spectra, int columns,
                        T* distances, cudaStream_t stream);

}  // namespace batchbayes::cuda
