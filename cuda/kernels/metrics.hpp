#pragma once

#include "core/tally.hpp"
#include "cuda/kernels/ordered_sums.hpp"

namespace batchbayes::cuda {

struct ScoredTile {
  DeviceRows log_proba;
  const std::int32_t* actual;
  const double* weights;  ///< Optional.
  double* odds;           ///< Scratch: rows x classes.
  int* likeliest;         ///< Scratch.
};

/// Leaves `TallyLayout::terms_a_row` terms for each row, and its log odds for its own class.
void place_tally_terms(const ScoredTile& tile, const std::int32_t* decided,
                       detail::TallyLayout layout, const PlacedTerms& placed, double* own_odds,
                       cudaStream_t stream);

/// Leaves a term for each row and class: the row's weight, at its place among the `RocLevels`.
void place_negatives(const ScoredTile& tile, const double* levels, const Index* starts,
                     const PlacedTerms& placed, cudaStream_t stream);

}  // namespace batchbayes::cuda
