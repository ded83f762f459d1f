// What `predict` and `evaluate` share.
#pragma once

#include <optional>
#include <variant>

#include "arguments.hpp"

namespace batchbayes::cli {

using AnyPredictions = std::variant<Predictions<double>, Predictions<float>>;

struct ScoringOptions {
  std::filesystem::path loss_file;
  Index cross_check_rows = 0;

  Arguments arguments(ReadOptions& read_options);
  /// Checked against the model's classes.
  [[nodiscard]] std::optional<LossTable> loss_table(const Model& model) const;
};

/// Scores the batches of one reader.
class BatchScorer {
 public:
  /// `reader` has to outlive it.
  BatchScorer(const Model& model, const TableReader& reader, const std::optional<LossTable>& loss,
              Index cross_check_rows, Outputs outputs, const Execution& execution);

  [[nodiscard]] Backend backend() const { return plan_.backend; }
  /// That of the arithmetic, or float64 if files differ in it.
  [[nodiscard]] DataType result_type() const { return plan_.arithmetic; }
  [[nodiscard]] Index results_a_row() const;

  /// With `Outputs::bad_rows`, the rows that cannot be scored join the batch's bad rows.
  AnyPredictions score(TableBatch& batch);
  /// Throws if the cross-check fails.
  void finish() const;

 private:
  template <Real T>
  Predictions<T> score_as(TableBatch& batch);

  const TableReader& reader_;
  Scorer scorer_;
  Outputs outputs_;
  ScoringPlan plan_;
  std::optional<CrossCheck> cross_check_;
};

}  // namespace batchbayes::cli
