#include <algorithm>

#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

using Metrics = Conformance;
using Names = std::vector<std::string>;

Predictions<double> with_second_class_at(std::initializer_list<double> probabilities) {
  Predictions<double> predictions;
  for (const double probability : probabilities) {
    predictions.labels.push_back(probability > 0.5 ? 1 : 0);
    predictions.log_proba.insert(predictions.log_proba.end(),
                                 {std::log(1 - probability), std::log(probability)});
  }
  return predictions;
}

TEST_F(Metrics, AddsUpBatchesAndWeights) {
  Evaluation evaluation({"1", "2"}, {.execution = execution()});
  evaluation.add(std::vector{1, 2}, with_second_class_at({0.25, 0.25}));
  evaluation.add(Names{"2.0", "1"}, with_second_class_at({0.75, 1}), std::vector{2.0, 0.0});
  EXPECT_EQ(evaluation.rows(), 4);
  EXPECT_EQ(evaluation.accuracy(), 0.75);
  EXPECT_DOUBLE_EQ(evaluation.log_loss(), -(3 * std::log(0.75) + std::log(0.25)) / 4);
  EXPECT_TRUE(all_close(evaluation.confusion(), std::array{1, 0, 1, 2}, 0));
  EXPECT_EQ(evaluation.class_metrics(0).precision, 0.5);
  EXPECT_EQ(evaluation.class_metrics(1).f1, 0.8);
}

TEST_F(Metrics, RefusesABatchWithAnUnknownLabelWhole) {
  Evaluation evaluation({"a", "b"}, {.execution = execution()});
  EXPECT_TRUE(fails_with<BadRowError>(
      [&] {
        evaluation.add(Names{"a", "c"}, with_second_class_at({0.1, 0.1}));
      },
      {"row index 1", "'c'"}));
  EXPECT_EQ(evaluation.total_weight(), 0);
}

TEST_F(Metrics, RanksByLogOddsWherePosteriorsHaveSaturated) {
  Predictions<double> predictions;
  predictions.labels.assign(2, 0);
  predictions.log_proba.assign({0, -900, -950, 0, -800, -990});
  Evaluation evaluation({"a", "b", "c"}, {.execution = execution()});
  evaluation.add(Names{"a", "b"}, predictions);
  EXPECT_EQ(evaluation.roc_curves()[0].area(), 1);
  EXPECT_EQ(evaluation.auc(), 1);
  EXPECT_EQ(evaluation.calibration().back().frequency, 0.5);
}

TEST_F(Metrics, TwoPassesGiveTheCurvesOfOne) {
  const Table table = blobs(200, 2, 3);
  const auto predictions = predict(fit(table.x(), table.labels), table.x(), {.log_proba = true});
  Evaluation once({"0", "1", "2"}, {.execution = execution()});
  Evaluation twice({"0", "1", "2"}, {.most_kept_scores = 700, .execution = execution()});
  for (Evaluation* evaluation : {&once, &once, &twice, &twice})
    evaluation->add(table.labels, predictions);
  EXPECT_TRUE(fails_with<UsageError>([&] { return twice.auc(); }, {"second pass"}));
  while (twice.needs_second_pass()) twice.add_again(table.labels, predictions);
  EXPECT_EQ(twice.auc(), once.auc());
  const std::vector<RocPoint> points = twice.roc_curves()[1].points();
  double area = 0;
  for (std::size_t i = 1; i < points.size(); ++i) {
    area += (points[i].false_positive_rate - points[i - 1].false_positive_rate) *
            (points[i].true_positive_rate + points[i - 1].true_positive_rate) / 2;
  }
  EXPECT_NEAR(area, once.roc_curves()[1].area(), 1e-14);
}

/// By comparing every pair of rows.
double pairwise_area(const Table& table, const Array<double>& proba, Index classes, Index k) {
  double won = 0;
  double pairs = 0;
  for (Index a = 0; a < table.rows(); ++a) {
    for (Index b = 0; b < table.rows() && table.labels[a] == k; ++b) {
      if (table.labels[b] == k) continue;
      const double gap = proba[a * classes + k] - proba[b * classes + k];
      pairs += table.weights[a] * table.weights[b];
      won += table.weights[a] * table.weights[b] * (gap == 0 ? 0.5 : gap > 0 ? 1 : 0);
    }
  }
  return won / pairs;
}

TEST_F(Metrics, WeightedAreasWithTiesEqualThoseOfAllPairs) {
  for (const Index classes : {2, 5, 37}) {
    Table table = blobs(601, 2, classes);
    table.add_weights(3);
    // Rounding makes many rows equal.
    for (double& value : table.values) value = std::round(value);
    const Model model = fit(table.x(), table.labels, {.model = ModelKind::lda, .ridge = 0.9});
    const auto scored = predict(model, table.x(), {.proba = true, .log_proba = true});
    Evaluation evaluation(model.classes(), {.execution = execution()});
    evaluation.add(table.labels, scored, table.weights);
    EXPECT_GT(evaluation.auc(), 0.5);
    // The same rows again change no share, and show that curves can be extended.
    evaluation.add(table.labels, scored, table.weights);
    double loss = 0;
    double total = 0;
    for (Index row = 0; row < table.rows(); ++row) {
      loss -= table.weights[row] * scored.log_proba[row * classes + table.labels[row]];
      total += table.weights[row];
    }
    EXPECT_NEAR(evaluation.log_loss(), loss / total, 1e-12);
    for (Index k = 0; k < classes; ++k)
      EXPECT_NEAR(evaluation.roc_curves()[k].area(), pairwise_area(table, scored.proba, classes, k),
                  1e-12);
  }
}

TEST_F(Metrics, ImpossibleClassesRankLast) {
  constexpr float never = -std::numeric_limits<float>::infinity();
  Predictions<float> predictions;
  predictions.labels.assign({0, 1, 1});
  predictions.log_proba.assign({0, never, never, never, 0, never, -2, -0.5F, -1.35F});
  Evaluation evaluation({"a", "b", "c"}, {.execution = execution()});
  evaluation.add(Names{"a", "c", "b"}, predictions);
  EXPECT_EQ(evaluation.roc_curves()[0].area(), 1);
  EXPECT_EQ(evaluation.roc_curves()[1].area(), 0.5);
  EXPECT_EQ(evaluation.roc_curves()[2].area(), 0.25);
  EXPECT_TRUE(std::isinf(evaluation.log_loss()));
  predictions.log_proba[0] = NAN;
  EXPECT_TRUE(fails_with<UsageError>(
      [&] {
        evaluation.add(Names{"a", "c", "b"}, predictions);
      },
      {"log posteriors"}));
}

}  // namespace
}  // namespace batchbayes::test
