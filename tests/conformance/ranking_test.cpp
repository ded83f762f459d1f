// Labels and rankings are the same whether or not all posteriors are wanted too.
#include <random>

#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

constexpr Index features = 37;
constexpr Index classes = 24;
constexpr int top_k = 3;

/// `blobs`, with each class moved at random by about `spread` in each feature.
Table spread_out(Index rows, double spread, std::uint64_t seed) {
  std::mt19937 random(7);
  std::normal_distribution<double> normal;
  std::vector<double> shifts(classes * features);
  for (double& shift : shifts) shift = spread * normal(random);
  Table table = blobs(rows, features, classes, seed);
  for (Index row = 0; row < rows; ++row) {
    for (Index j = 0; j < features; ++j)
      table.at(row, j) += shifts[table.labels[row] * features + j];
  }
  table.round_to_float32();
  return table;
}

class Ranking : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    if (target().backend != Backend::cpu)
      GTEST_SKIP() << "skipped: only the cpu backend stops early";
  }

  /// Gives the results of the full computation.
  Predictions<double> expect_the_same_rankings(const Model& model, const MatrixView& x) {
    const Scorer scorer(model, execution());
    auto full = scorer.predict(x, {.log_proba = true, .top_k = top_k});
    EXPECT_EQ(scorer.predict(x, {}).labels, full.labels);
    const auto ranked = scorer.predict(x, {.top_k = top_k});
    EXPECT_EQ(ranked.top_classes, full.top_classes);
    EXPECT_EQ(ranked.top_proba, full.top_proba);
    Array<std::int32_t> only_classes(x.rows * top_k);
    scorer.predict_into<double>(x, {.top_k = top_k, .top_classes = only_classes});
    EXPECT_EQ(only_classes, full.top_classes);
    return full;
  }
};

TEST_F(Ranking, IsTheSameAtAnySeparation) {
  for (const double spread : {0.0, 0.3, 1.0, 5.0}) {
    SCOPED_TRACE(spread);
    const Table training = spread_out(classes * 150, spread, 1);
    const Model model = fit_table(training, {});
    const Table test = spread_out(2501, spread, 2);
    const Table some = test.slice(0, 50);
    const Answers expected = oracle(training, {}, some);
    for (const DataType type : data_types) {
      const auto labels = expect_the_same_rankings(model, test.x(type)).labels;
      for (Index row = 0; row < some.rows(); ++row) {
        const auto scores = std::span(expected.log_proba).subspan(row * classes, classes);
        EXPECT_EQ(labels[row], std::ranges::max_element(scores) - scores.begin());
      }
      expect_the_same_rankings(model, test.slice(7, 1).x(type));
    }
  }
}

TEST_F(Ranking, KeepsTiesInClassOrderAndLeavesOutImpossibleClasses) {
  Table training = spread_out(classes * 100, 3, 1);
  // Classes 5 and 20 become copies of 2, and 9 has no weight.
  for (Index row = 0; row < training.rows(); ++row) {
    const Index label = training.labels[row];
    training.weights.push_back(label == 9 ? 0 : 1);
    for (Index j = 0; (label == 5 || label == 20) && j < features; ++j)
      training.at(row, j) = training.at(row - label + 2, j);
  }
  FitOptions options{.priors = std::vector<double>(classes, 1)};
  options.priors[0] = options.priors[9] = 0;
  const Model model = fit_table(training, options);
  const Table test = spread_out(600, 3, 2);
  for (const DataType type : data_types) {
    const auto full = expect_the_same_rankings(model, test.x(type));
    EXPECT_THAT(std::span(full.top_classes).subspan(Index{2} * top_k, top_k),
                testing::ElementsAre(2, 5, 20));
    EXPECT_THAT(full.labels, testing::Each(testing::Not(testing::AnyOf(0, 5, 9, 20))));
  }
}

TEST_F(Ranking, FindsTheSameBadRows) {
  Table training = spread_out(classes * 100, 5, 1);
  // Only this class's distance overflows, and only at its last coordinate.
  for (Index row = 3; row < training.rows(); row += classes)
    training.at(row, features - 1) *= 1e-150;
  const Scorer scorer(fit_table(training, {}), execution());
  Table test = spread_out(300, 5, 2);
  test.at(10, features - 1) = 1e5;
  test.at(200, features - 1) = std::nan("");
  test.at(250, 0) = std::numeric_limits<double>::infinity();
  for (const bool proba : {true, false}) {
    EXPECT_THAT(scorer.predict(test.x(), {.proba = proba, .bad_rows = true}).bad_rows,
                testing::ElementsAre(10, 200, 250));
  }
}

TEST_F(Ranking, SmallPosteriorsAreTheExponentialsOfTheirLogarithms) {
  const Model model = fit_table({1, {-2, 0, 0, 2}, {0, 0, 1, 1}}, {.model = ModelKind::lda});
  Table test{1};
  for (int step = 0; step < 20'000; ++step) test.values.push_back(20 + step / 53.0);
  const auto check = [&]<class T>(const Predictions<T>& found) {
    for (std::size_t at = 0; at < found.proba.size(); at += 2) {
      const long double expected = std::exp(static_cast<long double>(found.log_proba[at]));
      ASSERT_LE(std::abs(found.proba[at] - expected),
                std::numeric_limits<T>::epsilon() * expected + std::numeric_limits<T>::denorm_min())
          << found.log_proba[at];
      ASSERT_EQ(found.proba[at + 1], 1);
    }
    EXPECT_EQ(found.proba[found.proba.size() - 2], 0);
  };
  const Outputs both{.proba = true, .log_proba = true};
  check(predict<double>(model, test.x(), both, execution(Precision::f64)));
  check(predict<float>(model, test.x(), both, execution(Precision::f32)));
}

}  // namespace
}  // namespace batchbayes::test
