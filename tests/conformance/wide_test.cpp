// Fewer rows than features, shrinkage rules, and truncated covariances.
#include <numeric>

#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

constexpr std::array full_models{ModelKind::qda, ModelKind::lda};

class Wide : public Conformance {
 protected:
  /// Ledoit and Wolf's intensity by its definition, for a mean of outer products of residuals in
  /// which a row counts for `share(row)`.
  template <class Share>
  static double ledoit_wolf(const Table& table, const Model& model, Share share) {
    const Index d = table.features;
    const auto for_each_product = [&](auto visit) {
      for (Index row = 0; row < table.rows(); ++row) {
        const double* mean = &model.means()[table.labels[row] * d];
        for (Index at = 0; at < d * d; ++at)
          visit(row, at,
                (table.at(row, at / d) - mean[at / d]) * (table.at(row, at % d) - mean[at % d]));
      }
    };
    std::vector<double> covariance(d * d);
    for_each_product([&](Index row, Index at, double product) {
      covariance[at] += table.weights[row] * share(row) * product;
    });
    double variance = 0;
    for_each_product([&](Index row, Index at, double product) {
      variance += table.weights[row] * std::pow(share(row) * (product - covariance[at]), 2);
    });
    double trace = 0;
    for (Index j = 0; j < d; ++j) trace += covariance[j * d + j];
    for (Index j = 0; j < d; ++j) covariance[j * d + j] -= trace / static_cast<double>(d);
    return std::min(1.0, variance / std::inner_product(covariance.begin(), covariance.end(),
                                                       covariance.begin(), 0.0));
  }

  /// The first class has more rows than features, and the others fewer.
  static Table lopsided() {
    Table table = blobs(150, 70, 3);
    for (Index row = 45; row < table.rows(); ++row) table.labels[row] = 0;
    return table;
  }
};

TEST_F(Wide, TheLowRankFormIsExact) {
  for (const Index features : {70, 150}) {
    Table table = blobs(45, features, 3);
    if (features == 70) table.add_weights(2);
    const Table test = blobs(37, features, 3, 2);
    for (const FitOptions& options :
         {FitOptions{.shrinkage = 0.3},
          {.model = ModelKind::lda, .shrinkage = 0.01},
          {.divisor = Divisor::unbiased, .pooling = 0.4, .shrinkage = 0.2, .ridge = 0.1},
          {.shrinkage = 0.2, .shrinkage_target = ShrinkageTarget::diagonal},
          {.shrinkage = 1},
          {.model = ModelKind::lda, .ridge = 0.05}}) {
      const Model model = fit_table(table, options);
      ASSERT_LT(model.low_rank(1).value(), 45);
      expect_answers(score_all(model, test.x()), oracle(table, options, test), DataType::float64);
    }
  }
}

TEST_F(Wide, FarFromTheOriginInFloat32) {
  Table table = blobs(45, 70, 3);
  for (double& value : table.values) value += 1000;
  table.round_to_float32();
  const Table training = table.slice(0, 30);
  const Table test = table.slice(30, 15);
  for (const ModelKind kind : full_models) {
    const FitOptions options{.model = kind, .shrinkage = 0.5};
    const Model model = fit_table(training, options, DataType::float32);
    const Answers expected = oracle(training, options, test);
    expect_answers(
        predict(model, test.x(DataType::float32), all_outputs(model), execution(Precision::f64)),
        expected, DataType::float64);
    expect_answers(score_all(model, test.x(DataType::float32)), expected, DataType::float32);
    expect_answers(
        predict(model, test.x(DataType::float32), all_outputs(model), execution(Precision::f32)),
        expected, DataType::float32);
  }
}

TEST_F(Wide, SmallAndLargeClassesShareAModel) {
  const Table table = lopsided();
  const Model model = fit_table(table, {.shrinkage = 0.2});
  EXPECT_FALSE(model.low_rank(0));
  EXPECT_EQ(model.low_rank(1), 14);
  for (const FitOptions& options : {FitOptions{.shrinkage = 0.2},
                                    {.pooling = 0.5},
                                    {.pooling = 0.5, .shrinkage = 0.1},
                                    {.model = ModelKind::lda}})
    expect_oracle(table, options, blobs(9, 70, 3, 2), DataType::float64);
}

