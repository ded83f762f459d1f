#pragma once

#include <cmath>

#include "core/any_device.hpp"

namespace batchbayes::detail {

BATCHBAYES_ANY_DEVICE inline double log_factorial(double count) {
#ifdef __CUDA_ARCH__
  return lgamma(count + 1);
#else
  int sign = 0;  // The host's plain lgamma writes this to a global.
  return lgamma_r(count + 1, &sign);
#endif
}

}  // namespace batchbayes::detail
