#include <algorithm>
#include <cmath>
#include <limits>

#include "core/host_evaluator.hpp"
#include "cpu/reference/reference_backend.hpp"

namespace batchbayes::detail {
namespace {

/// From the other classes' posteriors, because the class's own may have saturated.
double log_odds(const MatrixView& log_proba, Index row, Index k) {
  double highest = std::numeric_limits<double>::lowest();
  for (Index other = 0; other < log_proba.columns; ++other) {
    if (other != k) highest = std::max(highest, log_proba.at(row, other));
  }
  const double own = log_proba.at(row, k);
  if (log_proba.columns > 2 && own < highest) return own - std::log1p(-std::exp(own));
  double others = 0;
  for (Index other = 0; other < log_proba.columns; ++other) {
    if (other != k) others += std::exp(log_proba.at(row, other) - highest);
  }
  return own - highest - std::log(others);
}

class ReferenceEvaluator final : public HostEvaluator {
 public:
  using HostEvaluator::HostEvaluator;

  void tally(const ScoredRows& rows, std::span<double> own_odds) override {
    const MatrixView& log_proba = rows.log_proba;
    for (Index row = 0; row < log_proba.rows; ++row) {
      Index likeliest = 0;
      for (Index k = 1; k < log_proba.columns; ++k) {
        if (log_proba.at(row, k) > log_proba.at(row, likeliest)) likeliest = k;
      }
      const Index stated = layout().stated(likeliest);
      add_terms(rows, row, stated, std::exp(log_proba.at(row, stated)));
      own_odds[row] = log_odds(log_proba, row, rows.actual[row]);
    }
  }

  void sort(std::span<double> scores, std::span<double> weights) override {
    sort_with(scores, weights, [](auto first, auto end) { std::sort(first, end); });
  }

  void rank(const ScoredRows& rows) override {
    for (Index row = 0; row < rows.log_proba.rows; ++row) {
      for (Index k = 0; k < layout().classes; ++k) {
        if (k == rows.actual[row]) continue;
        const double odds = log_odds(rows.log_proba, row, k);
        negatives()[place_of(levels().scores.data(), levels().starts.data(), k, odds)] +=
            rows.weight_of(row);
      }
    }
  }
};

}  // namespace

std::unique_ptr<Evaluator> make_reference_evaluator(TallyLayout layout) {
  return std::make_unique<ReferenceEvaluator>(layout);
}

}  // namespace batchbayes::detail