TEST_F(Wide, BatchesAndMergesOutgrowTheirKeptRows) {
  Table table = lopsided();
  table.add_weights(3);
  for (const ModelKind kind : full_models) {
    const Statistics whole = gather(kind, table);
    Accumulator accumulator(kind, Schema::numbered(70), execution());
    Statistics merged = gather(kind, table.slice(0, 0));
    for (Index first = 0; first < table.rows(); first += 30) {
      const Table part = table.slice(first, 30);
      accumulator.add(part.x(), part.labels, part.weights);
      merged.merge(gather(kind, part));
    }
    expect_same_statistics(accumulator.statistics(), whole, 1e-11);
    expect_same_statistics(merged, whole, 1e-11);
    const FitOptions options{.model = kind, .shrinkage = 0.1};
    const Table test = table.slice(0, 5);
    expect_answers(score_all(fit(merged, options, execution()), test.x()),
                   oracle(table, options, test), DataType::float64);
  }
}

TEST_F(Wide, KeptRowsFitTheSimplerModelsToo) {
  for (const Table& table : {blobs(30, 70, 3), lopsided()}) {
    for (const ModelKind kind : {ModelKind::lda, ModelKind::gaussian_nb}) {
      const FitOptions options{.model = kind, .shrinkage = 0.1};
      const Table test = table.slice(0, 5);
      expect_answers(score_all(fit(gather(ModelKind::qda, table), options, execution()), test.x()),
                     oracle(table, options, test), DataType::float64);
    }
  }
}

TEST_F(Wide, ARefusedBatchLeavesNoRowBehind) {
  Table table = blobs(30, 70, 3);
  Accumulator accumulator(ModelKind::qda, Schema::numbered(70), execution());
  accumulator.add(table.x(), table.labels);
  const Statistics before = accumulator.statistics();
  table.at(20, 3) = NAN;
  EXPECT_TRUE(fails_with<BadRowError>([&] { accumulator.add(table.x(), table.labels); },
                                      {"row index 20, column index 3"}));
  expect_same_statistics(accumulator.statistics(), before, 0);
}

TEST_F(Wide, LedoitWolfIsItsDefinition) {
  for (Table table : {blobs(120, 9, 3), blobs(40, 70, 3), lopsided()}) {
    table.add_weights(5);
    for (const double pooling : {0.0, 0.3, 1.0}) {
      const ModelKind kind = pooling == 1 ? ModelKind::lda : ModelKind::qda;
      const Model model = fit_table(table, {.model = kind,
                                            .pooling = pooling == 1 ? 0 : pooling,
                                            .shrinkage_rule = ShrinkageRule::ledoit_wolf});
      const auto weights = model.class_weights();
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
      for (Index k = 0; k < std::ssize(model.chosen_shrinkage()); ++k) {
        const double expected = ledoit_wolf(table, model, [&](Index row) {
          return pooling / total + (table.labels[row] == k ? (1 - pooling) / weights[k] : 0);
        });
        EXPECT_NEAR(model.chosen_shrinkage()[k], expected, 1e-11) << "pooling " << pooling;
        const Model fixed = fit_table(
            table, {.model = kind, .pooling = model.options().pooling, .shrinkage = expected});
        EXPECT_TRUE(all_close(model.covariance(k), fixed.covariance(k), 1e-9));
      }
    }
  }
}

TEST_F(Wide, TheRulesDoNotDependOnTheUnit) {
  const Table table = blobs(60, 9, 3);
  Table huge = table;
  for (double& value : huge.values) value *= 1e100;
  for (const ShrinkageRule rule :
       {ShrinkageRule::ledoit_wolf, ShrinkageRule::oas, ShrinkageRule::by_class}) {
    EXPECT_TRUE(all_close(fit_table(huge, {.shrinkage_rule = rule}).chosen_shrinkage(),
                          fit_table(table, {.shrinkage_rule = rule}).chosen_shrinkage(), 1e-11));
  }
}

