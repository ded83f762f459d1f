#include <tbb/global_control.h>

#include <thread>

#include "core/model/model_data.hpp"
#include "tests/conformance/conformance.hpp"
#include "tests/conformance/random_cases.hpp"

namespace batchbayes::test {
namespace {

class Property : public Conformance {
 protected:
  /// The body reports through GoogleTest, and RapidCheck shrinks the first case that fails.
  template <class Body>
  static void for_random_tables(Body body) {
    EXPECT_TRUE(rc::check([&] {
      const Index features = any_of(1, 20);
      const Index classes = any_of(1, 5);
      Table table =
          blobs(classes * (3 * features + 10) + any_of(0, 200), features, classes, any_of(1, 1000));
      if (any_of(0, 1) == 1) table.add_weights(any_of(1, 1000));
      for (const ModelKind kind : gaussian_models) body(table, kind);
      RC_ASSERT(!HasFailure());
    }));
  }

  static void expect_same_bits(const Model& found, const Model& expected) {
    EXPECT_EQ(found.data().priors, expected.data().priors);
    EXPECT_EQ(found.data().means, expected.data().means);
    EXPECT_EQ(found.data().variances, expected.data().variances);
    EXPECT_TRUE(found.data().whitening == expected.data().whitening);
  }
};

TEST_F(Property, MergedStatisticsEqualOnePass) {
  for_random_tables([&](const Table& table, ModelKind kind) {
    Accumulator streamed(kind, Schema::numbered(table.features), execution());
    Statistics merged = streamed.statistics();
    // From the end, in parts that may be too short to have every class.
    for (Index end = table.rows(), count = 0; end > 0; end -= count) {
      count = std::min(end, any_of(0, 1) == 0 ? any_of(1, 3) : any_of(40, 200));
      const Table part = table.slice(end - count, count);
      streamed.add(part.x(), part.labels, part.weights);
      merged.merge(gather(kind, part));
    }
    const Statistics whole = gather(kind, table);
    expect_same_statistics(merged, whole, 1e-12);
    expect_same_statistics(streamed.statistics(), whole, 1e-12);
  });
}

TEST_F(Property, RescalingOrShiftingAFeatureChangesNoPosterior) {
  for_random_tables([&](const Table& table, ModelKind kind) {
    Table moved = table;
    for (Index j = 0; j < table.features; ++j) {
      const double scale = (any_of(0, 1) == 0 ? 1 : -1) * power_of_ten(-30, 30);
      const auto shift = static_cast<double>(any_of(-10'000, 10'000));
      for (Index row = 0; row < table.rows(); ++row)
        moved.at(row, j) = scale * (table.at(row, j) + shift);
    }
    EXPECT_TRUE(all_close(score_all(fit_table(moved, {.model = kind}), moved.x()).log_proba,
                          score_all(fit_table(table, {.model = kind}), table.x()).log_proba, 1e-9));
  });
}

TEST_F(Property, WholeWeightsEqualRepeatedRows) {
  for_random_tables([&](Table table, ModelKind kind) {
    Table repeated{.features = table.features};
    table.weights.clear();
    for (Index row = 0; row < table.rows(); ++row) {
      table.weights.push_back(static_cast<double>(1 + row % 7 % 3));
      for (Index copy = 0; copy <= row % 7 % 3; ++copy) {
        repeated.values.insert(repeated.values.end(), &table.at(row, 0),
                               &table.at(row, 0) + table.features);
        repeated.labels.push_back(table.labels[row]);
      }
    }
    const FitOptions options{.model = kind, .divisor = Divisor::unbiased};
    EXPECT_TRUE(all_close(score_all(fit_table(table, options), table.x()).log_proba,
                          score_all(fit_table(repeated, options), table.x()).log_proba, 1e-10));
  });
}

TEST_F(Property, Float32KeepsItsBoundAtAnyConditioningAndDistance) {
  for_random_tables([&](Table table, ModelKind kind) {
    const double independence = power_of_ten(-3, 0);
    const double spread = power_of_ten(0, 2);
    for (Index row = 0; row < table.rows(); ++row) {
      for (Index j = 1; j < table.features; ++j)
        table.at(row, j) = table.at(row, 0) + independence * table.at(row, j);
    }
    Table test = table;
    for (double& value : test.values) value *= spread;
    test.round_to_float32();
    const Model model =
        fit_table(table, {.model = kind, .pooling = kind == ModelKind::lda ? 0 : 0.999});
    const auto expected =
        predict(model, test.x(), {.proba = true}, {.backend = Backend::reference});
    EXPECT_TRUE(all_close(score_all(model, test.x(DataType::float32)).proba, expected.proba, 5e-4));
  });
}

TEST_F(Property, TheThreadCountChangesNoBit) {
  const tbb::global_control more_threads_than_cores(tbb::global_control::max_allowed_parallelism,
                                                    8);
  const auto check = [&](const Table& table, ModelKind kind) {
    const FitOptions options{.model = kind, .shrinkage = 0.1};
    const Model model = fit_table(table, options);
    const MatrixView x = table.x(DataType::float32).slice(0, std::min<Index>(table.rows(), 600));
    const auto log_proba = score_all(model, x).log_proba;
    for (const int threads : {1, 3, 8}) {
      Execution settings = execution();
      settings.threads = threads;
      expect_same_bits(fit(table.x(), table.labels, table.weights, options, settings), model);
      EXPECT_EQ(predict(model, x, {.log_proba = true}, settings).log_proba, log_proba);
    }
  };
  for_random_tables(check);
  if (target().emulated || target().backend == Backend::reference) return;
  // Large enough to be cut into parts, to share one product, and to be updated in place.
  for (const Table& table :
       {blobs(120'000, 7, 3), blobs(40'000, 33, 5), blobs(1500, 401, 2), blobs(700, 401, 14)}) {
    for (const ModelKind kind : gaussian_models) check(table, kind);
  }
}

TEST_F(Property, ARowsBitsDoNotDependOnItsBatch) {
  if (target().backend == Backend::cuda)
    GTEST_SKIP() << "skipped: this is promised on the CPU only";
  for_random_tables([&](const Table& table, ModelKind kind) {
    const Model model = fit_table(table, {.model = kind});
    Table test = table;
    test.at(any_of(0, test.rows() - 1), 0) = kind == ModelKind::gaussian_nb ? std::nan("") : 1e5;
    for (const DataType type : data_types) {
      const MatrixView x = test.x(type);
      const auto whole = score_all(model, x);
      const Index first = any_of(0, x.rows - 1);
      const auto part = score_all(model, x.slice(first, any_of(1, x.rows - first)));
      const Index offset = first * model.class_count();
      EXPECT_TRUE(std::equal(part.proba.begin(), part.proba.end(), whole.proba.begin() + offset));
      EXPECT_TRUE(std::equal(part.log_proba.begin(), part.log_proba.end(),
                             whole.log_proba.begin() + offset));
      EXPECT_TRUE(std::equal(part.log_density.begin(), part.log_density.end(),
                             whole.log_density.begin() + first));
    }
  });
}

TEST_F(Property, ThreadsCanShareAScorer) {
  Table table = blobs(700, 5, 3);
  const Model model = fit_table(table, {});
  table.at(5, 0) = 1e6;
  const MatrixView x = table.x(DataType::float32);
  const auto expected = score_all(model, x).proba;
  const Scorer scorer(model, execution());
  std::vector<Array<double>> found(4);
  std::vector<std::thread> threads;
  threads.reserve(found.size());
  for (Array<double>& proba : found) {
    threads.emplace_back([&] { proba = scorer.predict(x, {.proba = true}).proba; });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(found, testing::Each(expected));
}

}  // namespace
}  // namespace batchbayes::test
