// Cross-validation against real fits, made without each fold in turn.
#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

class Tune : public Conformance {
 protected:
  Tuning tune_table(const Table& table, const FitOptions& options, const TuneOptions& how) {
    return tune([&](const BatchSink& sink) { sink(table.x(), table.labels, table.weights); },
                Schema::numbered(table.features), options, how, execution());
  }

  /// Every weight is positive.
  static Trial by_refitting(Table table, const Tuning& tuning, Trial trial, FitOptions options) {
    options.pooling = trial.pooling;
    options.shrinkage = trial.shrinkage;
    trial = {trial.pooling, trial.shrinkage};
    table.weights.resize(table.rows(), 1);
    const Execution plain{.backend = Backend::reference, .on_warning = [](const std::string&) {}};
    double counted = 0;
    for (Index fold = 0; fold < tuning.folds; ++fold) {
      std::vector<double> weights = table.weights;
      for (Index row = 0; row < table.rows(); ++row)
        weights[row] *= tuning.fold_of_row[row] == fold ? 0 : 1;
      try {
        const Scorer scorer(fit(table.x(), table.labels, weights, options, plain), plain);
        for (Index row = 0; row < table.rows(); ++row) {
          if (weights[row] > 0) continue;
          const auto result = scorer.predict(table.x().slice(row, 1), {.log_proba = true});
          trial.errors += result.labels[0] == table.labels[row] ? 0 : table.weights[row];
          if (std::isinf(result.log_proba[table.labels[row]])) continue;
          trial.log_loss -= table.weights[row] * result.log_proba[table.labels[row]];
          counted += table.weights[row];
        }
      } catch (const FitError& error) {
        trial.problem = error.what();
        break;
      }
    }
    trial.log_loss /= counted;
    return trial;
  }

  Tuning expect_refits(const Table& table, const FitOptions& options, const TuneOptions& how) {
    Tuning tuning = tune_table(table, options, how);
    for (const Trial& trial : tuning.trials) {
      SCOPED_TRACE(testing::Message() << to_string(options.model) << " at pooling " << trial.pooling
                                      << " and shrinkage " << trial.shrinkage);
      const Trial expected = by_refitting(table, tuning, trial, options);
      EXPECT_EQ(trial.problem.empty(), expected.problem.empty())
          << trial.problem << expected.problem;
      if (!expected.problem.empty()) continue;
      EXPECT_NEAR(trial.errors, expected.errors, 1e-9);
      EXPECT_NEAR(trial.log_loss, expected.log_loss, 1e-9 * (1 + expected.log_loss));
      EXPECT_GE(trial.errors, tuning.trials[tuning.best].errors);
    }
    return tuning;
  }

  static TuneOptions grid(Index folds, std::vector<double> poolings = {0, 0.4, 1}) {
    return {std::move(poolings), {0, 0.01, 0.3, 1}, folds};
  }
};

TEST_F(Tune, FoldsEqualRefits) {
  for (Table table : {blobs(100, 5, 3), blobs(27, 70, 3)}) {
    expect_refits(table, {.divisor = Divisor::unbiased, .ridge = 0.05}, grid(3));
    expect_refits(table, {.model = ModelKind::lda, .priors = {1, 2, 3}}, grid(3, {}));
    for (Index row = 0; row < table.rows(); ++row)
      table.weights.push_back(0.5 + static_cast<double>(row % 4));
    table.append_column([](Index) { return 2.0; });
    expect_refits(table, {.shrinkage_target = ShrinkageTarget::diagonal}, grid(2));
  }
}

TEST_F(Tune, SoDoOptionsWithoutAPath) {
  const Table table = blobs(60, 5, 3);
  expect_refits(table, {.model = ModelKind::gaussian_nb}, grid(2, {0.5}));
  expect_refits(table, {.rank = 2, .unit_length = true}, grid(2, {0}));
  expect_refits(table, {.shrinkage_rule = ShrinkageRule::ledoit_wolf},
                {.poolings = {0, 0.5}, .folds = 3});
}

TEST_F(Tune, LeavingOneOutEqualsRefits) {
  Table table = blobs(26, 4, 3);
  table.at(5, 1) += 30;
  expect_refits(table, {}, grid(TuneOptions::leave_one_out));
  expect_refits(table, {.prior_smoothing = 2, .divisor = Divisor::unbiased, .ridge = 0.1},
                grid(TuneOptions::leave_one_out));
  expect_refits(table, {.model = ModelKind::lda, .uniform_priors = true},
                grid(TuneOptions::leave_one_out, {}));
  expect_refits(table, {.shrinkage_target = ShrinkageTarget::diagonal},
                grid(TuneOptions::leave_one_out, {0.4}));
  expect_refits(blobs(12, 64, 2), {}, grid(TuneOptions::leave_one_out, {0.4}));
}

TEST_F(Tune, SoDoesLeavingOutARowThatAllDependsOn) {
  Table table = blobs(25, 3, 2);
  table.append_column([](Index) { return 1.0; });
  table.append_column([](Index row) { return row == 7 ? 1.0 : 0.0; });
  table.labels[3] = 2;
  expect_refits(table, {}, grid(TuneOptions::leave_one_out, {0, 0.5}));
  expect_refits(table, {.model = ModelKind::lda}, grid(TuneOptions::leave_one_out, {}));
  EXPECT_THAT(warnings, testing::Contains(testing::HasSubstr("class '2' has one row")));
}

TEST_F(Tune, FoldsAreStratifiedAndTheBestIsFittedToAllRows) {
  const Table table = blobs(103, 3, 4);
  const Tuning tuning = tune_table(table, {}, {.shrinkages = {0.2}, .seed = 5});
  std::vector<int> counts(20);
  for (Index row = 0; row < table.rows(); ++row)
    ++counts[table.labels[row] * Index{5} + tuning.fold_of_row[row]];
  EXPECT_THAT(counts, testing::Each(testing::AnyOf(5, 6)));
  EXPECT_NE(tuning.fold_of_row,
            tune_table(table, {.pooling = 0.5, .shrinkage = 0.2}, {}).fold_of_row);
  ASSERT_EQ(tuning.trials.size(), 5);
  expect_answers(
      score_all(tuning.model, table.x()),
      oracle(table, {.pooling = tuning.trials[tuning.best].pooling, .shrinkage = 0.2}, table),
      DataType::float64);
}

}  // namespace
}  // namespace batchbayes::test
