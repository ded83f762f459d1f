// The fitting kernels work on float64 rows stored in strips: strip s holds columns s * lanes onward
// of every row, one vector a row, so that each operand of the scatter product is one stream.
#pragma once

#include <cstddef>

#include <batchbayes/views.hpp>

#include "cpu/simd/score_kernels.hpp"

namespace batchbayes::detail {

inline constexpr Index strips_at_once = 4;

struct Strips {
  double* values;
  Index stride;  ///< From one strip to the next.
  Index features;
};

/// Rows of one class. Arrays with a value for each feature are padded to whole strips.
struct Run {
  const std::byte* data;  ///< Rows with adjacent columns.
  Index row_bytes;
  const Index* rows;
  Index count;
  /// What is prefetched: the run so many entries of `rows` on, or if set, so many bytes on in a
  /// row; or with neither, nothing.
  Index rows_ahead;
  Index bytes_ahead;
  const double* weights;  ///< Null if all are 1.
  const double* root_weights;
  double total_weight;
  Index first_slot;  ///< Where in the strips the rows go.
  double* mean;
  /// If set, receives each feature's scatter, and `strips_at_once` strips serve as scratch.
  double* scatter;
  /// If set, the rows are stored less this point, and `mean` receives the sum of those differences.
  /// Only for unweighted rows without `scatter`.
  const double* pivot;
};

/// A few rows of one class, and that class's sums of differences from its pivot, in padded rows.
struct RowGroup {
  static constexpr Index most_rows = 8;

  const void* rows[most_rows];
  const void* later_rows[most_rows];  ///< What is prefetched meanwhile.
  Index count;
  Index features;
  const double* pivot;
  double* sums;
  double* squares;
};

/// Rows of any classes, in the order in which they lie.
struct RowStretch {
  const void* rows;
  Index row_stride;
  Index count;
  Index features;
  const std::int32_t* codes;
  const std::int32_t* class_of_code;
  Index* class_rows;  ///< So far. A class's first row becomes its pivot.
  double* state;      ///< For each class its pivot, sums and squares, `stride` apart.
  Index stride;
};

struct MomentKernels {
  Index lanes;
  /// Finds the run's mean, and stores its rows less that mean, times the roots of their weights.
  void (*centre_float32)(const Run& run, Strips strips);
  void (*centre_float64)(const Run& run, Strips strips);
  /// Adds the outer products of the first `rows` rows to a packed matrix, in those of its rows that
  /// strips `first_strip` to `end_strip` cover.
  void (*add_scatter)(Strips strips, Index rows, Index first_strip, Index end_strip, double* packed,
                      Lookahead ahead);
  void (*add_differences_float32)(const RowGroup& group);
  void (*add_differences_float64)(const RowGroup& group);
  void (*add_stretch_float32)(const RowStretch& stretch);
  void (*add_stretch_float64)(const RowStretch& stretch);
  /// Lists `first` + i for each i where `classes` has `wanted`, and returns how many those are.
  /// `count` is a multiple of 64. It may write 8 entries more.
  Index (*list_rows)(const std::uint8_t* classes, Index count, std::uint8_t wanted, Index first,
                     Index* rows);
};

/// For the best instruction set that this processor has.
MomentKernels moment_kernels();

}  // namespace batchbayes::detail
