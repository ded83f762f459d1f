// QDA on tensor cores, from rows to results. A block takes 128 rows and a run of classes, and each
// warp 32 of the rows. Stages of the triangles pass through a ring in shared memory. So do the
// rows, unless there is room to keep them. They are centred in registers, between the load and the
// product. The block that completes its rows' distances goes on to their epilogue.
#include "cuda/kernels/tensor_scores.hpp"

#include <algorithm>

#include "cuda/kernels/finish_row.cuh"
#include "cuda/kernels/tensor_stages.hpp"
#include "cuda/kernels/warp_tile.cuh"
#include "cuda/runtime/memory.hpp"

namespace batchbayes::cuda {
namespace {

constexpr int warp_rows = tensor_block_rows / tensor_warps;
/// This many blocks of rows go through all classes together, so that they stay in the L2 cache.
constexpr int band_blocks = 16;

template <Real Stored>
using RowTile = WarpTile<Stored, warp_rows, square_side>;

/// The start of a block's shared memory. Its row tiles follow, and then any distances.
template <Real T, int Parts, int Height>
struct Shared {
  Index row_starts[tensor_block_rows];
  T ring[ring_stages][StageLayout<T, Parts>::size(Height)];
  alignas(128) int earlier_blocks;
};

struct Plan {
  int row_blocks;
  int runs;  ///< Of triangles. Each is a block for each block of rows.
  int run_length;
  bool in_chunks;
  bool keeps_rows;
  int row_slots;
  int distance_pitch;  ///< In shared memory; 0 if they are in device memory.
};

/// A warp's whitened coordinates for one panel, and its sums of their squares. A lane has a share
/// of the rows g, g + 8, g + 16 and g + 24.
template <Real T, int Parts, int Height>
class Whitener {
 public:
  template <Real Stored>
  __device__ void take(const StageCursor& at, const T* stage, const RowTile<Stored>& tile) {
    centre(stage, tile);
    take_squares<0>(stage, at.diagonal());
  }

  /// Returns that of row g + 8 t, and starts again.
  __device__ T release_distance() {
    T own = 0;
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      const T distance = sum_over_lanes(squares_[r], 4);
      if (r == lane_in_group()) own = distance;
      squares_[r] = 0;
    }
    return own;
  }

 private:
  using Layout = StageLayout<T, Parts>;

