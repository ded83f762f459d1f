// Float32 input gives the answers of float64, by float32 arithmetic wherever that is enough.
#include "datasets/synthetic.hpp"

#include <numeric>
#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

class Float32 : public Conformance {
 protected:
  DataType arithmetic(const Model& model, const MatrixView& x, Precision precision) {
    return Scorer(model, execution(precision)).plan(x).arithmetic;
  }

  /// What a request for float32 gets.
  static DataType narrow() {
    return target().backend == Backend::reference ? DataType::float64 : DataType::float32;
  }
};

TEST_F(Float32, FourMillionRowsAround1000FitAsWellAsInFloat64) {
  if (target().instrumented) GTEST_SKIP() << "skipped: too slow here; the plain harness runs it";
  const datasets::SyntheticClasses classes(4, 3, 1, 1000);
  const datasets::LabelledRows rows = classes.rows(0, 4'000'000);
  const datasets::LabelledRows fresh = classes.rows(4'000'000, 2000);
  const Table training{4, {rows.values.begin(), rows.values.end()}, rows.labels};
  const Table test{4, {fresh.values.begin(), fresh.values.end()}, fresh.labels};

  Accumulator accumulator(ModelKind::qda, Schema::numbered(4), execution());
  accumulator.add(rows.x(), rows.labels);
  for (const ModelKind kind : gaussian_models) {
    // Once is all that the harness has time for; the other models reduce those statistics.
    const Model model = target().emulated
                            ? fit(accumulator.statistics(), {.model = kind}, execution())
                            : fit(rows.x(), rows.labels, {.model = kind}, execution());
    const Answers expected = oracle(training, {.model = kind}, test);
    EXPECT_EQ(arithmetic(model, fresh.x(), Precision::automatic), narrow());
    expect_answers(score_all(model, test.x()), expected, DataType::float64);
    expect_answers(score_all(model, fresh.x()), expected, DataType::float32);
  }
}

TEST_F(Float32, MeansAreNotRoundedFarFromTheOrigin) {
  Table table = blobs(400, 9, 3);
  for (double& value : table.values) value += 100'000;
  table.round_to_float32();
  for (const ModelKind kind : gaussian_models) {
    const Model model = fit_table(table, {.model = kind}, DataType::float32);
    EXPECT_EQ(arithmetic(model, table.x(DataType::float32), Precision::automatic), narrow());
    EXPECT_TRUE(all_close(score_all(model, table.x(DataType::float32)).log_proba,
                          oracle(table, {.model = kind}, table).log_proba, 1e-5));
  }
}

TEST_F(Float32, ThePolicyChoosesTheArithmetic) {
  Table table = blobs(300, 6, 2);
  const Model tame = fit_table(table, {});
  EXPECT_EQ(arithmetic(tame, table.x(), Precision::automatic), DataType::float64);
  EXPECT_EQ(arithmetic(tame, table.x(), Precision::f32), narrow());
  EXPECT_EQ(arithmetic(tame, table.x(DataType::float32), Precision::f64), DataType::float64);
  expect_answers(predict(tame, table.x(), all_outputs(tame), execution(Precision::f32)),
                 oracle(table, {}, table), DataType::float32);

  for (Index row = 0; row < table.rows(); ++row) {
    for (Index j = 1; j < 6; ++j) table.at(row, j) = table.at(row, 0) + 1e-4 * table.at(row, j);
  }
  table.round_to_float32();
  for (const ModelKind kind : {ModelKind::qda, ModelKind::lda}) {
    const Model ill = fit_table(table, {.model = kind}, DataType::float32);
    EXPECT_EQ(arithmetic(ill, table.x(DataType::float32), Precision::automatic), DataType::float64);
    EXPECT_EQ(arithmetic(ill, table.x(DataType::float32), Precision::f32), narrow());
    expect_oracle(table, {.model = kind}, table, DataType::float32);
  }
}

