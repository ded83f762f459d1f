#include "core/ranking.hpp"

#include <utility>

namespace batchbayes::detail {

void Ranking::add_positives(const ScoredRows& rows, std::span<const double> own_odds) {
  curves_.clear();
  for (Index row = 0; row < std::ssize(own_odds); ++row) {
    if (rows.weight_of(row) == 0) continue;
    Positives& own = by_class_[rows.actual[row]];
    own.scores.push_back(own_odds[row]);
    own.weights.push_back(rows.weight_of(row));
  }
}

void Ranking::begin_negatives() {
  const RocLevels earlier = std::exchange(levels_, {});
  const std::vector<double> earlier_weights = std::exchange(level_weights_, {});
  std::size_t most_levels = earlier.scores.size();
  for (const Positives& own : by_class_) most_levels += own.scores.size();
  levels_.scores.reserve(most_levels);
  level_weights_.reserve(most_levels);
  for (Index k = 0; k < std::ssize(by_class_); ++k) {
    Positives own = std::exchange(by_class_[k], {});
    if (!earlier.scores.empty()) {
      for (Index i = earlier.starts[k]; i < earlier.starts[k + 1]; ++i) {
        own.scores.push_back(earlier.scores[i]);
        own.weights.push_back(earlier_weights[i]);
      }
    }
    if (!own.scores.empty()) evaluator_.sort(own.scores, own.weights);
    for (std::size_t i = 0; i < own.scores.size(); ++i) {
      if (i == 0 || own.scores[i] != own.scores[i - 1]) {
        levels_.scores.push_back(own.scores[i]);
        level_weights_.push_back(0);
      }
      level_weights_.back() += own.weights[i];
    }
    levels_.starts.push_back(std::ssize(levels_.scores));
  }
  evaluator_.begin_ranking(levels_);
}

void Ranking::end_negatives() {
  negatives_ = evaluator_.end_ranking();
  const std::vector<Index>& starts = levels_.starts;
  for (Index k = 0; k < std::ssize(by_class_); ++k) {
    const Index count = starts[k + 1] - starts[k];
    curves_.emplace_back(
        std::span(levels_.scores).subspan(starts[k], count),
        std::span(level_weights_).subspan(starts[k], count),
        std::span(negatives_).subspan(first_place(starts.data(), k), 2 * count + 1));
  }
}

}  // namespace batchbayes::detail