  template <Real Stored>
  __device__ void centre(const T* stage, const RowTile<Stored>& tile) {
    const int feature = 4 * lane_in_group();
    T mean[4];
    load_four(mean, stage + feature, stage + feature + 2);
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      Stored values[4];
      tile.load(values, 8 * r + lane_group(), feature);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const T centred = values[j] - mean[j];
        T& large = rows_[0][r / 2][j / 2][j % 2 * 2 + r % 2];
        if constexpr (sizeof(T) == 8) {
          large = centred;
        } else if constexpr (Parts == 1) {
          // The product keeps a NaN that rounding would lose.
          large = rounded_to_tf32(centred) + 0 * centred;
        } else {
          large = rounded_to_tf32(centred);
          rows_[1][r / 2][j / 2][j % 2 * 2 + r % 2] = centred - large;
        }
      }
    }
  }

  /// The compiler would make a loop index its sums by `diagonal`, and so keep them in memory.
  template <int Square>
  __device__ void take_squares(const T* stage, int diagonal) {
    multiply(stage, Square);
    if (Square == diagonal) {
      add_squares(stage, Square);
    } else if constexpr (Square + 1 < Height) {
      take_squares<Square + 1>(stage, diagonal);
    }
  }

  __device__ void multiply(const T* stage, int square) {
    T factors[Parts][2][4];
#pragma unroll
    for (int i = 0; i < 2 * Parts; ++i) {
      const T* own =
          stage + Layout::planes_place(square, i % 2, i / 2) + lane_number() * chunk_values<T>;
      load_four(factors[i / 2][i % 2], own, own + Layout::plane);
    }
    if constexpr (Parts == 1) {
      add_products(sums_[square], rows_[0], factors[0]);
    } else {
      // Tensor cores truncate, which over a long sum is a bias. So they take short sums, with the
      // small terms first, and those are added with rounding.
      T terms[4][4] = {};
      add_products(terms, rows_[1], factors[0]);
      add_products(terms, rows_[0], factors[1]);
      add_products(terms, rows_[0], factors[0]);
#pragma unroll
      for (int i = 0; i < 16; ++i) sums_[square][i / 4][i % 4] += terms[i / 4][i % 4];
    }
  }

  /// Successive products are independent, so that none waits for the one before.
  __device__ static void add_products(T (&sums)[4][4], const T (&rows)[2][2][4],
                                      const T (&factors)[2][4]) {
#pragma unroll
    for (int step = 0; step < 2; ++step) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        multiply_add(sums[i], rows[i / 2][step], factors[i % 2][2 * step],
                     factors[i % 2][2 * step + 1]);
    }
  }

  __device__ void add_squares(const T* stage, int square) {
    const T* own = stage + Layout::starts + 4 * lane_in_group();
    // A float64 mean has no remainder.
    const Chunk<T> starts = sizeof(T) == 4 ? load_chunk(own) : Chunk<T>{};
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      T group = 0;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        T& sum = sums_[square][r / 2 * 2 + j / 2][r % 2 * 2 + j % 2];
        const T whitened = sizeof(T) == 4 ? sum + starts.values[j % chunk_values<T>] : sum;
        group += whitened * whitened;
        sum = 0;
      }
      squares_[r] += group;
    }
  }

  T rows_[Parts][2][2][4] = {};  ///< By part, 16 rows and step: the a of a product.
  T sums_[Height][4][4] = {};    ///< By square, and by 16 rows and 8 results: the c of a product.
  T squares_[4] = {};
};

template <Real T, Real Stored, int Parts, int Height>
class ScoringBlock {
 public:
  __device__ ScoringBlock(const Epilogue<T>& e, const TensorScoring<T>& scoring, const Plan& plan)
      : e_(e), scoring_(scoring), plan_(plan) {
    const int band_start = block_number() / (band_blocks * plan.runs) * band_blocks;
    const int in_band = block_number() - band_start * plan.runs;
    const int band = least(band_blocks, plan.row_blocks - band_start);
    row_block_ = band_start + in_band % band;
    first_triangle_ = in_band / band * plan.run_length;
    triangles_ = least(plan.run_length, scoring.triangles.count - first_triangle_);
    rows_ = least(tensor_block_rows, e.rows.count - first_row());
    parameters_ = scoring.triangles.parameters + first_triangle_ * scoring.triangle_size;
  }

  __device__ void find_distances() {
    // The last row stands in for those beyond it.
    shared().row_starts[thread_number()] =
        e_.rows.row(first_row() + least(thread_number(), rows_ - 1)) * e_.rows.row_stride;
    __syncthreads();
    StageCursor at{squares_across(e_.rows.features), Height};
    StageCursor ahead = at;
    int slot_ahead = 0;
#pragma unroll 1
    for (; slot_ahead < ring_stages - 1; ++slot_ahead) start_stage(ahead, slot_ahead);

    Whitener<T, Parts, Height> whitener;
    for (int slot = 0; at.triangle < triangles_; at.advance(), slot = next_in_ring(slot)) {
      wait_for_copies<ring_stages - 2>();
      __syncthreads();
      start_stage(ahead, slot_ahead);
      slot_ahead = slot;
      if (!warp_has_rows()) continue;
      whitener.take(at, shared().ring[slot], tile(at, slot));
      if (!at.ends_triangle()) continue;
      const T distance = whitener.release_distance();
      const int i = warp_number() * warp_rows + 8 * lane_in_group() + lane_group();
      if (i < rows_)
        distances_of(i)[scoring_.triangles.column_of[first_triangle_ + at.triangle]] = distance;
    }
  }

