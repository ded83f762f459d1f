#pragma once

#include "cuda/kernels/class_moments.hpp"

namespace batchbayes::cuda {

struct OrderedSum {
  const double* partials;  ///< `count` arrays of `size` values.
  int count;
  Index size;
  /// If set, each partial goes to the total of its segment's class; otherwise all go to one.
  const Segment* segments;
  double* totals;
};

void add_in_order(const OrderedSum& sum, cudaStream_t stream);

/// Terms with the place in `totals` that each belongs to. A term whose place is negative is left
/// out.
struct PlacedTerms {
  double* places;  ///< Whole numbers, which are sorted by the same code as scores are.
  double* terms;
  Index count;
};

/// Uses up `placed`.
void add_by_place(const PlacedTerms& placed, double* totals, SortScratch& scratch,
                  cudaStream_t stream);

}  // namespace batchbayes::cuda
