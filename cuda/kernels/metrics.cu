// Every metric is a sum of terms by place. These kernels only say which term goes where, and a sort
// then adds them up in a fixed order.
#include "cuda/kernels/metrics.hpp"

#include <cfloat>

#include "cuda/kernels/lanes.cuh"

namespace batchbayes::cuda {
namespace {

__device__ double highest_over_lanes(double value, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    value = fmax(value, __shfl_xor_sync(whole_warp, value, distance));
  return value;
}

/// Adjacent lanes share a row. The likeliest class's own posterior may have saturated, so its odds
/// come from the others'.
__global__ void __launch_bounds__(block_threads) find_log_odds(ScoredTile t) {
  const int lanes = lanes_for(t.log_proba.features);
  const int lane = thread_number() % lanes;
  const int row = static_cast<int>(grid_thread_number() / lanes);
  // Lanes past the last row stay for the shuffles.
  const int classes = row < t.log_proba.count ? t.log_proba.features : 0;
  const auto at = [&](int k) { return t.log_proba.at<double>(row, k); };

  double best = -DBL_MAX;
  for (int k = lane; k < classes; k += lanes) best = fmax(best, at(k));
  best = highest_over_lanes(best, lanes);
  double earliest = -classes + 1;
  for (int k = lane; k < classes; k += lanes)
    earliest = at(k) == best ? fmax(earliest, static_cast<double>(-k)) : earliest;
  const int likeliest = -static_cast<int>(highest_over_lanes(earliest, lanes));
  double second = -DBL_MAX;
  for (int k = lane; k < classes; k += lanes)
    second = k == likeliest ? second : fmax(second, at(k));
  second = highest_over_lanes(second, lanes);
  double others = 0;
  for (int k = lane; k < classes; k += lanes) others += k == likeliest ? 0 : exp(at(k) - second);
  const double of_best = best - second - log(sum_over_lanes(others, lanes));

  for (int k = lane; k < classes; k += lanes) {
    const double value = at(k);
    t.odds[Index{row} * classes + k] = value == best  ? of_best
                                       : classes == 2 ? -of_best
                                                      : value - log1p(-exp(value));
  }
  if (lane == 0 && classes > 0) t.likeliest[row] = likeliest;
}

__device__ double weight_of(const ScoredTile& t, Index row) {
  return t.weights != nullptr ? t.weights[row] : 1;
}

__global__ void __launch_bounds__(block_threads)
    write_tally_terms(ScoredTile t, const std::int32_t* decided, detail::TallyLayout layout,
                      PlacedTerms placed, double* own_odds) {
  const int row = static_cast<int>(grid_thread_number());
  if (row >= t.log_proba.count) return;
  const int actual = t.actual[row];
  const int stated = static_cast<int>(layout.stated(t.likeliest[row]));
  own_odds[row] = t.odds[row * layout.classes + actual];
  Index at = row;
  layout.for_each_term({actual, decided[row], stated, exp(t.log_proba.at<double>(row, stated)),
                        t.log_proba.at<double>(row, actual), weight_of(t, row)},
                       [&](Index place, double term) {
                         placed.places[at] = static_cast<double>(place);
                         placed.terms[at] = term;
                         at += t.log_proba.count;
                       });
}

/// Adjacent threads share a class, so that the first steps of their searches read the same levels.
__global__ void __launch_bounds__(block_threads)
    search_levels(ScoredTile t, const double* levels, const Index* starts, PlacedTerms placed) {
  const Index at = grid_thread_number();
  if (at >= placed.count) return;
  const Index row = at % t.log_proba.count;
  const Index k = at / t.log_proba.count;
  const Index place = k == t.actual[row] ? -1
                                         : detail::place_of(levels, starts, k,
                                                            t.odds[row * t.log_proba.features + k]);
  placed.places[at] = static_cast<double>(place);
  placed.terms[at] = weight_of(t, row);
}

void queue_log_odds(const ScoredTile& tile, cudaStream_t stream) {
  launch_threads(find_log_odds, Index{tile.log_proba.count} * lanes_for(tile.log_proba.features),
                 stream, tile);
}

}  // namespace

void place_tally_terms(const ScoredTile& tile, const std::int32_t* decided,
                       detail::TallyLayout layout, const PlacedTerms& placed, double* own_odds,
                       cudaStream_t stream) {
  queue_log_odds(tile, stream);
  launch_threads(write_tally_terms, tile.log_proba.count, stream, tile, decided, layout, placed,
                 own_odds);
}

void place_negatives(const ScoredTile& tile, const double* levels, const Index* starts,
                     const PlacedTerms& placed, cudaStream_t stream) {
  queue_log_odds(tile, stream);
  launch_threads(search_levels, placed.count, stream, tile, levels, starts, placed);
}

}  // namespace batchbayes::cuda
