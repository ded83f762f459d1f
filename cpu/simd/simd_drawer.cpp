#include <tbb/parallel_for.h>

#include <algorithm>

#include "cpu/simd/simd_backend.hpp"
#include "cpu/simd/tiles.hpp"
#include "cpu/simd/value_kernels.hpp"

namespace batchbayes::detail {
namespace {

class SimdDrawer final : public Drawer {
 public:
  explicit SimdDrawer(DrawTables tables) : tables_(std::move(tables)) {}

  void draw(Index first_row, std::span<std::int32_t> labels,
            std::span<double> values) const override {
    constexpr Index cached_values = 2048;
    const Index grain = std::max<Index>(1, cached_values / plan_.features);
    tbb::parallel_for(
        tbb::blocked_range<Index>(0, std::ssize(labels), grain),
        [&](const tbb::blocked_range<Index>& rows) {
          draw_block(first_row + rows.begin(), labels.subspan(rows.begin(), rows.size()),
                     &values[rows.begin() * plan_.features]);
        },
        tbb::simple_partitioner());
  }

 private:
  void draw_block(Index first_row, std::span<std::int32_t> labels, double* out) const {
    const Index features = plan_.features;
    const Index count = std::ssize(labels) * features;
    Array<double> first(plan_.draws_words() ? 0 : padded(count), 0);
    Array<double> second = first;
    for (Index row = 0; row < std::ssize(labels); ++row) {
      const RandomStream random(plan_.seed, first_row + row);
      labels[row] = plan_.class_of(random);
      if (plan_.draws_words()) {
        std::fill_n(out + row * features, features, 0);
        plan_.add_words(labels[row], random, out + row * features);
      } else {
        kernels_.uniforms(random, features, &first[row * features], &second[row * features]);
      }
    }
    if (plan_.draws_words()) return;
    kernels_.normals(first.data(), second.data(), count);
    for (Index row = 0, at = 0; row < std::ssize(labels); ++row) {
      for (Index j = 0; j < features; ++j, ++at)
        out[at] = plan_.value(labels[row], j, first[at], second[at]);
    }
  }

  DrawTables tables_;
  DrawPlan plan_ = tables_.plan(in_place);
  ValueKernels kernels_ = value_kernels();
};

}  // namespace

std::unique_ptr<Drawer> make_simd_drawer(DrawTables tables) {
  return std::make_unique<SimdDrawer>(std::move(tables));
}

}  // namespace batchbayes::detail
