#pragma once

#include <utility>

#include "core/backend.hpp"

namespace batchbayes::detail {

/// The state of an evaluator whose memory is the host's.
class HostEvaluator : public Evaluator {
 public:
  explicit HostEvaluator(TallyLayout layout) : layout_(layout), sums_(layout.size()) {}

  std::vector<double> sums() final { return sums_; }

  void begin_ranking(const RocLevels& levels) override {
    levels_ = &levels;
    negatives_.assign(levels.places(), 0);
  }
  Array<double> end_ranking() final { return std::exchange(negatives_, {}); }

 protected:
  [[nodiscard]] const TallyLayout& layout() const { return layout_; }
  [[nodiscard]] const RocLevels& levels() const { return *levels_; }
  [[nodiscard]] double* negatives() { return negatives_.data(); }

  void add_terms(const ScoredRows& rows, Index row, Index stated, double probability) {
    const Index actual = rows.actual[row];
    layout_.for_each_term({actual, rows.decided[row], stated, probability,
                           rows.log_proba.at(row, actual), rows.weight_of(row)},
                          [this](Index place, double term) { sums_[place] += term; });
  }

  /// `sort_pairs(first, end)` sorts a range.
  template <class SortPairs>
  static void sort_with(std::span<double> scores, std::span<double> weights, SortPairs sort_pairs) {
    std::vector<std::pair<double, double>> pairs(scores.size());
    for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = {scores[i], weights[i]};
    sort_pairs(pairs.begin(), pairs.end());
    for (std::size_t i = 0; i < pairs.size(); ++i) std::tie(scores[i], weights[i]) = pairs[i];
  }

 private:
  TallyLayout layout_;
  std::vector<double> sums_;
  const RocLevels* levels_ = nullptr;
  Array<double> negatives_;
};

}  // namespace batchbayes::detail
