// The objective is convex, so a vanishing gradient, worked out here from scratch, proves a
// solution.
#include <tbb/global_control.h>

#include <algorithm>
#include <numeric>

#include "tests/conformance/conformance.hpp"
#include "tests/support/sparse_table.hpp"

namespace batchbayes::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr ModelKind logistic = ModelKind::logistic;

class Logistic : public Conformance {
 protected:
  static FitStatus status_of(const Model& model) { return model.convergence().value().status; }

  void expect_optimal(const Model& model, const Table& table, const MatrixView& x) {
    const LinearCoefficients linear = model.linear_coefficients();
    const Index d = table.features;
    const Index fixed = model.class_count() - std::ssize(linear.intercept);
    std::vector<double> gradient(linear.intercept.size() * (d + 1));
    std::vector<double> posteriors;
    for (Index row = 0; row < table.rows(); ++row) {
      std::vector<double> odds(fixed, 1.0);
      for (Index k = 0; k < std::ssize(linear.intercept); ++k) {
        double score = linear.intercept[k];
        for (Index j = 0; j < d; ++j) score += linear.coefficients[k * d + j] * table.at(row, j);
        odds.push_back(std::exp(score));
      }
      const double sum = std::accumulate(odds.begin(), odds.end(), 0.0);
      const std::vector<double>& by_class = model.options().class_weights;
      const double weight = (table.weights.empty() ? 1 : table.weights[row]) *
                            (by_class.empty() ? 1 : by_class[table.labels[row]]);
      for (Index k = 0; k < model.class_count(); ++k) {
        const double residual =
            weight * (posteriors.emplace_back(odds[k] / sum) - (table.labels[row] == k ? 1 : 0));
        for (Index j = 0; j <= d && k >= fixed; ++j)
          gradient[(k - fixed) * (d + 1) + j] += residual * (j < d ? table.at(row, j) : 1);
      }
    }
    for (Index i = 0; i < std::ssize(linear.coefficients); ++i)
      gradient[i / d * (d + 1) + i % d] += model.options().l2 * linear.coefficients[i];
    for (double& value : gradient) value /= static_cast<double>(table.rows());
    EXPECT_EQ(status_of(model), FitStatus::converged);
    EXPECT_TRUE(all_close(gradient, std::vector(gradient.size(), 0.0), 1e-5));
    EXPECT_TRUE(all_close(predict(model, x, {.proba = true}, execution()).proba, posteriors,
                          x.type == DataType::float32 ? 5e-4 : 1e-9));
  }
};

TEST_F(Logistic, ReachesTheOptimumByNewtonAndByLbfgs) {
  // The last two have too many parameters for Newton, and the very last too many classes to fuse.
  for (const auto& [rows, features, classes, l2] : {std::tuple{150, 3, 2, 0.0},
                                                    {150, 3, 2, 5.0},
                                                    {200, 5, 3, 0.0},
                                                    {200, 5, 3, 2.0},
                                                    {500, 70, 7, 30.0},
                                                    {700, 13, 34, 10.0}}) {
    SCOPED_TRACE(testing::Message()
                 << features << " features, " << classes << " classes, l2 " << l2);
    Table table = blobs(rows, features, classes);
    table.add_weights(1);
    for (double& value : table.values) value = value < 0 ? 0 : value;
    FitOptions options{.model = logistic, .l2 = l2, .class_weights = std::vector(classes, 1.0)};
    options.class_weights[1] = 2;
    Table spoilt = table;
    spoilt.at(std::find(table.weights.begin(), table.weights.end(), 0) - table.weights.begin(), 1) =
        std::nan("");
    Execution tiled = execution();
    tiled.batch_rows = 300;
    expect_optimal(fit(spoilt.x(DataType::float32), table.labels, table.weights, options, tiled),
                   table, table.x(DataType::float32));
    expect_optimal(fit(SparseTable(spoilt).x(), table.labels, table.weights, options, tiled), table,
                   SparseTable(table).x());
  }
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Logistic, ReachesTheOptimumWithFewerRowsThanFeatures) {
  for (const auto& [rows, features, classes] :
       {std::tuple{24, 300, 2}, {40, 150, 4}, {60, 62, 2}}) {
    SCOPED_TRACE(testing::Message() << rows << " x " << features);
    Table table = blobs(rows, features, classes);
    // A repeated row makes the span smaller, and a feature in other units makes it inexact.
    std::copy_n(&table.at(0, 0), features, &table.at(classes, 0));
    for (Index row = 0; row < rows; ++row) table.at(row, 3) *= 8;
    for (const bool weighted : {false, true}) {
      if (weighted) table.add_weights(1);
      expect_optimal(fit_table(table, {.model = logistic, .l2 = 0.5}), table, table.x());
    }
  }
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Logistic, SparseColumnsWithoutEntriesGetNoWeight) {
  const Table narrow = blobs(200, 12, 3);
  Table table{400, std::vector<double>(200 * 400), narrow.labels};
  for (Index at = 0; at < 200 * 12; ++at)
    table.at(at / 12, 7 + at % 12 * 33) = std::max(0.0, narrow.values[at]);
  const SparseTable sparse(table);
  const Model model = fit(sparse.x(), table.labels, {.model = logistic, .l2 = 1}, execution());
  expect_optimal(model, table, sparse.x());
  EXPECT_EQ(std::ranges::count(model.linear_coefficients().coefficients, 0), 3 * (400 - 12));
}

