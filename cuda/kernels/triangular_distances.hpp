#pragma once

#include <cuda_runtime_api.h>

#include "cuda/kernels/device_rows.hpp"

namespace batchbayes::cuda {

template <Real T>
struct Triangles {
  const T* parameters = nullptr;   ///< A `TriangleLayout` for each.
  const int* column_of = nullptr;  ///< Of the distances.
  int count = 0;
};

/// Sets the triangles' own columns of `distances`, which is rows x `columns`, to |W (x - m)|^2.
template <Real T>
void triangular_distances(const DeviceRows& rows, const Triangles<T>& triangles, int columns,
                          T* distances, cudaStream_t stream, ClassLists lists = {});

}  // namespace batchbayes::cuda
