#pragma once

#include "cpu/simd/packed_form.hpp"
#include "cpu/simd/score_kernels.hpp"

namespace batchbayes::detail {

template <Real T>
struct DistanceScratch {
  Array<T> centred;
  Array<T> squares;  ///< Along the axes of a spectrum.
};

/// The squared distances of a tile's rows under one of a form's triangles or spectra. Each depends
/// on its row and its class alone, whichever rows share the tile.
template <Real T>
class ClassDistances {
 public:
  /// Both have to outlive it.
  ClassDistances(const ScoreForm& form, const PackedForm<T>& packed);

  [[nodiscard]] DistanceScratch<T> make_scratch() const;
  void measure(Index covariance, const T* tile, DistanceScratch<T>& scratch, T* distance,
               Lookahead ahead = {}) const;

 private:
  [[nodiscard]] double in_float64(Index class_index, const T* lane) const;

  const ScoreForm& form_;
  const PackedForm<T>& packed_;
  ScoreKernels<T> kernels_ = score_kernels<T>();
  Index highest_rank_ = 0;
};

}  // namespace batchbayes::detail