  /// Whichever block that is, the epilogue gets the same distances.
  [[nodiscard]] __device__ bool is_last_for_its_rows() const {
    __syncthreads();
    if (plan_.runs == 1) return true;
    if (thread_number() == 0) shared().earlier_blocks = arrive(scoring_.arrivals + row_block_);
    __syncthreads();
    return shared().earlier_blocks == plan_.runs - 1;
  }

  __device__ void finish_rows() const {
    const int lanes = lanes_a_row(e_.classes);
    for (int first = 0; first < rows_; first += tensor_threads / lanes) {
      const int i = first + thread_number() / lanes;
      finish_row(RowLanes<T>(e_, first_row() + i, distances_of(least(i, rows_ - 1))));
    }
  }

 private:
  using Head = Shared<T, Parts, Height>;

  __device__ static Head& shared() { return *reinterpret_cast<Head*>(dynamic_shared_memory()); }
  __device__ static RowTile<Stored>* tiles() {
    return reinterpret_cast<RowTile<Stored>*>(dynamic_shared_memory() + sizeof(Head));
  }

  [[nodiscard]] __device__ int first_row() const { return row_block_ * tensor_block_rows; }
  [[nodiscard]] __device__ bool warp_has_rows() const { return warp_number() * warp_rows < rows_; }

  [[nodiscard]] __device__ RowTile<Stored>& tile(const StageCursor& at, int slot) const {
    return tiles()[(plan_.keeps_rows ? at.column : slot) * tensor_warps + warp_number()];
  }

  [[nodiscard]] __device__ T* distances_of(int i) const {
    if (plan_.distance_pitch == 0) return scoring_.distances + Index{first_row() + i} * e_.classes;
    return reinterpret_cast<T*>(tiles() + plan_.row_slots * tensor_warps) +
           i * plan_.distance_pitch;
  }

  /// Past the last stage the group of copies is empty, which keeps the waits in step.
  __device__ void start_stage(StageCursor& at, int slot) {
    if (at.triangle < triangles_) {
      constexpr bool is_small = Height < tall_panel;
      constexpr int pass_values = tensor_threads * chunk_values<T>;
      const int size = StageLayout<T, Parts>::size(at.squares());
      const int own = thread_number() * chunk_values<T>;
      T* to = shared().ring[slot] + own;
      const T* from = parameters_ + own;
#pragma unroll
      for (int first = 0; first < StageLayout<T, Parts>::size(Height); first += pass_values) {
        if (first + own < size) start_copy<chunk_bytes, is_small>(to + first, from + first);
      }
      parameters_ += size;
      const bool is_first_use = at.triangle == 0 && at.meets_diagonal();
      if (warp_has_rows() && (is_first_use || !plan_.keeps_rows)) {
        tile(at, slot).start_copies(e_.rows, plan_.in_chunks,
                                    shared().row_starts + warp_number() * warp_rows,
                                    at.column * square_side);
      }
      at.advance();
    }
    commit_copies();
  }

  const Epilogue<T>& e_;
  const TensorScoring<T>& scoring_;
  const Plan& plan_;
  int row_block_;
  int rows_;
  int first_triangle_;
  int triangles_;
  const T* parameters_;  ///< Of the next stage to copy.
};

/// The most that leave each thread enough registers.
template <Real T, int Height>
[[maybe_unused]] constexpr int resident_blocks = Height == tall_panel ? (sizeof(T) == 4 ? 3 : 2)
                                                                      : (sizeof(T) == 4 ? 5 : 4);

template <Real T, Real Stored, int Parts, int Height>
__global__ void __launch_bounds__(tensor_threads, resident_blocks<T, Height>)
    tensor_scores(Epilogue<T> e, TensorScoring<T> scoring, Plan plan) {
  if constexpr (has_tensor_cores) {
    ScoringBlock<T, Stored, Parts, Height> block(e, scoring, plan);
    block.find_distances();
    if (block.is_last_for_its_rows()) block.finish_rows();
  } else {
    __trap();
  }
}

