#pragma once

#include <span>

#include <batchbayes/views.hpp>

namespace batchbayes::cuda {

/// The values that one triangle takes in the layout of kernels/tensor_stages.hpp.
Index tensor_triangle_size(Index features, bool split);

/// Leaves the padding, and what is above the diagonal, as it is.
template <Real T>
void pack_tensor_triangle(std::span<const double> whitening, std::span<const double> mean,
                          bool split, T* out);

}  // namespace batchbayes::cuda
