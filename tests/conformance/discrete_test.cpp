// Discrete and mixed naive Bayes, against counting written out in full.
#include <map>
#include <set>

#include "tests/conformance/conformance.hpp"
#include "tests/support/sparse_table.hpp"

namespace batchbayes::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const double missing = std::nan("");

/// Small counts, about half of them 0.
Table counts(Index rows, Index features, Index classes, std::uint64_t seed = 1) {
  Table table = blobs(rows, features, classes, seed);
  for (double& value : table.values) value = std::clamp(std::ceil(value), 0.0, 3.0);
  return table;
}

/// log p(feature j has this value | class k).
double log_likelihood(const Table& training, const FitOptions& options, Family family, Index k,
                      Index j, double value) {
  const auto outcome = [&](double x) {
    return family == Family::bernoulli ? (x > options.binarize ? 1 : 0) : x;
  };
  std::set<double> outcomes;
  double matching = 0;
  double total = 0;
  for (Index row = 0; row < training.rows(); ++row) {
    const double weight = training.weights.empty() ? 1 : training.weights[row];
    if (weight > 0 && !std::isnan(training.at(row, j))) outcomes.insert(training.at(row, j));
    for (Index column = 0; column < training.features && training.labels[row] == k; ++column) {
      const double x = training.at(row, column);
      if (std::isnan(x) || (column != j && family != Family::multinomial)) continue;
      total += weight * (family == Family::multinomial ? x : 1);
      if (column == j)
        matching += weight * (family == Family::multinomial  ? x
                              : outcome(x) == outcome(value) ? 1
                                                             : 0);
    }
  }
  const auto size = family == Family::bernoulli     ? 2
                    : family == Family::categorical ? std::ssize(outcomes)
                                                    : training.features;
  const double logarithm =
      std::log((matching + options.alpha) / (total + options.alpha * static_cast<double>(size)));
  if (family != Family::multinomial) return logarithm;
  return value == 0 ? 0 : value * logarithm - std::lgamma(value + 1);
}

Answers by_counting(const Table& training, const FitOptions& options,
                    const std::vector<Family>& families, const Table& test) {
  std::map<Index, double> weights;
  double total = 0;
  for (Index row = 0; row < training.rows(); ++row) {
    const double weight = training.weights.empty() ? 1 : training.weights[row];
    weights[training.labels[row]] += weight;
    total += weight;
  }
  Answers answers{std::ssize(weights)};
  std::map<std::tuple<Index, Index, double>, double> known;
  for (Index row = 0; row < test.rows(); ++row) {
    std::vector<double> joint;
    double words = 0;
    for (const auto& [k, weight] : weights) {
      joint.push_back(
          std::log((weight + options.prior_smoothing) /
                   (total + options.prior_smoothing * static_cast<double>(weights.size()))));
      for (Index j = 0; j < test.features; ++j) {
        const double value = test.at(row, j);
        if (std::isnan(value)) continue;
        const auto [entry, is_new] = known.try_emplace({k, j, value});
        if (is_new) entry->second = log_likelihood(training, options, families[j], k, j, value);
        joint.back() += entry->second;
        words += k == 0 && families[j] == Family::multinomial ? value : 0;
      }
    }
    double evidence = 0;
    for (const double value : joint) evidence += std::exp(value);
    for (const double value : joint) answers.log_proba.push_back(value - std::log(evidence));
    answers.log_density.push_back(std::log(evidence) + std::lgamma(words + 1));
  }
  return answers;
}

class Discrete : public Conformance {
 protected:
  void expect_counted(const Model& model, const MatrixView& x, const Answers& expected) {
    const auto found = predict(model, x, {.log_proba = true, .log_density = true}, tiled());
    EXPECT_TRUE(all_close(found.log_proba, expected.log_proba, 1e-11));
    EXPECT_TRUE(all_close(found.log_density, expected.log_density, 1e-11));
  }

  Execution tiled() {
    Execution settings = execution();
    settings.batch_rows = 100;
    return settings;
  }

  static constexpr std::array models{std::pair{ModelKind::bernoulli_nb, Family::bernoulli},
                                     std::pair{ModelKind::categorical_nb, Family::categorical},
                                     std::pair{ModelKind::multinomial_nb, Family::multinomial}};
};

