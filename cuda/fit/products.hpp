// Many small products of matrices in host memory, as batched cuBLAS calls.
#pragma once

#include "core/algebra/lapack.hpp"
#include "cuda/runtime/streams.hpp"

namespace batchbayes::cuda {

void form_products(std::span<const detail::Product> products, const Stream& stream);

}  // namespace batchbayes::cuda
