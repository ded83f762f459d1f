#include <tbb/parallel_sort.h>

#include <array>
#include <cmath>

#include <batchbayes/model_traits.hpp>
#include <batchbayes/outliers.hpp>

#include "core/rows/bad_rows.hpp"

namespace batchbayes {
namespace {

constexpr std::array score_names{"max_proba", "log_density", "mahalanobis", "relative_mahalanobis"};

/// The log odds against the likeliest class, which keep their order where its posterior rounds
/// to 1.
template <Real T>
double doubt(std::span<const T> log_proba) {
  const auto best = std::max_element(log_proba.begin(), log_proba.end());
  double second = -std::numeric_limits<double>::infinity();
  for (const T& value : log_proba)
    second = &value == &*best ? second : std::max<double>(second, value);
  if (std::isinf(second)) return second;
  double sum = 0;
  for (const T& value : log_proba) sum += &value == &*best ? 0 : std::exp(value - second);
  return second + std::log(sum) - *best;
}

}  // namespace

OutlierEvaluation::OutlierEvaluation(const Model& model)
    : classes_(model.class_count()),
      outputs_{.log_proba = true,
               .log_density = traits_of(model.kind()).has_density(),
               .mahalanobis = model.has_gaussian_features(),
               .relative_mahalanobis = traits_of(model.kind()).has_only_gaussians()},
      entries_(score_names.size()) {}

template <Real T>
void OutlierEvaluation::add(const Predictions<T>& predictions, bool are_outliers,
                            const WeightView& weights) {
  const std::size_t rows = predictions.labels.size();
  const auto has = [rows](const Array<T>& values, bool wanted) {
    return !wanted || values.size() == rows;
  };
  if (predictions.log_proba.size() != rows * classes_ ||
      !has(predictions.log_density, outputs_.log_density) ||
      !has(predictions.mahalanobis, outputs_.mahalanobis) ||
      !has(predictions.relative_mahalanobis, outputs_.relative_mahalanobis) ||
      !predictions.bad_rows.empty()) {
    throw UsageError(
        "the predictions lack a score or have bad rows; score good rows with "
        "OutlierEvaluation::outputs()");
  }
  if (weights.space != MemorySpace::host ||
      (!weights.values.empty() && weights.values.size() != rows))
    throw UsageError("outlier scores need no weights, or one a row in host memory");
  for (Index row = 0; row < std::ssize(weights.values); ++row)
    detail::check_weight(row, weights.values[row]);
  for (std::size_t row = 0; row < rows; ++row) {
    const double weight =
        (are_outliers ? 1 : -1) * (weights.values.empty() ? 1 : weights.values[row]);
    entries_[0].push_back(
        {doubt(std::span(predictions.log_proba).subspan(row * classes_, classes_)), weight});
    if (outputs_.log_density) entries_[1].push_back({-predictions.log_density[row], weight});
    if (outputs_.mahalanobis) entries_[2].push_back({predictions.mahalanobis[row], weight});
    if (outputs_.relative_mahalanobis)
      entries_[3].push_back({predictions.relative_mahalanobis[row], weight});
  }
  if (are_outliers) outlier_rows_ += static_cast<Index>(rows);
}

template void OutlierEvaluation::add(const Predictions<float>&, bool, const WeightView&);
template void OutlierEvaluation::add(const Predictions<double>&, bool, const WeightView&);

std::vector<OutlierScore> OutlierEvaluation::scores() {
  std::vector<OutlierScore> scores;
  for (std::size_t which = 0; which < entries_.size(); ++which) {
    std::vector<Entry>& entries = entries_[which];
    if (entries.empty()) continue;
    tbb::parallel_sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
      return std::pair(a.score, a.weight) < std::pair(b.score, b.weight);
    });
    double ordinary = 0;
    double outlying = 0;
    double pairs = 0;
    for (auto entry = entries.begin(); entry != entries.end();) {
      const double level = entry->score;
      double tied_ordinary = 0;
      double tied_outlying = 0;
      do {
        (entry->weight < 0 ? tied_ordinary : tied_outlying) += std::abs(entry->weight);
        ++entry;
      } while (entry != entries.end() && entry->score == level);
      pairs += tied_outlying * (ordinary + tied_ordinary / 2);
      ordinary += tied_ordinary;
      outlying += tied_outlying;
    }
    scores.push_back({score_names[which], pairs / (ordinary * outlying)});
  }
  return scores;
}

}  // namespace batchbayes