TEST_F(Discrete, EveryFamilyInEveryFormOfInput) {
  for (const auto& [features, classes] : {std::pair{19, 3}, {5, 35}}) {
    Table training = counts(333, features, classes);
    Table test = counts(133, features, classes, 2);
    training.add_weights(1);
    for (std::size_t i = 0; i < test.values.size(); i += 37)
      training.values[i] = test.values[i] = missing;
    const SparseTable sparse_training(training);
    const SparseTable sparse_test(test);
    for (const auto& [kind, family] : models) {
      SCOPED_TRACE(to_string(kind));
      const FitOptions options{.model = kind, .prior_smoothing = 1, .alpha = 0.5};
      const Answers expected = by_counting(training, options, std::vector(features, family), test);
      for (const DataType type : data_types)
        expect_counted(fit_table(training, options, type), test.x(type), expected);
      expect_counted(fit(sparse_training.x(), training.labels, training.weights, options, tiled()),
                     sparse_test.x(), expected);
    }
  }
}

// The cpu backend has other kernels for some of these shapes, if rows have adjacent columns.
TEST_F(Discrete, RowsAndColumnsGiveTheSameBitsForAnyNumberOfClasses) {
  if (target().backend != Backend::cpu) GTEST_SKIP() << "skipped: about the cpu backend's kernels";
  constexpr Index rows = 330;
  for (const auto& [features, classes] : {std::pair{32, 2},
                                          {37, 4},
                                          {45, 7},
                                          {41, 12},
                                          {64, 16},
                                          {75, 24},
                                          {99, 31},
                                          {150, 47},
                                          {195, 64}}) {
    const Table training = counts(Index{8} * classes + features, features, classes);
    for (const ModelKind kind :
         {ModelKind::lda, ModelKind::bernoulli_nb, ModelKind::multinomial_nb}) {
      SCOPED_TRACE(testing::Message() << to_string(kind) << ", " << classes << " classes");
      const Model model =
          fit_table(training, {.model = kind, .shrinkage = kind == ModelKind::lda ? 0.5 : 0});
      Table test = counts(rows, features, classes, 2);
      // Each in a tile of its own. The first lies within a vector of the tile before.
      test.at(64, 0) = missing;
      test.at(130, features - 1) = -1;
      test.at(200, 3) = 1e7;
      Table turned{rows, std::vector<double>(test.values.size())};
      for (Index at = 0; at < rows * features; ++at)
        turned.at(at % features, at / features) = test.values[at];
      const Outputs outputs{.log_proba = true, .log_density = true, .bad_rows = true};
      for (const DataType type : data_types) {
        MatrixView by_column = turned.x(type);
        std::swap(by_column.rows, by_column.columns);
        std::swap(by_column.row_stride, by_column.column_stride);
        const auto found = predict(model, test.x(type), outputs, execution());
        const auto expected = predict(model, by_column, outputs, execution());
        ASSERT_EQ(found.bad_rows, expected.bad_rows);
        EXPECT_EQ(found.bad_rows.size(), kind == ModelKind::bernoulli_nb ? 0 : 1);
        for (Index at = 0; at < rows * classes; ++at) {
          if (std::ranges::count(found.bad_rows, at / classes) > 0) continue;
          ASSERT_EQ(found.log_proba[at], expected.log_proba[at]) << at;
          ASSERT_EQ(found.log_density[at / classes], expected.log_density[at / classes]) << at;
        }
      }
    }
  }
}

TEST_F(Discrete, CodesBelowAndBetweenThoseOfTrainingAreUnseen) {
  constexpr Index features = 33;
  const FitOptions options{.model = ModelKind::categorical_nb};
  for (const double step : {1.0, 2.0}) {
    Table training = counts(200, features, 3);
    for (double& value : training.values) value = 2 + step * value;
    Table test = training.slice(0, 40);
    Table with_gaps = test;
    for (const auto& [row, code] : {std::pair{3, 0.0}, {9, 1.0}, {17, step == 1 ? 6.0 : 3.0}}) {
      test.at(row, row) = code;
      with_gaps.at(row, row) = missing;
    }
    const Answers expected =
        by_counting(training, options, std::vector(features, Family::categorical), with_gaps);
    for (const DataType type : data_types)
      expect_counted(fit_table(training, options, type), test.x(type), expected);
  }
}

