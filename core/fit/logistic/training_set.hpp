// Keeps or rereads the rows that each step of logistic regression passes over.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include <batchbayes/fit.hpp>

#include "core/backend/device_batch.hpp"
#include "core/fit/logistic/costs.hpp"
#include "core/rows/labels.hpp"
#include "core/rows/sparse.hpp"
#include "core/statistics/statistics_data.hpp"

namespace batchbayes::detail {

/// The rows of a logistic regression, for pass after pass: from memory if they fit there (a
/// GPU's own first), and otherwise from their source again.
class TrainingSet {
 public:
  using Visit = std::function<void(const LabelledBatch&, Index number)>;

  /// Makes the first pass, which checks the rows, and settles `execution.backend`. Without
  /// `options`, the statistics are to be merged with others, and depend on the width alone.
  TrainingSet(const BatchSource& source, bool batches_last, const Schema& schema,
              const FitOptions* options, Execution& execution);

  /// With the pooled scatter where that is needed or cheap, otherwise with diagonals.
  [[nodiscard]] Statistics& statistics() { return *statistics_; }

  [[nodiscard]] const std::shared_ptr<const ComputeBackend>& backend() const { return backend_; }

  [[nodiscard]] LogisticShape shape() const;
  [[nodiscard]] bool is_in_host_memory() const {
    return resident_ && backend_->id() != Backend::cuda;
  }
  /// Sparse rows that leave most columns empty are held without those, and so are their statistics.
  /// These are then the columns that remain. Otherwise it is empty.
  [[nodiscard]] const std::vector<Index>& used_columns() const { return used_columns_; }

  void for_each_batch(const Visit& visit) const;

 private:
  /// A batch's view, and the memory behind it unless that is the caller's.
  struct Kept {
    MatrixView x;
    std::unique_ptr<BatchLabels> labels;
    std::span<const std::int32_t> codes;
    WeightView weights;
    std::optional<DeviceBatch> on_device;
    RowBuffer dense;
    std::vector<double> sparse_values;
    std::vector<Index> row_starts;
    std::vector<std::int32_t> column_indices;
    std::vector<std::int32_t> own_codes;
    std::vector<double> own_weights;

    void take_copies();
  };

  void start(const MatrixView& x, const LabelView& labels, const WeightView& weights,
             const Schema& schema, const FitOptions* options, Execution& execution);
  void check(const MatrixView& x, const LabelView& labels, const WeightView& weights);
  /// Null once the rows have outgrown their room.
  const Kept* keep(const MatrixView& x, const LabelView& labels, const WeightView& weights,
                   const Schema& schema);
  void gather_sparse(const MatrixView& x, const BatchLabels& labels,
                     std::span<const std::int32_t> codes, const WeightView& weights,
                     const Schema& schema);
  void gather_kept_sparse(const Schema& schema);
  /// Returns the schema of the columns that remain.
  Schema drop_empty_columns(const Schema& schema);
  void gather_from_device(const Kept& batch);
  void visit_batch(const Visit& visit, Index number, const MatrixView& x, const BatchLabels& labels,
                   std::span<const std::int32_t> codes, MemorySpace code_space,
                   const WeightView& weights) const;

  const BatchSource& source_;
  bool batches_last_;
  double room_;
  std::shared_ptr<const ComputeBackend> backend_;
  std::optional<Accumulator> dense_accumulator_;
  std::unique_ptr<Counter> sparse_counter_;
  std::optional<Statistics> statistics_;
  Dictionary classes_;
  std::deque<Kept> kept_;
  double kept_bytes_ = 0;
  double device_room_ = 0;  ///< For further rows.
  bool resident_ = true;
  bool uses_device_memory_ = false;
  bool is_sparse_ = false;
  bool has_diagonals_ = true;
  DataType input_type_ = DataType::float64;  ///< Of sparse rows, before they were copied.
  Index rows_ = 0;
  Index entries_ = 0;
  std::vector<Index> used_columns_;
};

}  // namespace batchbayes::detail
