#pragma once

#include <cuda_runtime_api.h>

#include "core/draws.hpp"

namespace batchbayes::cuda {

struct Drawing {
  detail::DrawPlan plan;
  Index first_row;
  Index rows;
  std::int32_t* labels;
  double* values;  ///< Zeros to start with, for words.
};

void draw_rows(const Drawing& drawing, cudaStream_t stream);

}  // namespace batchbayes::cuda
