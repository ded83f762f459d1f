// What is derived from a fitted model: least-risk decisions, the Fisher projection, and samples.
#include <algorithm>

#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

using Derived = Conformance;

TEST_F(Derived, DecisionsHaveTheLeastRiskForEveryKindOfScore) {
  constexpr Index classes = 9;
  Table table = blobs(300, 3, classes);
  table.at(7, 0) = 500;
  LossTable loss;
  for (Index k = classes - 1; k >= 0; --k) loss.decisions.push_back(std::to_string(k));
  const auto cost = [](Index actual, Index decided) {
    return actual == decided ? 0.0 : 1.0 + static_cast<double>((3 * actual + decided) % 7);
  };
  for (Index actual = 0; actual < classes; ++actual) {
    loss.true_classes.push_back(std::to_string(actual));
    for (Index decided = classes - 1; decided >= 0; --decided)
      loss.losses.push_back(cost(actual, decided));
  }
  for (const ModelKind kind :
       {ModelKind::qda, ModelKind::gaussian_nb, ModelKind::bernoulli_nb, ModelKind::logistic}) {
    const Model model = fit(blobs(300, 3, classes).x(), table.labels, {.model = kind});
    const auto plain = predict(model, table.x(), {.proba = true}, {.backend = Backend::reference});
    for (const DataType type : data_types) {
      const auto found = Scorer(model, loss, execution()).predict(table.x(type), {.risk = true});
      const double bound = type == DataType::float64 ? 1e-9 : 1e-3;
      for (Index row = 0; row < table.rows(); ++row) {
        std::vector<double> risks(classes);
        for (Index i = 0; i < classes * classes; ++i)
          risks[i % classes] +=
              cost(i / classes, i % classes) * plain.proba[row * classes + i / classes];
        ASSERT_NEAR(found.risk[row], *std::min_element(risks.begin(), risks.end()), bound);
        ASSERT_NEAR(found.risk[row], risks[found.labels[row]], bound);
      }
      EXPECT_NE(found.labels, plain.labels);
    }
  }
}

TEST_F(Derived, ProjectedClassesHaveUnitSpreadAndOrderedSeparation) {
  for (const auto& [features, classes] : {std::pair{7, 4}, {3, 6}}) {
    Table table = blobs(401, features, classes);
    for (double& value : table.values) value += 300;
    const Projector projector(fit_table(table, {.model = ModelKind::lda}), 0, execution());
    const Array<double> coordinates = projector.project(table.x());
    ASSERT_EQ(projector.projection().components(), 3);
    const Model projected = fit({coordinates, 3}, table.labels, {.model = ModelKind::lda});
    EXPECT_TRUE(all_close(projected.covariance(0), std::array{1, 0, 0, 0, 1, 0, 0, 0, 1}, 1e-10));
    std::vector<double> between(9);
    for (Index i = 0; i < 9 * Index{classes}; ++i) {
      between[i % 9] += projected.priors()[i / 9] * projected.means()[i / 9 * 3 + i % 9 / 3] *
                        projected.means()[i / 9 * 3 + i % 3];
    }
    const double trace = between[0] + between[4] + between[8];
    const std::vector<double>& shares = projector.projection().variance_explained;
    EXPECT_TRUE(all_close(between,
                          std::vector<double>{trace * shares[0], 0, 0, 0, trace * shares[1], 0, 0,
                                              0, trace * shares[2]},
                          1e-10));
    EXPECT_TRUE(std::is_sorted(shares.rbegin(), shares.rend()));
  }
}

