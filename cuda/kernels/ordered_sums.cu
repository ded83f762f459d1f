// The last step of every reduction, in place of floating-point atomics. The threads of each total's
// first partial add all of that total's partials.
#include "cuda/kernels/ordered_sums.hpp"

#include "cuda/kernels/lanes.cuh"

namespace batchbayes::cuda {
namespace {

__global__ void __launch_bounds__(block_threads) add_partials(OrderedSum s) {
  const Index first = grid_thread_number() / s.size;
  const Index entry = grid_thread_number() % s.size;
  const auto total_of = [&](Index i) {
    return s.segments != nullptr ? s.segments[i].class_index : 0;
  };
  if (first >= s.count) return;
  const int total = total_of(first);
  if (first > 0 && total_of(first - 1) == total) return;
  double sum = 0;
  for (Index i = first; i < s.count && total_of(i) == total; ++i)
    sum += s.partials[i * s.size + entry];
  s.totals[total * s.size + entry] += sum;
}

/// A run of one place may be as long as the tile, so it is first summed in pieces of this length.
constexpr Index piece = 256;

__device__ bool starts_run(const PlacedTerms& p, Index i) {
  return i == 0 || p.places[i - 1] != p.places[i];
}

__global__ void __launch_bounds__(block_threads) sum_pieces(PlacedTerms p) {
  const Index first = grid_thread_number();
  if (first >= p.count || !(first % piece == 0 || starts_run(p, first))) return;
  double sum = p.terms[first];
  for (Index i = first + 1; i < p.count && i % piece != 0 && !starts_run(p, i); ++i)
    sum += p.terms[i];
  p.terms[first] = sum;
}

__global__ void __launch_bounds__(block_threads) add_runs(PlacedTerms p, double* totals) {
  const Index first = grid_thread_number();
  if (first >= p.count || !starts_run(p, first) || p.places[first] < 0) return;
  double sum = 0;
  for (Index i = first; i < p.count && p.places[i] == p.places[first]; i += piece - i % piece)
    sum += p.terms[i];
  totals[static_cast<Index>(p.places[first])] += sum;
}

}  // namespace

void add_by_place(const PlacedTerms& placed, double* totals, SortScratch& scratch,
                  cudaStream_t stream) {
  sort_pairs(placed.places, placed.terms, placed.count, scratch, stream);
  launch_threads(sum_pieces, placed.count, stream, placed);
  launch_threads(add_runs, placed.count, stream, placed, totals);
}

void add_in_order(const OrderedSum& sum, cudaStream_t stream) {
  launch_threads(add_partials, (sum.segments != nullptr ? sum.count : 1) * sum.size, stream, sum);
}

}  // namespace batchbayes::cuda