/// Longer runs copy kept rows less often, but a card needs several rounds of blocks to be evenly
/// busy.
int runs_for(int triangles, int row_blocks, int multiprocessors) {
  constexpr Index blocks_a_multiprocessor = 8;
  return static_cast<int>(
      std::min<Index>(triangles, ceil_div(blocks_a_multiprocessor * multiprocessors, row_blocks)));
}

template <Real T, Real Stored, int Parts, int Height>
void launch_panels(const TensorScoring<T>& scoring, const Epilogue<T>& e, cudaStream_t stream) {
  constexpr int head_bytes = sizeof(Shared<T, Parts, Height>);
  constexpr int slot_bytes = tensor_warps * sizeof(RowTile<Stored>);
  // Two blocks are to share a multiprocessor, which keeps 1 KiB for each.
  const int room = std::min(most_shared_bytes, scoring.multiprocessor_shared_bytes / 2 - 1024);
  const int across = squares_across(e.rows.features);
  const int triangles = scoring.triangles.count;

  Plan plan{};
  plan.row_blocks = static_cast<int>(ceil_div(e.rows.count, tensor_block_rows));
  plan.in_chunks = lies_in_chunks<Stored>(e.rows);
  plan.keeps_rows = across <= std::max(ring_stages, (room - head_bytes) / slot_bytes);
  plan.row_slots = plan.keeps_rows ? across : ring_stages;
  const int runs =
      plan.keeps_rows ? runs_for(triangles, plan.row_blocks, scoring.multiprocessors) : triangles;
  plan.run_length = static_cast<int>(ceil_div(triangles, runs));
  plan.runs = static_cast<int>(ceil_div(triangles, plan.run_length));

  int bytes = head_bytes + plan.row_slots * slot_bytes;
  // An odd pitch spreads a class's distances over the banks.
  const int pitch = e.classes | 1;
  const Index distance_bytes = Index{sizeof(T)} * tensor_block_rows * pitch;
  if (plan.runs == 1 && triangles == e.classes && bytes + distance_bytes <= room) {
    plan.distance_pitch = pitch;
    bytes += static_cast<int>(distance_bytes);
  }
  if (plan.runs > 1) fill_bytes(scoring.arrivals, 0, plan.row_blocks, stream);
  launch_with_shared(tensor_scores<T, Stored, Parts, Height>, Index{plan.row_blocks} * plan.runs,
                     tensor_threads, bytes, stream, e, scoring, plan);
}

template <Real T, Real Stored, int Parts>
void launch_product(const TensorScoring<T>& scoring, const Epilogue<T>& e, cudaStream_t stream) {
  const bool tall = panel_height(e.rows.features) == tall_panel;
  (tall ? launch_panels<T, Stored, Parts, tall_panel>
        : launch_panels<T, Stored, Parts, 1>)(scoring, e, stream);
}

}  // namespace

template <Real T>
void score_on_tensor_cores(const TensorScoring<T>& scoring, const Epilogue<T>& epilogue,
                           cudaStream_t stream) {
  if constexpr (sizeof(T) == 4) {
    (scoring.split ? launch_product<T, float, 2> : launch_product<T, float, 1>)(scoring, epilogue,
                                                                                stream);
  } else if (epilogue.rows.type == DataType::float32) {
    launch_product<T, float, 1>(scoring, epilogue, stream);
  } else {
    launch_product<T, double, 1>(scoring, epilogue, stream);
  }
  decide_by_risk(epilogue, stream);
}

template void score_on_tensor_cores(const TensorScoring<float>&, const Epilogue<float>&,
                                    cudaStream_t);
template void score_on_tensor_cores(const TensorScoring<double>&, const Epilogue<double>&,
                                    cudaStream_t);

}  // namespace batchbayes::cuda