TEST_F(Logistic, RowsThatAreReadAgainTakeFewPasses) {
  if (target().emulated) GTEST_SKIP() << "skipped: too slow here";
  // Indicators, some of them rare, are what gradient steps alone are slow on.
  Table table = blobs(6000, 40, 2);
  for (Index at = 0; at < std::ssize(table.values); ++at)
    table.values[at] = table.values[at] > 0.08 * static_cast<double>(at % 40) ? 1 : 0;
  int reads = 0;
  const auto source = [&](const BatchSink& sink) {
    ++reads;
    sink(table.x(), table.labels, {});
  };
  Execution cramped = execution();
  cramped.resident_bytes = 1000;
  expect_optimal(fit(source, Schema::numbered(40), {.model = logistic, .l2 = 1}, cramped), table,
                 table.x());
  EXPECT_LE(reads, 12);
}

TEST_F(Logistic, RowsThatAreReadAgainGiveTheSameBits) {
  const Table table = blobs(300, 4, 3);
  int reads = 0;
  const auto source = [&](const BatchSink& sink) {
    ++reads;
    for (const Table& part : {table.slice(0, 2), table.slice(2, 298)})
      sink(part.x(), part.labels, {});
  };
  const Model resident = fit(source, Schema::numbered(4), {.model = logistic}, execution());
  EXPECT_EQ(reads, 1);
  Execution cramped = execution();
  cramped.resident_bytes = 1000;
  const Model streamed = fit(source, Schema::numbered(4), {.model = logistic}, cramped);
  EXPECT_GT(reads, 3);
  EXPECT_EQ(streamed.linear_coefficients().coefficients,
            resident.linear_coefficients().coefficients);
  expect_optimal(streamed, table, table.x());
}

TEST_F(Logistic, UnitsAndRedundantColumnsDoNotMatter) {
  const Table table = blobs(240, 3, 3);
  Table moved = table;
  for (Index i = 0; i < std::ssize(moved.values); ++i)
    moved.values[i] = (moved.values[i] + 1000) * std::pow(1e9, i % 3 - 1);
  moved.append_column([&](Index row) { return table.at(row, 0) - table.at(row, 1); });
  moved.append_column([](Index) { return 4.0; });
  const Model model = fit_table(moved, {.model = logistic});
  EXPECT_THAT(model.dropped_features(), ElementsAre(3, 4));
  EXPECT_TRUE(all_close(
      predict(model, moved.x(), {.proba = true}, execution()).proba,
      predict(fit_table(table, {.model = logistic}), table.x(), {.proba = true}).proba, 1e-8));
}

TEST_F(Logistic, PartialSeparationIsReportedAndAPenaltyCuresIt) {
  // The second is solved by L-BFGS, which the harness would take too long over.
  for (const auto& [rows, features, classes] : {std::tuple{200, 2, 2}, {6000, 60, 8}}) {
    if (rows > 1000 && target().emulated) continue;
    Table table = blobs(rows, features, classes);
    warnings.clear();
    EXPECT_EQ(status_of(fit_table(table, {.model = logistic})), FitStatus::converged);
    table.append_column(
        [&](Index row) { return table.labels[row] == 1 && row < table.rows() / 5 ? 1.0 : 0.0; });
    const Model model = fit_table(table, {.model = logistic});
    EXPECT_EQ(status_of(model), FitStatus::separated);
    EXPECT_THAT(model.linear_coefficients().coefficient_errors, IsEmpty());
    expect_optimal(fit_table(table, {.model = logistic, .l2 = 1}), table, table.x());
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("separable")));
  }
}

TEST_F(Logistic, StoppingEarlyIsReported) {
  EXPECT_EQ(status_of(fit_table(blobs(90, 3, 3), {.model = logistic, .max_iterations = 1})),
            FitStatus::not_converged);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("max_iterations")));
}

TEST_F(Logistic, AClassOfWeightZeroIsAsIfAbsent) {
  const Table table = blobs(150, 3, 3);
  Table two{.features = 3};
  for (Index row = 0; row < table.rows(); ++row) {
    if (table.labels[row] == 0) continue;
    two.labels.push_back(table.labels[row]);
    for (Index j = 0; j < 3; ++j) two.values.push_back(table.at(row, j));
  }
  const auto found =
      predict(fit_table(table, {.model = logistic, .l2 = 3, .class_weights = {0, 1, 1}}),
              two.x().slice(0, 1), {.log_proba = true}, execution());
  const auto expected = predict(fit_table(two, {.model = logistic, .l2 = 3}), two.x().slice(0, 1),
                                {.log_proba = true})
                            .log_proba;
  EXPECT_TRUE(
      all_close(found.log_proba, std::vector<double>{-INFINITY, expected[0], expected[1]}, 1e-8));
}

TEST_F(Logistic, TheThreadCountChangesNoBitOfAnyModelThatSums) {
  if (target().emulated)
    GTEST_SKIP() << "skipped: the harness is too slow for rows enough to share out";
  const tbb::global_control more_threads_than_cores(tbb::global_control::max_allowed_parallelism,
                                                    8);
  Table table = blobs(30'000, 20, 3);
  table.add_weights(1);
  for (const ModelKind kind : {logistic, ModelKind::bernoulli_nb}) {
    const auto log_proba = [&](int threads) {
      Execution settings = execution();
      settings.threads = threads;
      const Model model = fit(table.x(), table.labels, table.weights, {.model = kind}, settings);
      return predict(model, table.x().slice(0, 500), {.log_proba = true}, settings).log_proba;
    };
    EXPECT_EQ(log_proba(1), log_proba(7));
  }
}

}  // namespace
}  // namespace batchbayes::test
