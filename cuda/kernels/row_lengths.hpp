#pragma once

#include <cuda_runtime_api.h>

#include "cuda/kernels/device_rows.hpp"

namespace batchbayes::cuda {

/// As `RowMeasurer::unit_rows`; `scaled` is row-major.
void unit_rows(const DeviceRows& rows, double* scaled, cudaStream_t stream);

struct OwnClasses {
  const std::int32_t* codes;
  const std::int32_t* class_of_code;
  const double* means;
  const double* scales;
};

/// As `RowMeasurer::own_distances`.
void own_distances(const DeviceRows& rows, const OwnClasses& classes, double* squares,
                   cudaStream_t stream);

}  // namespace batchbayes::cuda