TEST_F(Wide, WhatCannotBeFittedIsNamed) {
  const Table table = blobs(30, 70, 3);
  EXPECT_TRUE(
      fails_with<FitError>([&] { fit_table(table, {}); }, {"class '0' has 10 rows", "shrinkage"}));
  EXPECT_TRUE(fails_with<FitError>([&] { fit_table(table, {.model = ModelKind::lda}); },
                                   {"30 rows", "shrinkage"}));
  EXPECT_TRUE(fails_with<FitError>([&] { fit_table(table, {.shrinkage = 1e-13}); },
                                   {"class '0'", "singular"}));
  EXPECT_TRUE(fails_with<FitError>([&] { fit_table(table, {.rank = 9}); }, {"lower rank"}));
  EXPECT_TRUE(fails_with<FitError>(
      [&] { fit_table(table.slice(0, 6), {.shrinkage_rule = ShrinkageRule::ledoit_wolf}); },
      {"2 rows", "ledoit-wolf chose"}));
  EXPECT_TRUE(fails_with<UsageError>(
      [&] {
        fit(gather(ModelKind::qda, blobs(30, 4, 2)),
            {.shrinkage_rule = ShrinkageRule::ledoit_wolf});
      },
      {"rows again", "oas"}));
}

TEST_F(Wide, ConstantFeaturesAndEmptyClasses) {
  const Table plain = blobs(30, 70, 3);
  Table table = plain;
  table.append_column([](Index) { return 7.0; });
  const std::vector<std::string> names{"0", "1", "2", "unused"};
  for (const ModelKind kind : full_models) {
    const FitOptions options{
        .model = kind, .shrinkage = 0.2, .shrinkage_target = ShrinkageTarget::diagonal};
    const Model model = fit(table.x(), EncodedLabels{table.labels, names}, options, execution());
    EXPECT_THAT(model.dropped_features(), testing::ElementsAre(70));
    EXPECT_TRUE(all_close(score_all(model, table.x()).log_density,
                          oracle(plain, options, plain).log_density, 1e-9));
  }
}

TEST_F(Wide, TruncationKeepsTheTraceInEitherForm) {
  for (const Table& table : {blobs(45, 70, 3), blobs(120, 12, 3)}) {
    const Model whole = fit_table(table, {.shrinkage = 0.1});
    const Model cut = fit_table(table, {.shrinkage = 0.1, .rank = 4});
    const auto trace = [](const Model& model) {
      return std::accumulate(model.variances(1).begin(), model.variances(1).end(), 0.0);
    };
    EXPECT_EQ(cut.low_rank(1), 4);
    EXPECT_NEAR(trace(cut), trace(whole), 1e-10);
    const Model uncut =
        fit_table(table, {.shrinkage = 0.1, .rank = table.features == 70 ? 14 : 11});
    EXPECT_TRUE(all_close(score_all(uncut, table.x()).log_density,
                          score_all(whole, table.x()).log_density, 1e-9));
  }
}

TEST_F(Wide, ProjectionAndSamplingUseTheLowRankForm) {
  const Table table = blobs(30, 64, 3);
  const Model model = fit_table(table, {.model = ModelKind::lda, .shrinkage = 0.3});
  const std::vector<double> covariance = model.covariance(0);
  const FisherProjection fisher = fisher_projection(model);
  double variance = 0;
  for (Index at = 0; at < Index{64} * 64; ++at)
    variance += fisher.directions[at / 64] * covariance[at] * fisher.directions[at % 64];
  EXPECT_NEAR(variance, 1, 1e-10);
  const Model confined =
      fit_table(table, {.model = ModelKind::lda, .shrinkage = 0.3, .components = 2});
  EXPECT_TRUE(all_close(confined.means(), model.means(), 1e-10));

  // Squared distances from its own class average one a feature, with a variance of two.
  const Model one_class =
      fit(table.x(), std::vector<std::int32_t>(30), {.shrinkage = 0.05}, execution());
  const Sample sample = Sampler(one_class, 1, {}, execution()).rows(0, 300);
  double sum = 0;
  for (const double distance : score_all(one_class, {sample.values, 64}).mahalanobis)
    sum += distance * distance;
  EXPECT_NEAR(sum / 300, 64, 4 * std::sqrt(2.0 * 64 / 300));
}

}  // namespace
}  // namespace batchbayes::test
