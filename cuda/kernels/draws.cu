// A thread for each value, so that stores are coalesced. Each of a row's words depends on the one
// before, so there the thread that picks the class draws the whole row.
#include "cuda/kernels/draws.hpp"

#include "cuda/kernels/lanes.cuh"

namespace batchbayes::cuda {
namespace {

using detail::DrawPlan;
using detail::RandomStream;

__global__ void __launch_bounds__(block_threads) draw_classes(Drawing d) {
  const Index row = grid_thread_number();
  if (row >= d.rows) return;
  const RandomStream random(d.plan.seed, d.first_row + row);
  const std::int32_t k = d.plan.class_of(random);
  d.labels[row] = k;
  if (d.plan.draws_words()) d.plan.add_words(k, random, d.values + row * d.plan.features);
}

__global__ void __launch_bounds__(block_threads) draw_values(Drawing d) {
  const Index row = grid_thread_number() / d.plan.features;
  const Index j = grid_thread_number() % d.plan.features;
  if (row >= d.rows) return;
  const RandomStream random(d.plan.seed, d.first_row + row);
  const double first = DrawPlan::first_of(random, j);
  const double normal = d.plan.families[j] == Family::gaussian
                            ? detail::standard_normal(first, DrawPlan::second_of(random, j))
                            : 0;
  d.values[grid_thread_number()] = d.plan.value(d.labels[row], j, first, normal);
}

}  // namespace

void draw_rows(const Drawing& drawing, cudaStream_t stream) {
  launch_threads(draw_classes, drawing.rows, stream, drawing);
  if (!drawing.plan.draws_words())
    launch_threads(draw_values, drawing.rows * drawing.plan.features, stream, drawing);
}

}  // namespace batchbayes::cuda
