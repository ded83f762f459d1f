// Log-sum-exp, posteriors and top-k. Adjacent lanes share a row and stride over its classes, so
// that loads and stores are coalesced, and they combine by shuffles. Lanes past the last row stay
// in step with an empty range of classes, because every lane of a warp must take part in a shuffle.
#pragma once

#include <climits>
#include <limits>

#include "cuda/kernels/epilogue.hpp"
#include "cuda/kernels/lanes.cuh"

namespace batchbayes::cuda {

template <Real T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();

constexpr int lanes_a_row(int classes) { return lanes_for((classes + 3) / 4); }

/// A class with its value. The higher value ranks first, and of equal ones the lower class.
template <Real T>
struct Ranked {
  T value = -infinity<T>;
  int index = INT_MAX;

  [[nodiscard]] __device__ bool precedes(const Ranked& other) const {
    return value > other.value || (value == other.value && index < other.index);
  }

  __device__ void keep_first(const Ranked& other) {
    if (other.precedes(*this)) *this = other;
  }

  __device__ void share(int lanes) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      keep_first({__shfl_xor_sync(whole_warp, value, distance),
                  __shfl_xor_sync(whole_warp, index, distance)});
    }
  }
};

/// One lane's view of its row.
template <Real T>
struct RowLanes {
  const Epilogue<T>& e;
  int lanes;
  int lane;
  int i;
  int classes;         ///< 0 past the last row.
  const T* distances;  ///< The row's own, or none.

  __device__ RowLanes(const Epilogue<T>& epilogue, int row, const T* row_distances)
      : e(epilogue),
        lanes(lanes_a_row(e.classes)),
        lane(thread_number() % lanes),
        i(row),
        classes(i < e.rows.count ? e.classes : 0),
        distances(row_distances) {}

  [[nodiscard]] __device__ bool leads() const { return lane == 0 && classes > 0; }
  [[nodiscard]] __device__ bool is_empty(int k) const { return e.bias[k] == infinity<T>; }

  [[nodiscard]] __device__ T distance(int k) const {
    return is_empty(k) || distances == nullptr ? e.bias[k] : distances[k] + e.bias[k];
  }

  [[nodiscard]] __device__ T score(int k) const {
    const T plain = e.offsets[k] - distance(k) / 2;
    return e.added != nullptr
               ? plain + static_cast<T>(detail::settled(e.added[Index{i} * classes + k]))
               : plain;
  }

  /// Its value is the negative distance.
  [[nodiscard]] __device__ Ranked<T> nearest() const {
    Ranked<T> found;
    for (int k = lane; k < classes; k += lanes) found.keep_first({-distance(k), k});
    found.share(lanes);
    return found;
  }

  [[nodiscard]] __device__ Ranked<T> best_after(const Ranked<T>& previous) const {
    Ranked<T> found;
    for (int k = lane; k < classes; k += lanes) {
      const Ranked<T> candidate{score(k), k};
      if (previous.precedes(candidate)) found.keep_first(candidate);
    }
    found.share(lanes);
    return found;
  }
};

/// For a kernel over the distances in device memory, with `threads_for` threads.
template <Real T>
__device__ RowLanes<T> row_in_grid(const Epilogue<T>& e) {
  const int i = static_cast<int>(grid_thread_number() / lanes_a_row(e.classes));
  const bool has_distances = e.distances != nullptr && i < e.rows.count;
  return {e, i, has_distances ? e.distances + Index{i} * e.classes : nullptr};
}

template <Real T>
Index threads_for(const Epilogue<T>& epilogue) {
  return Index{epilogue.rows.count} * lanes_a_row(epilogue.classes);
}

template <Real T>
__device__ void finish_row(const RowLanes<T>& row) {
  const Epilogue<T>& e = row.e;
  const detail::ResultPointers& out = e.results;
  const Index place = row.classes > 0 ? e.rows.row(row.i) : 0;
  const Ranked<T> best = row.best_after({infinity<T>, -1});

  // Leaving out the winner's 1 keeps its log posterior accurate when that is nearly 0.
  T others = 0;
  for (int k = row.lane; k < row.classes; k += row.lanes) {
    if (k != best.index) others += exp(row.score(k) - best.value);
    // This turns the sum into NaN if a distance is not finite.
    if (!row.is_empty(k)) others += 0 * row.distance(k);
  }
  others = sum_over_lanes(others, row.lanes);
  const T log_sum = log1p(others);
  const T scale = 1 / (1 + others);

  for (int k = row.lane; k < row.classes; k += row.lanes) {
    const T below_best = row.score(k) - best.value;
    if (out.proba != nullptr) out.store(out.proba, place * e.classes + k, exp(below_best) * scale);
    out.store(out.log_proba, place * e.classes + k, below_best - log_sum);
    if (e.losses != nullptr) e.posteriors[Index{row.i} * e.classes + k] = exp(below_best) * scale;
    if (out.products != nullptr) out.store(out.products, place * e.classes + k, row.distances[k]);
  }

  Ranked<T> ranked = best;
  for (int rank = 0; rank < out.top_k; ++rank) {
    if (rank > 0) ranked = row.best_after(ranked);
    if (!row.leads()) continue;
    if (out.top_classes != nullptr) out.top_classes[place * out.top_k + rank] = ranked.index;
    out.store(out.top_proba, place * out.top_k + rank, exp(ranked.value - best.value) * scale);
  }

  const T least = out.needs_distance() ? -row.nearest().value : 0;
  if (!row.leads()) return;
  const T full = e.full_distances != nullptr ? e.full_distances[row.i] : least;
  if (out.labels != nullptr) out.labels[place] = best.index;
  if (out.needs_distance()) {
    const double shared_term = (static_cast<double>(least) - full) / 2;
    out.store(out.log_density, place, e.common_offset + (best.value + shared_term) + log_sum);
    out.store(out.mahalanobis, place, sqrt(full));
  }
  const T extent = e.linear_extents != nullptr ? e.linear_extents[row.i] : -2 * best.value;
  if (!(extent + 0 * (others + full + best.value) <= e.extent_limit)) {
    e.hard.rows[atomicAdd(e.hard.count, 1)] = static_cast<int>(place);
  }
}

}  // namespace batchbayes::cuda
