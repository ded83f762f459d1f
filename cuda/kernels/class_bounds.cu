// `bound_classes` does nearly all the work. A block takes one class and a thread for each of many
// rows. It stages the class's triangle through shared memory, and each thread adds a stage of
// squares to its row's bound. The rows that remain then close up into the first warps, so that the
// others have no arithmetic left. Lists are filled in any order, on which no distance depends.
#include "cuda/kernels/class_bounds.hpp"

#include "cuda/kernels/finish_row.cuh"
#include "cuda/kernels/load_rows.cuh"

namespace batchbayes::cuda {
namespace {

constexpr int stage = detail::filter_stage;
static_assert(stage * stage == block_threads, "a thread stages one value of a triangle's square");

__device__ void append(const ClassLists& lists, int class_index, int tile_rows, int row) {
  lists.rows[Index{class_index} * tile_rows + atomicAdd(&lists.counts[class_index], 1)] = row;
}

template <Real T>
__global__ void __launch_bounds__(block_threads)
    round_to_integers(const T* rotated, const T* extents, RoundedRows rounded) {
  const RowShare share(rounded.depth);
  // Threads past the last row repeat it, since they have to join in shuffles.
  const Index row = share.item < rounded.count ? share.item : rounded.count - 1;
  const T* values = rotated + row * rounded.depth;
  T square = 0;
  for (int j = share.lane; j < rounded.depth; j += share.lanes) square += values[j] * values[j];
  const float size = detail::row_size(sum_over_lanes(square, share.lanes), extents[row]);
  if (share.item >= rounded.count) return;
  if (share.lane == 0) rounded.sizes[row] = size;
  for (int j = share.lane; j < rounded.depth; j += share.lanes)
    rounded.values[Index{j} * rounded.count + row] =
        rintf(static_cast<float>(values[j]) * (detail::integer_length / size));
}

template <Real T>
__global__ void __launch_bounds__(block_threads)
    guess_classes(Epilogue<T> guesser, int count, T* distances, ClassLists lists) {
  const RowLanes<T> row = row_in_grid(guesser);
  Ranked<T> ranked{infinity<T>, -1};
  for (int place = 0; place < count; ++place) {
    ranked = row.best_after(ranked);
    // A row of NaN has no best class.
    if (row.leads() && ranked.index < row.classes)
      append(lists, ranked.index, guesser.rows.count, row.i);
  }
  for (int k = row.lane; k < row.classes; k += row.lanes)
    distances[Index{row.i} * row.classes + k] = detail::out_of_reach<T>;
}

template <Real T>
__global__ void __launch_bounds__(block_threads)
    reach_of_rows(Epilogue<T> e, detail::NeededClasses needed, detail::Reach* reaches) {
  const RowLanes<T> row = row_in_grid(e);
  const Ranked<T> best = row.best_after({infinity<T>, -1});
  Ranked<T> last = best;
  for (int place = 1; place < needed.best; ++place) last = row.best_after(last);
  const T least_distance = -row.nearest().value;
  if (row.leads())
    reaches[row.i] = detail::Reach::of(needed, best.value, last.value, least_distance);
}

/// A row whose class is still in reach, and what its bound may yet add.
struct Candidate {
  int row;
  float room;
};

template <Real T>
__global__ void __launch_bounds__(block_threads, 4)
    bound_classes(RoundedRows rounded, Epilogue<T> e, FilterTables filter,
                  const detail::Reach* reaches, ClassLists lists) {
  alignas(16) __shared__ float factors[stage][stage];  // By column, then by coordinate.
  __shared__ Candidate candidates[block_threads];
  __shared__ int counts[2];  // Of this stage's candidates, and of the next's.

  // Neighbouring blocks share the rows through the cache.
  const int k = block_number() % e.classes;
  const int thread = thread_number();
  if (e.bias[k] != 0) return;
  Candidate own{block_number() / e.classes * block_threads + thread, 0};
  bool is_open = own.row < rounded.count &&
                 e.distances[Index{own.row} * e.classes + k] == detail::out_of_reach<T>;
  if (is_open) {
    own.room = reaches[own.row].of_class(static_cast<float>(e.offsets[k])) +
               filter.slack[k].at(rounded.sizes[own.row]);
  }
  const std::int16_t* triangle =
      filter.triangles + k * detail::filter_stage_start(rounded.depth / stage);
  if (thread == 0) counts[0] = 0;
  __syncthreads();

  for (int first = 0, turn = 0; first < rounded.depth; first += stage, turn = 1 - turn) {
    if (is_open) candidates[atomicAdd(&counts[turn], 1)] = own;
    if (thread == 0) counts[1 - turn] = 0;
    __syncthreads();
    if (counts[turn] == 0) return;
    is_open = thread < counts[turn];
    if (is_open) own = candidates[thread];

    float sums[stage] = {};
    for (int column = 0; column <= first; column += stage, triangle += block_threads) {
      factors[thread / (2 * stage) * 2 + thread % 2][thread / 2 % stage] = triangle[thread];
      __syncthreads();
      if (is_open) {
        float values[stage];
        gather<float>(values, rounded.values,
                      [&](int j) { return Index{column + j} * rounded.count + own.row; });
#pragma unroll
        for (int j = 0; j < stage; ++j) {
#pragma unroll
          for (int i = 0; i < stage; ++i) sums[i] += factors[j][i] * values[j];
        }
      }
      __syncthreads();
    }
    if (!is_open) continue;
    const Index at = Index{k} * rounded.depth + first;
    float squares = 0;
#pragma unroll
    for (int i = 0; i < stage; ++i) {
      const float whitened =
          sums[i] * filter.scales[at + i] * rounded.sizes[own.row] - filter.shifts[at + i];
      squares += whitened * whitened;
    }
    own.room -= squares;
    is_open = !(own.room < 0);
  }
  if (is_open) append(lists, k, rounded.count, own.row);
}

}  // namespace

template <Real T>
void round_rows(const T* rotated, const T* extents, const RoundedRows& rounded,
                cudaStream_t stream) {
  launch_row_shares(round_to_integers<T>, rounded.count, rounded.depth, stream, rotated, extents,
                    rounded);
}

template <Real T>
void list_guesses(const Epilogue<T>& guesser, int count, T* distances, ClassLists lists,
                  cudaStream_t stream) {
  launch_threads(guess_classes<T>, threads_for(guesser), stream, guesser, count, distances, lists);
}

template <Real T>
void find_reaches(const Epilogue<T>& epilogue, const detail::NeededClasses& needed,
                  detail::Reach* reaches, cudaStream_t stream) {
  launch_threads(reach_of_rows<T>, threads_for(epilogue), stream, epilogue, needed, reaches);
}

template <Real T>
void list_survivors(const Epilogue<T>& epilogue, const FilterTables& filter,
                    const RoundedRows& rounded, const detail::Reach* reaches, ClassLists lists,
                    cudaStream_t stream) {
  launch(bound_classes<T>, ceil_div(rounded.count, block_threads) * epilogue.classes, block_threads,
         stream, rounded, epilogue, filter, reaches, lists);
}

template void round_rows(const float*, const float*, const RoundedRows&, cudaStream_t);
template void list_guesses(const Epilogue<float>&, int, float*, ClassLists, cudaStream_t);
template void find_reaches(const Epilogue<float>&, const detail::NeededClasses&, detail::Reach*,
                           cudaStream_t);
template void list_survivors(const Epilogue<float>&, const FilterTables&, const RoundedRows&,
                             const detail::Reach*, ClassLists, cudaStream_t);
template void round_rows(const double*, const double*, const RoundedRows&, cudaStream_t);
template void list_guesses(const Epilogue<double>&, int, double*, ClassLists, cudaStream_t);
template void find_reaches(const Epilogue<double>&, const detail::NeededClasses&, detail::Reach*,
                           cudaStream_t);
template void list_survivors(const Epilogue<double>&, const FilterTables&, const RoundedRows&,
                             const detail::Reach*, ClassLists, cudaStream_t);

}  // namespace batchbayes::cuda
