// Tests for finite values.
#pragma once

#include <cmath>
#include <functional>
#include <numeric>
#include <span>

namespace batchbayes::detail {

inline bool all_finite(std::span<const double> values) {
  // With no early exit, it is vectorised. 0 times a value is NaN unless that is finite.
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                               [](double value) { return 0 * value; }) == 0;
}

}  // namespace batchbayes::detail
