#pragma once

#include <cuda_runtime_api.h>

#include <limits>

#include "cuda/kernels/device_rows.hpp"

namespace batchbayes::cuda {

struct SpectralClass {
  Index offset;  ///< Of its `SpectrumLayout` among the parameters.
  double base;
  int panels;
  int column;          ///< Of the distances.
  float length_limit;  ///< These two are the form's.
  float relevant_distance;

  /// NaN, which sends the row to float64, if the distance matters and has lost too many digits.
  template <Real T>
  [[nodiscard]] constexpr T checked(T distance, T length) const {
    if (length > length_limit && distance < relevant_distance + T{0.001} * length)
      return std::numeric_limits<T>::quiet_NaN();
    return distance < 0 ? 0 : distance;
  }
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
                        T* distances, cudaStream_t stream, ClassLists lists = {});

}  // namespace batchbayes::cuda
