// A stack's scores against those of real fits, made one by one on the reference backend.
#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

constexpr Index rows = 48;
constexpr Index features = 3;
constexpr Index folds = 3;

class Stack : public Conformance {
 protected:
  /// Column j * `slices` + s of the table is feature j of slice s.
  void prepare(Index slice_count, Index classes) {
    slices = slice_count;
    table = blobs(rows, features * slices, classes);
    how.splits.assign(folds, {});
    for (Index fold = 0; fold < folds; ++fold) {
      for (Index row = 0; row < rows; ++row)
        (row * folds / rows == fold ? how.splits[fold].test : how.splits[fold].training)
            .push_back(row);
    }
  }

  [[nodiscard]] Table part(Index slice, const std::vector<Index>& chosen,
                           const std::vector<std::int32_t>& labels) const {
    Table some;
    some.features = features;
    for (const Index row : chosen) {
      for (Index j = 0; j < features; ++j) some.values.push_back(table.at(row, j * slices + slice));
      some.labels.push_back(labels[row]);
    }
    return some;
  }

  /// The accuracies of one fold, in the order of `StackScores`.
  [[nodiscard]] std::vector<double> by_refitting(const FitOptions& options, const Split& split,
                                                 const std::vector<std::int32_t>& labels) const {
    const Execution plain{.backend = Backend::reference};
    std::vector<double> scores;
    for (Index slice = 0; slice < slices; ++slice) {
      const Table training = part(slice, split.training, labels);
      const Scorer scorer(fit(training.x(), training.labels, options, plain), plain);
      for (Index tested = 0; tested < slices; ++tested) {
        if (!how.generalise && tested != slice) continue;
        const Table test = part(tested, split.test, labels);
        const auto decided = scorer.predict(test.x(), {}).labels;
        double right = 0;
        for (Index row = 0; row < test.rows(); ++row)
          right += decided[row] == test.labels[row] ? 1 : 0;
        scores.push_back(right / static_cast<double>(test.rows()));
      }
    }
    return scores;
  }

  void expect_refits(const FitOptions& options) {
    SCOPED_TRACE(to_string(options.model));
    const StackScores found =
        cross_validate_stack(StackView::of(table.values.data(), rows, features, slices),
                             table.labels, options, how, execution());
    std::vector<double> scores;
    for (const Split& split : how.splits)
      std::ranges::copy(by_refitting(options, split, table.labels), std::back_inserter(scores));
    EXPECT_THAT(found.scores, testing::Pointwise(testing::DoubleNear(1e-12), scores));

    const Index size = std::ssize(scores) / folds;
    std::vector<double> null(how.permutations * size);
    for (Index number = 0; number < how.permutations; ++number) {
      std::vector<std::int32_t> labels;
      for (const Index row : stack_permutation(table.labels, how, number))
        labels.push_back(table.labels[row]);
      for (const Split& split : how.splits) {
        const std::vector<double> own = by_refitting(options, split, labels);
        for (Index at = 0; at < size; ++at) null[number * size + at] += own[at] / folds;
      }
    }
    EXPECT_THAT(found.null, testing::Pointwise(testing::DoubleNear(1e-12), null));
  }

  Index slices = 0;
  Table table;
  StackOptions how{.splits = {}, .metric = StackMetric::accuracy};
};

TEST_F(Stack, ScoresAreThoseOfRealFits) {
  prepare(3, 3);
  how.permutations = 2;
  for (const ModelKind kind : {ModelKind::qda, ModelKind::lda, ModelKind::gaussian_nb})
    expect_refits({.model = kind, .shrinkage = 0.2});
  expect_refits({.model = ModelKind::lda, .shrinkage_rule = ShrinkageRule::by_class});
}

TEST_F(Stack, LowRankUpdatesGiveThePermutationsOfRealFits) {
  prepare(2, 3);
  how.permutations = 20;
  how.generalise = true;
  expect_refits({.model = ModelKind::lda, .shrinkage = 0.2});
}

TEST_F(Stack, ManySlicesAreTestedTogetherOnEverySlice) {
  prepare(35, 2);
  how.generalise = true;
  expect_refits({.model = ModelKind::lda});
}

TEST_F(Stack, ASingularSliceIsNamedAndLosesNoOther) {
  prepare(3, 2);
  for (Index row = 0; row < rows; ++row) table.at(row, 1) = table.labels[row];
  const StackScores found =
      cross_validate_stack(StackView::of(table.values.data(), rows, features, slices), table.labels,
                           {.model = ModelKind::qda}, how, execution());
  ASSERT_EQ(found.failures.size(), 1);
  EXPECT_EQ(found.failures[0].slice, 1);
  for (Index at = 0; at < folds * slices; ++at)
    EXPECT_EQ(std::isnan(found.scores[at]), at % slices == 1);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("for slice 1")));
}

}  // namespace
}  // namespace batchbayes::test
