#include "core/evaluate/stack/judge.hpp"

#include <tbb/task_arena.h>

#include <algorithm>
#include <array>
#include <limits>

#include <batchbayes/fit.hpp>
#include <batchbayes/scorer.hpp>

#include "core/base/say.hpp"

namespace batchbayes::detail {
namespace {

constexpr double no_score = std::numeric_limits<double>::quiet_NaN();

constexpr std::size_t most_compared = 256;

/// How many pairs have the value of `low` below the other, and above it, once both are rounded.
std::array<Index, 2> order_in_float32(std::span<const double> high, std::span<const double> low) {
  // Compilers make branches of plain comparisons. Those of vectors give -1 where they hold.
  using Four = float __attribute__((vector_size(16)));
  std::array<Four, most_compared / 4> rounded;
  const std::size_t vectors = (low.size() + 3) / 4;
  rounded[vectors - 1] = Four{} + std::numeric_limits<float>::quiet_NaN();
  for (std::size_t i = 0; i < low.size(); ++i) rounded[i / 4][i % 4] = static_cast<float>(low[i]);
  decltype(Four() < Four()) below{};
  decltype(below) above{};
  for (const double exact : high) {
    const auto value = static_cast<float>(exact);
    for (const Four others : std::span(rounded).first(vectors)) {
      below -= others < value;
      above -= others > value;
    }
  }
  return {below[0] + below[1] + below[2] + below[3], above[0] + above[1] + above[2] + above[3]};
}

/// The share of pairs in the right order, with ties counting half. It may reorder `low`.
double area_between(std::span<const double> high, std::span<double> low) {
  const Index pairs = std::ssize(high) * std::ssize(low);
  if (low.size() <= most_compared && pairs <= std::numeric_limits<int>::max()) {
    const auto [below, above] = order_in_float32(high, low);
    // Rounding may make ties, but reverses no pair.
    if (below + above == pairs) return static_cast<double>(below) / static_cast<double>(pairs);
  }
  std::ranges::sort(low);
  Index halves = 0;
  for (const double value : high) {
    const auto equal = std::ranges::equal_range(low, value);
    halves += 2 * (equal.begin() - low.begin()) + std::ssize(equal);
  }
  return static_cast<double>(halves) / static_cast<double>(2 * pairs);
}

}  // namespace

void Judge::record(const StackProblem& problem, Rows scores) {
  const Index classes = design_.labels.class_count();
  const Labelling& labelling = problem.labelling;
  truth_.clear();
  counts_.assign(classes, 0);
  for (const Index row : design_.how.splits[problem.fold].test)
    ++counts_[truth_.emplace_back(labelling.classes[row])];
  const Index rows = std::ssize(truth_);
  const Index present = classes - std::ranges::count(counts_, 0);
  const bool is_auc = design_.how.metric == StackMetric::auc;
  // Such a fold has no part in a permutation's mean.
  if (is_auc && present < 2) return;
  zeros_.resize(std::max(zeros_.size(), truth_.size()));
  by_class_.assign(classes, zeros_.data());
  double* results = labelling.scores + problem.fold * labelling.fold_stride +
                    problem.slice.number * design_.tested_slices;
  for (Index tested = 0; tested < design_.tested_slices; ++tested) {
    bool has_scores = true;
    for (Index i = 0; i < scores.count; ++i) {
      const auto own = scores[i].subspan(tested * rows, rows);
      by_class_[classes - scores.count + i] = own.data();
      has_scores = has_scores && !std::isnan(sum_of(own));
    }
    double metric = has_scores ? 0 : no_score;
    if (has_scores && !is_auc) metric = accuracy();
    for (Index k = classes == 2 ? 1 : 0; has_scores && is_auc && k < classes; ++k) {
      if (counts_[k] > 0) metric += auc_of(k) / static_cast<double>(classes == 2 ? 1 : present);
    }
    results[tested] += labelling.fold_weight * metric;
  }
}

double Judge::accuracy() {
  const Index classes = std::ssize(by_class_);
  std::vector<double>& right = odds_;
  right.assign(classes, 0);
  for (Index row = 0; row < std::ssize(truth_); ++row) {
    Index best = 0;
    for (Index k = 1; k < classes; ++k) best = by_class_[k][row] > by_class_[best][row] ? k : best;
    right[truth_[row]] += best == truth_[row] ? 1 : 0;
  }
  if (design_.how.metric == StackMetric::accuracy)
    return sum_of(right) / static_cast<double>(truth_.size());
  for (Index k = 0; k < classes; ++k)
    right[k] /= static_cast<double>(std::max<Index>(counts_[k], 1));
  return sum_of(right) / static_cast<double>(classes - std::ranges::count(counts_, 0));
}

double Judge::auc_of(Index positive) {
  const Index classes = std::ssize(by_class_);
  const auto log_sum_of_others = [&](Index row) {
    double most = std::numeric_limits<double>::lowest();
    for (Index k = 0; k < classes; ++k)
      most = k == positive ? most : std::max(most, by_class_[k][row]);
    double sum = 0;
    for (Index k = 0; k < classes; ++k)
      sum += k == positive ? 0 : std::exp(by_class_[k][row] - most);
    return most + std::log(sum);
  };
  odds_.resize(truth_.size());
  // The positive rows come first.
  std::array<Index, 2> next{counts_[positive], 0};
  for (Index row = 0; row < std::ssize(truth_); ++row)
    odds_[next[truth_[row] == positive ? 1 : 0]++] =
        by_class_[positive][row] - (classes == 2 ? by_class_[0][row] : log_sum_of_others(row));
  return area_between(std::span(odds_).first(counts_[positive]),
                      std::span(odds_).subspan(counts_[positive]));
}

void Judge::fit_and_record(const StackProblem& problem) {
  const Index tested = design_.tested_slices * std::ssize(design_.how.splits[problem.fold].test);
  std::vector<double> scores;
  try {
    scores = tbb::this_task_arena::isolate([&] { return fit_and_score(problem); });
  } catch (const DataError& error) {
    std::optional<Diagnostic>& failure = notes_[problem.slice.number].failure;
    if (problem.labelling.is_real() && !failure)
      failure = say("in fold {}, {}", problem.fold, error.diagnostic());
    scores.assign(design_.labels.class_count() * tested, no_score);
  }
  record(problem, {scores, tested});
}

std::vector<double> Judge::fit_and_score(const StackProblem& problem) const {
  const Slice& slice = problem.slice;
  if (slice.features == 0) throw DataError("there is no feature; give the neighbourhood some");
  Execution execution{
      .backend = execution_.backend == Backend::reference ? Backend::reference : Backend::cpu,
      .threads = execution_.threads,
      .precision = Precision::f64};
  execution.on_warning = [&](const Diagnostic& message) {
    std::optional<Diagnostic>& warning = notes_[slice.number].warning;
    if (problem.labelling.is_real() && !warning) warning = message;
  };
  Schema schema = Schema::numbered(slice.features);
  for (Index j = 0; !design_.how.neighbourhoods.empty() && j < slice.features; ++j)
    schema.features[j] =
        fmt::format("{}, at place {}", design_.how.neighbourhoods[slice.number][j], j);
  // With weights, a message has the stack's own numbers for the rows.
  std::vector<double> weights(design_.x.first.rows);
  for (const Index row : design_.how.splits[problem.fold].training) ++weights[row];
  // Rank is judged by the rounding of the input's own type.
  std::vector<float> rounded;
  if (widened(design_.x.first.type) == DataType::float32)
    rounded.assign(slice.values.begin(), slice.values.end());
  const Model model = fit(rounded.empty() ? MatrixView(slice.values, slice.features)
                                          : MatrixView(rounded, slice.features),
                          EncodedLabels{problem.labelling.classes, design_.labels.classes}, weights,
                          schema, design_.options, execution);
  Array<double> buffer;
  const Rows test = design_.test_rows(slice, problem.fold, buffer);
  auto results = predict(model, {test.values, test.count, test.columns},
                         {.log_proba = true, .bad_rows = true}, execution);
  for (const Index row : results.bad_rows) results.log_proba[row * model.class_count()] = no_score;
  if (!results.bad_rows.empty())
    warn(execution.on_warning,
         "a test row has a missing or infinite value, so its fold has no score");
  return transposed<double>(results.log_proba, model.class_count());
}

}  // namespace batchbayes::detail
