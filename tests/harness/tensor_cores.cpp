// The matrix instructions. Operands are placed by the PTX ISA's fragment layouts, written here as
// the strides of lanes and registers through column-major matrices, as CUTLASS has them.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/harness/internals.hpp"

namespace simt {
namespace {

/// TF32 has no more bits than these, and the model gives it no subnormal numbers.
double as_tf32(double value) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return (bits & 0x7F800000U) == 0 ? 0 : std::bit_cast<float>(bits & ~0x1FFFU);
}

double keep_bits(double value, std::uint64_t mask) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & mask);
}

/// Products are exact. Each term is cut to the 24 bits of the largest, and the sum is cut to its
/// own. Published experiments on cards find this, but with a spare bit or two.
double truncated_sum(double start, const double* a, const double* b) {
  const double terms[] = {start, a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]};
  double largest = 0;
  double plain = 0;
  for (const double term : terms) {
    largest = std::max(largest, std::abs(term));
    plain += term;
  }
  if (largest == 0 || !std::isfinite(plain)) return plain;
  const double unit = keep_bits(largest, 0x7FF0000000000000U) * 0x1p-23;
  const double units = 1 / unit;
  std::int64_t sum = 0;
  for (const double term : terms) sum += static_cast<std::int64_t>(term * units);
  return keep_bits(static_cast<double>(sum) * unit, ~std::uint64_t{0} << 29);
}

struct Operands {
  double a[16][8];
  double b[8][8];  ///< By column.
};

Operands gather(Product product, Fragments* const* lanes) {
  const auto as_factor = [&](double value) {
    return product == Product::tf32 ? as_tf32(value) : value;
  };
  Operands all{};
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int at = lane % 4 * 16 + lane / 4 + i % 2 * 8 + i / 2 * 64;
      all.a[at % 16][at / 16] = as_factor(lanes[lane]->a[i]);
    }
    for (int i = 0; i < 2; ++i) {
      const int at = lane % 4 * 8 + lane / 4 + i * 32;
      all.b[at % 8][at / 8] = as_factor(lanes[lane]->b[i]);
    }
  }
  return all;
}

}  // namespace

void multiply_fragments(Product product, Fragments* const* lanes) {
  const Operands all = gather(product, lanes);
  const bool quarter = product == Product::float64_quarter;
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int i = 0; i < (quarter ? 2 : 4); ++i) {
      const int at = lane % 4 * 32 + lane / 4 + i % 2 * 16 + i / 2 * 8;
      const double* row = all.a[at % 16];
      const double* column = all.b[at / 16];
      double sum = lanes[lane]->c[i];
      if (product == Product::tf32) {
        sum = truncated_sum(truncated_sum(sum, row, column), row + 4, column + 4);
      } else {
        for (int k = 0; k < (quarter ? 4 : 8); ++k) sum += row[k] * column[k];
      }
      lanes[lane]->c[i] = sum;
    }
  }
  ++activity().products;
}

}  // namespace simt