TEST_F(Discrete, CategoriesOfManyRowsInAnyOrderOfAppearance) {
  if (target().emulated)
    GTEST_SKIP() << "skipped: too slow here, and about the cpu backend's blocks";
  constexpr Index features = 70;
  const FitOptions options{.model = ModelKind::categorical_nb};
  for (const double late : {0.0, 9.0, -4.0, 1e6}) {
    Table table = counts(4000, features, 3);
    table.add_weights(1);
    table.weights[1] = table.weights[3900] = 1;
    // Column 2 has a gap among its codes, and column 1 a code that no table holds.
    table.at(1, 2) = 12;
    table.at(1, 1) = -7;
    table.at(700, 0) = table.at(701, features - 1) = missing;
    table.at(3900, 2) = late;
    const Table test = table.slice(3880, 30);
    const Answers expected =
        by_counting(table, options, std::vector(features, Family::categorical), test);
    for (const DataType type : data_types) {
      const Model model = fit_table(table, options, type);
      const auto all = predict(model, table.x(type), {.log_proba = true}, execution()).log_proba;
      EXPECT_TRUE(
          all_close(std::span(all).subspan(Index{3880} * 3, 90), expected.log_proba, 1e-10));
    }
    const Model model = fit_table(table, options);
    table.at(3000, 5) = table.at(1500, 6) = 0.5;
    table.weights[1500] = 1;
    EXPECT_TRUE(fails_with<BadRowError>([&] { fit_table(table, options); }, {"1500", "0.5"}));
    EXPECT_TRUE(fails_with<BadRowError>([&] { return predict(model, table.x(), {}, execution()); },
                                        {"1500", "0.5"}));
  }
}

TEST_F(Discrete, TheThresholdMayBeOnEitherSideOfZero) {
  Table table = counts(120, 6, 2);
  for (double& value : table.values) value -= 1;
  const SparseTable sparse(table);
  for (const double threshold : {-0.5, 1.0}) {
    const FitOptions options{.model = ModelKind::bernoulli_nb, .binarize = threshold};
    expect_counted(fit(sparse.x(), table.labels, options, execution()), sparse.x(),
                   by_counting(table, options, std::vector(6, Family::bernoulli), table));
  }
}

TEST_F(Discrete, ShardsWithTheirOwnCategoriesMerge) {
  Table table = counts(90, 4, 3);
  table.at(0, 1) = -7;
  table.at(89, 2) = 123456;
  for (const ModelKind kind : {ModelKind::categorical_nb, ModelKind::bernoulli_nb}) {
    Statistics merged = gather(kind, table.slice(88, 2));
    merged.merge(gather(kind, table.slice(0, 88)));
    const Family family =
        kind == ModelKind::categorical_nb ? Family::categorical : Family::bernoulli;
    expect_counted(fit(merged, {.model = kind}, execution()), table.x(),
                   by_counting(table, {}, std::vector(4, family), table));
  }
}

TEST_F(Discrete, MixedColumnsGetTheirOwnFamilies) {
  Table gaussian = blobs(150, 2, 3);
  Table discrete = counts(150, 2, 3, 2);
  for (Index row = 0; row < 150; ++row) discrete.at(row, 0) = std::min(discrete.at(row, 0), 1.0);
  // The first rows alone would pass for Bernoulli.
  std::fill_n(gaussian.values.begin(), 20, 1);
  Table mixed = gaussian;
  for (Index j = 0; j < 2; ++j) mixed.append_column([&](Index row) { return discrete.at(row, j); });
  const std::vector<std::vector<std::string>> names{{}, {}, {}, {"red", "green", "blue", "amber"}};
  MatrixView x = mixed.x();
  x.categories = names;
  Accumulator accumulator(ModelKind::naive_bayes, Schema::numbered(4), execution());
  accumulator.add(x.slice(0, 10), std::span<const int>(mixed.labels).first(10));
  accumulator.add(x.slice(10, 140), std::span<const int>(mixed.labels).last(140));
  const Model model = fit(accumulator.statistics(), {.model = ModelKind::naive_bayes}, execution());
  EXPECT_THAT(model.schema().families, ElementsAre(Family::gaussian, Family::gaussian,
                                                   Family::bernoulli, Family::categorical));
  EXPECT_THAT(model.categories()[3], ElementsAre("amber", "blue", "green", "red"));

  Table test = gaussian;
  Table discrete_test = discrete;
  mixed.at(5, 1) = test.at(5, 1) = mixed.at(5, 2) = discrete_test.at(5, 0) = mixed.at(9, 3) =
      discrete_test.at(9, 1) = missing;
  const Answers first = oracle(gaussian, {.model = ModelKind::gaussian_nb}, test);
  const Answers second =
      by_counting(discrete, {}, {Family::bernoulli, Family::categorical}, discrete_test);
  const auto found =
      predict(model, x, {.log_proba = true, .log_density = true, .mahalanobis = true}, execution());
  EXPECT_TRUE(all_close(found.mahalanobis, first.mahalanobis, 1e-11));
  for (Index i = 0; i < 450; ++i) {
    const double joint = first.log_proba[i] + first.log_density[i / 3] + second.log_proba[i] +
                         second.log_density[i / 3] + std::log(3);
    ASSERT_NEAR(found.log_proba[i] + found.log_density[i / 3], joint, 1e-11) << i;
  }
}

