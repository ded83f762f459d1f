#include "cuda/tensor_triangles.hpp"

#include <algorithm>

#include "core/packed.hpp"
#include "core/score_form.hpp"
#include "cuda/kernels/tensor_stages.hpp"

namespace batchbayes::cuda {
namespace {

StageCursor first_stage(int features) { return {squares_across(features), panel_height(features)}; }

template <Real T>
T as_factor(double value) {
  if constexpr (sizeof(T) == 4) return rounded_to_tf32(static_cast<float>(value));
  return static_cast<T>(value);
}

template <Real T, int Parts>
void pack_square(std::span<const double> whitening, int features, const StageCursor& at, int square,
                 T* stage) {
  const int first_result = (at.panel_end - 1 - square) * square_side;
  const int first_feature = at.column * square_side;
  for (int i = 0; i < std::min(square_side, features - first_result); ++i) {
    for (int j = 0; j < square_side && first_feature + j <= first_result + i; ++j) {
      double rest = whitening[detail::packed_index(first_result + i, first_feature + j)];
      for (int part = 0; part < Parts; ++part) {
        const T factor = as_factor<T>(rest);
        stage[StageLayout<T, Parts>::factor_place(square, i, j, part)] = factor;
        rest -= factor;
      }
    }
  }
}

template <Real T, int Parts>
void pack_stages(std::span<const double> whitening, std::span<const double> mean, T* stage) {
  using Layout = StageLayout<T, Parts>;
  const int features = static_cast<int>(mean.size());
  const std::vector<double> start = detail::whitened_remainder<T>(whitening, mean);
  for (StageCursor at = first_stage(features); at.triangle == 0; at.advance()) {
    const int first = at.column * square_side;
    for (int j = 0; j < std::min(square_side, features - first); ++j) {
      stage[j] = detail::SplitMean<T>(mean[first + j]).rounded;
      stage[Layout::start_place(j)] = static_cast<T>(start[first + j]);
    }
    for (int square = 0; square < at.squares(); ++square)
      pack_square<T, Parts>(whitening, features, at, square, stage);
    stage += Layout::size(at.squares());
  }
}

}  // namespace

Index tensor_triangle_size(Index features, bool split) {
  const auto stage_size = split ? StageLayout<float, 2>::size : StageLayout<float, 1>::size;
  Index size = 0;
  for (StageCursor at = first_stage(static_cast<int>(features)); at.triangle == 0; at.advance())
    size += stage_size(at.squares());
  return size;
}

template <Real T>
void pack_tensor_triangle(std::span<const double> whitening, std::span<const double> mean,
                          bool split, T* out) {
  (split ? pack_stages<T, 2> : pack_stages<T, 1>)(whitening, mean, out);
}

template void pack_tensor_triangle(std::span<const double>, std::span<const double>, bool, float*);
template void pack_tensor_triangle(std::span<const double>, std::span<const double>, bool, double*);

}  // namespace batchbayes::cuda
