// The 16-bit floating-point types, by their bits. Kernels call these too.
#pragma once

#include <bit>
#include <cstdint>

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

/// Exact, for subnormal numbers, infinities and NaN too.
constexpr float widen_half(std::uint16_t half, DataType type) {
  const std::uint32_t bits = half;
  if (type == DataType::bfloat16) return std::bit_cast<float>(bits << 16U);
  const std::uint32_t sign = (bits & 0x8000U) << 16U;
  const std::uint32_t magnitude = (bits & 0x7FFFU) << 13U;
  // The exponents' biases differ by 112. Infinities and NaN keep theirs at the highest.
  const float scaled = std::bit_cast<float>(sign | magnitude) * 0x1p112F;
  const std::uint32_t highest = (bits & 0x7C00U) == 0x7C00U ? 0x7F800000U : 0;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(scaled) | highest);
}

}  // namespace batchbayes::detail