TEST_F(Discrete, AnUnseenCategoryIsSkippedWithOneWarning) {
  const Table training = counts(90, 3, 3);
  Table test = training;
  Table without = training;
  for (const Index row : {4, 80}) {
    test.at(row, 1) = 7.0 + static_cast<double>(row);
    without.at(row, 1) = missing;
  }
  expect_counted(fit_table(training, {.model = ModelKind::categorical_nb}), test.x(),
                 by_counting(training, {}, std::vector(3, Family::categorical), without));
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("'x2'"), HasSubstr("'11'"))));
}

TEST_F(Discrete, WithoutSmoothingAnImpossibleRowIsABadRow) {
  const Table training{2, {1, 0, 1, 0, 0, 1, 0, 1}, {0, 0, 1, 1}};
  const Table test{2, {1, 0, 1, 1}, {0, 0}};
  const SparseTable sparse(test);
  for (const auto& [kind, family] : models) {
    const Model model = fit_table(training, {.model = kind, .alpha = 0});
    for (const MatrixView& x : {test.x(), sparse.x()}) {
      EXPECT_THAT(predict(model, x.slice(0, 1), {.log_proba = true}, execution()).log_proba,
                  ElementsAre(0, -INFINITY));
      EXPECT_TRUE(fails_with<BadRowError>([&] { return predict(model, x, {}, execution()); },
                                          {"row index 1", "impossible", "alpha"}));
    }
  }
}

TEST_F(Discrete, BadValuesAreNamedAndLeaveNoTrace) {
  const Table good = counts(250, 9, 2);
  for (const auto& [kind, value, word] : {std::tuple{ModelKind::multinomial_nb, -1.0, "negative"},
                                          {ModelKind::bernoulli_nb, double{INFINITY}, "infinite"},
                                          {ModelKind::categorical_nb, 0.5, "whole number"}}) {
    Table bad = good;
    bad.at(0, 0) = 9;
    bad.at(222, 3) = value;
    const SparseTable sparse(bad);
    Accumulator accumulator(kind, Schema::numbered(9), tiled());
    accumulator.add(good.x(), good.labels);
    const Model before = fit_table(good, {.model = kind});
    for (const MatrixView& x : {bad.x(), sparse.x()}) {
      EXPECT_TRUE(fails_with<BadRowError>([&] { accumulator.add(x, bad.labels); },
                                          {"row index 222, column index 3", word}));
      EXPECT_TRUE(fails_with<BadRowError>([&] { return predict(before, x, {}, tiled()); },
                                          {"row index 222, column index 3"}));
    }
    EXPECT_EQ(fit(accumulator.statistics(), {.model = kind}).probabilities(0),
              before.probabilities(0));
  }
}

TEST_F(Discrete, GaussianModelsTakeSparseRowsToo) {
  const Table table = counts(150, 5, 3);
  const SparseTable sparse(table);
  expect_answers(score_all(fit(sparse.x(), table.labels, {}, execution()), sparse.x()),
                 oracle(table, {}, table), DataType::float64);
}

}  // namespace
}  // namespace batchbayes::test