TEST_F(Float32, FarRowsOnABoundaryAreStillRight) {
  // The classes differ only in x1 - x2, so a row far out along x1 + x2 stays undecided.
  Table training{.features = 2};
  for (const double shift : {0.0, 0.7}) {
    for (const auto& [a, b] : {std::pair{1.3, 1.3}, {-1.3, 1.3}, {1.3, -1.3}, {-1.3, -1.3}}) {
      training.values.insert(training.values.end(), {a + shift, b - shift});
      training.labels.push_back(shift > 0 ? 1 : 0);
    }
  }
  Table test{.features = 2};
  for (Index row = 0; row < 300; ++row) {
    const double far = row % 3 == 0 ? 1 : 311.0 * static_cast<double>(row);
    test.values.insert(test.values.end(), {far + 0.3, far});
    test.labels.push_back(0);
  }
  test.round_to_float32();
  for (const ModelKind kind : gaussian_models) {
    const Model model = fit_table(training, {.model = kind});
    Execution tiled = execution();
    tiled.batch_rows = 70;
    EXPECT_EQ(arithmetic(model, test.x(DataType::float32), Precision::automatic), narrow());
    expect_answers(predict(model, test.x(DataType::float32), all_outputs(model), tiled),
                   oracle(training, {.model = kind}, test), DataType::float32);
  }
}

TEST_F(Float32, SquaresThatOverflowFloat32AreNotClipped) {
  const Table training = blobs(90, 3, 3);
  Table test = training.slice(0, 4);
  test.at(2, 1) = 0x1p100;
  for (const ModelKind kind : {ModelKind::qda, ModelKind::gaussian_nb}) {
    expect_oracle(training, {.model = kind}, test, DataType::float32);
  }
}

TEST_F(Float32, SmallPosteriorsAreTheExponentialsOfTheirLogarithms) {
  if (target().backend != Backend::cpu)
    GTEST_SKIP() << "skipped: only the cpu backend has an exponential of its own";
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

TEST_F(Float32, LowRankAndUnitLengthModelsKeepTheBound) {
  const Table training = blobs(90, 70, 3);
  const Table test = blobs(60, 70, 3, 2);
  const Model low_rank = fit_table(training, {.shrinkage = 0.4});
  ASSERT_TRUE(low_rank.low_rank(0));
  EXPECT_EQ(arithmetic(low_rank, test.x(DataType::float32), Precision::automatic), narrow());
  expect_oracle(training, {.shrinkage = 0.4}, test, DataType::float32);

  const auto at_unit_length = [](Table table) {
    for (Index row = 0; row < table.rows(); ++row) {
      const std::span values(&table.at(row, 0), table.features);
      const double length =
          std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
      for (double& value : values) value /= length;
    }
    return table;
  };
  for (const ModelKind kind : gaussian_models) {
    const FitOptions options{.model = kind, .shrinkage = 0.4, .unit_length = true};
    const Model model = fit_table(training, options);
    EXPECT_EQ(arithmetic(model, test.x(DataType::float32), Precision::automatic), narrow());
    expect_answers(score_all(model, test.x(DataType::float32)),
                   oracle(at_unit_length(training), options, at_unit_length(test)),
                   DataType::float32);
  }
}

// The distance is then a small difference of two large sums.
TEST_F(Float32, ARowFarOutAlongALowRankAxisIsStillRight) {
  const Table training = blobs(12, 70, 2);
  Table test = training;
  for (Index row = 0; row < test.rows(); ++row) {
    for (Index j = 0; j < 70; ++j)
      test.at(row, j) += static_cast<double>(row) * (training.at(row, j) - training.at(row % 2, j));
  }
  test.round_to_float32();
  expect_oracle(training, {.shrinkage = 0.1}, test, DataType::float32);
}

TEST_F(Float32, ScalesBeyondItsRangeUseFloat64) {
  Table table = blobs(90, 3, 3);
  for (double& value : table.values) value *= 1e-36;
  table.round_to_float32();
  const Model model = fit_table(table, {}, DataType::float32);
  EXPECT_EQ(arithmetic(model, table.x(DataType::float32), Precision::automatic), DataType::float64);
  expect_oracle(table, {}, table, DataType::float32);
}

}  // namespace
}  // namespace batchbayes::test
