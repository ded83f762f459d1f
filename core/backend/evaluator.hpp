// Adds up what the metrics are made of: the confusion matrix, the log loss, the calibration bins
// and the counts behind the ROC curves. Its input lies in host memory, so a GPU would gain nothing.
#pragma once

#include <memory>
#include <unordered_map>
#include <utility>

#include <batchbayes/execution.hpp>

#include "core/backend/tally.hpp"

namespace batchbayes::detail {

/// Rows are ranked by each class's log odds against the rest.
class Evaluator {
 public:
  explicit Evaluator(TallyLayout layout) : layout_(layout), sums_(layout.size()) {}
  virtual ~Evaluator() = default;

  /// Adds to the sums, and gives each row's log odds for its own class.
  virtual void tally(const ScoredRows& rows, std::span<double> own_odds) = 0;
  [[nodiscard]] const std::vector<double>& sums() const { return sums_; }
  /// The weight of each kind of wrong decision that occurs, by actual * classes + decided.
  [[nodiscard]] const std::unordered_map<Index, double>& errors() const { return errors_; }

  /// Starts a pass that weighs the rows at each place of `levels`, which has to outlive it.
  virtual void begin_negatives(const RocLevels& levels) {
    levels_ = &levels;
    negatives_.assign(levels.places(), 0);
  }
  virtual void count_negatives(const ScoredRows& rows) = 0;
  Array<double> end_negatives() { return std::exchange(negatives_, {}); }

 protected:
  [[nodiscard]] const TallyLayout& layout() const { return layout_; }
  [[nodiscard]] const RocLevels& levels() const { return *levels_; }
  [[nodiscard]] double* negatives() { return negatives_.data(); }

  void add_terms(const ScoredRows& rows, Index row, Index stated, double probability) {
    const Index actual = rows.actual[row];
    const double weight = rows.weight_of(row);
    const double scaled = probability * TallyLayout::bins;
    double* bin = &sums_[layout_.bin(scaled < TallyLayout::bins ? static_cast<Index>(scaled)
                                                                : TallyLayout::bins - 1)];
    (rows.decided[row] == actual ? sums_[actual]
                                 : errors_[actual * layout_.classes + rows.decided[row]]) += weight;
    sums_[layout_.log_loss()] += weight > 0 ? -weight * rows.log_proba.at(row, actual) : 0;
    bin[0] += weight;
    bin[1] += weight * probability;
    bin[2] += stated == actual ? weight : 0;
  }

 private:
  TallyLayout layout_;
  std::vector<double> sums_;
  std::unordered_map<Index, double> errors_;
  const RocLevels* levels_ = nullptr;
  Array<double> negatives_;
};

/// The plain one for `reference`, and otherwise the CPU's. Defined in dispatch/.
std::unique_ptr<Evaluator> make_evaluator(Backend backend, TallyLayout layout);

}  // namespace batchbayes::detail