TEST_F(Derived, TwoClassLdaIsASigmoidAlongTheFisherDirection) {
  const Table table = blobs(101, 4, 2);
  const Model model = fit_table(table, {.model = ModelKind::lda});
  const LinearCoefficients linear = model.linear_coefficients();
  const auto proba = predict(model, table.x(), {.proba = true}, execution()).proba;
  for (Index row = 0; row < table.rows(); ++row) {
    double score = linear.intercept[0];
    for (Index j = 0; j < 4; ++j) score += linear.coefficients[j] * table.at(row, j);
    ASSERT_NEAR(proba[2 * row + 1], 1 / (1 + std::exp(-score)), 1e-13);
  }
  const std::vector<double> direction = fisher_projection(model).directions;
  for (Index j = 1; j < 4; ++j)
    EXPECT_NEAR(direction[j] / direction[0], linear.coefficients[j] / linear.coefficients[0],
                1e-10);
}

TEST_F(Derived, RefittingALargeSampleRecoversTheModel) {
  const Index rows = target().instrumented ? 6000 : 100'000;
  // About five standard errors of the smallest class.
  const double tolerance = 12 / std::sqrt(static_cast<double>(rows));
  for (const ModelKind kind :
       {ModelKind::qda, ModelKind::lda, ModelKind::gaussian_nb, ModelKind::bernoulli_nb,
        ModelKind::categorical_nb, ModelKind::multinomial_nb, ModelKind::naive_bayes}) {
    SCOPED_TRACE(to_string(kind));
    Table table = blobs(200, 3, 2);
    for (Index i = 0; i < 600; ++i)
      table.values[i] = std::clamp(std::ceil(table.values[i]), 0.0, i % 3 == 0 ? 1.0 : 3.0);
    const Model model = fit_table(table, {.model = kind, .priors = {0.3, 0.7}});
    const Sample sample = Sampler(model, 5, {}, execution()).rows(0, rows);
    MatrixView x(sample.values, 3);
    x.categories = model.categories();
    const Model again = fit(x, sample.labels, {.model = kind}, execution());
    EXPECT_TRUE(all_close(again.priors(), model.priors(), tolerance / 4));
    for (Index j = 0; j < 3; ++j) {
      EXPECT_TRUE(model.probabilities(j).empty() ||
                  all_close(again.probabilities(j), model.probabilities(j), tolerance / 2));
    }
    for (Index k = 0; k < 2 && model.has_gaussian_features(); ++k) {
      EXPECT_TRUE(all_close(again.means(), model.means(), tolerance));
      EXPECT_TRUE(all_close(again.covariance(k), model.covariance(k), tolerance));
    }
  }
}

TEST_F(Derived, ASeedGivesTheSameRowsInAnyBatches) {
  const Model model = fit_table(blobs(200, 5, 3), {});
  const Sample whole = Sampler(model, 9, {}, execution()).rows(0, 300);
  Execution serial = execution();
  serial.threads = 1;
  const Sample part = Sampler(model, 9, {}, serial).rows(283, 17);
  EXPECT_TRUE(std::equal(part.values.rbegin(), part.values.rend(), whole.values.rbegin()));
  EXPECT_NE(Sampler(model, 10, {}, serial).rows(283, 17).values, part.values);
  EXPECT_THAT(Sampler(model, 9, "2", execution()).rows(0, 50).labels, testing::Each(2));
}

TEST_F(Derived, ASeedGivesTheSameRowsOnEveryBackend) {
  Table table = blobs(200, 19, 3);
  for (double& value : table.values) value = std::clamp(std::ceil(value), 0.0, 3.0);
  for (const ModelKind kind : {ModelKind::gaussian_nb, ModelKind::bernoulli_nb,
                               ModelKind::categorical_nb, ModelKind::multinomial_nb}) {
    const Model model = fit(table.x(), table.labels, {.model = kind});
    const Sample found = Sampler(model, 4, {}, execution()).rows(1000, 301);
    const Sample expected = Sampler(model, 4, {}, {.backend = Backend::reference}).rows(1000, 301);
    EXPECT_EQ(found.labels, expected.labels);
    EXPECT_TRUE(all_close(found.values, expected.values, 1e-12));
  }
}

}  // namespace
}  // namespace batchbayes::test
