#include "tests/support/data.hpp"
#include "tests/support/matchers.hpp"

namespace batchbayes::test {
namespace {

using testing::ElementsAre;
using Names = std::vector<std::string>;

Statistics gather(const LabelView& labels, ModelKind kind = ModelKind::qda) {
  Accumulator accumulator(kind, Schema::numbered(2));
  accumulator.add(blobs(labels.size(), 2, 1).x(), labels);
  return std::move(accumulator).statistics();
}

TEST(Classes, SortAsNumbersOnlyIfAllAre) {
  EXPECT_THAT(gather(Names{"10", "9", "-1.5", "1e2"}).classes(),
              ElementsAre("-1.5", "9", "10", "1e2"));
  EXPECT_THAT(gather(Names{"10", "9", "b", "B", "é"}).classes(),
              ElementsAre("10", "9", "B", "b", "é"));
  EXPECT_THAT(gather(std::vector{70000, -3, 2}).classes(), ElementsAre("-3", "2", "70000"));
  EXPECT_THAT(gather(std::vector{12, 2, 12}).classes(), ElementsAre("2", "12"));
  EXPECT_THAT(gather(std::vector<std::int64_t>{-9007199254740992, -9007199254740993}).classes(),
              ElementsAre("-9007199254740993", "-9007199254740992"));
}

TEST(Classes, OneUnusualLabelAmongManySmallOnesKeepsItsName) {
  std::vector<std::int64_t> labels(300'000, 7);
  labels[0] = 0;
  for (const std::int64_t last : {16383L, 16384L, (1L << 32) + 7}) {
    labels.back() = last;
    EXPECT_THAT(gather(labels).classes(), ElementsAre("0", "7", std::to_string(last)));
  }
  labels.back() = -1;
  EXPECT_THAT(gather(labels).classes(), ElementsAre("-1", "0", "7"));
}

TEST(Classes, EncodedLabelsAreChecked) {
  const Names names{"a", "b"};
  EXPECT_THAT(gather(EncodedLabels{std::vector{1, 1}, names}).classes(), ElementsAre("a", "b"));
  EXPECT_TRUE(fails_with<BadRowError>(
      [&] {
        gather(EncodedLabels{std::vector{0, 2}, names});
      },
      {"row index 1"}));
}

TEST(Classes, SuspectNamesDrawWarnings) {
  const Model model = fit(gather(Names{"1", "1.0", "1", "1.0", "NA", "NA"}), {.ridge = 0.5},
                          {.on_warning = [](const std::string&) {}});
  EXPECT_THAT(model.warnings(),
              ElementsAre(testing::HasSubstr("'NA'"), testing::HasSubstr("'1' and '1.0'")));
}

TEST(Classes, NamesThatDifferInCaseOrAFullStopDrawAWarning) {
  for (const char* other : {"Yes", "yes."}) {
    const Model model = fit(gather(Names{"yes", "yes", other, other}), {.ridge = 0.5},
                            {.on_warning = [](const std::string&) {}});
    EXPECT_THAT(model.warnings(), ElementsAre(testing::HasSubstr("separate classes")));
  }
}

TEST(Statistics, MergeWithThemselves) {
  Statistics statistics = gather(std::vector{0, 0, 0, 1});
  const std::vector<double> scatter = statistics.scatter(0);
  statistics.merge(statistics);
  EXPECT_EQ(statistics.rows(0), 6);
  EXPECT_DOUBLE_EQ(statistics.scatter(0)[1], 2 * scatter[1]);
}

TEST(Statistics, OfAnotherKindAreRefused) {
  const std::vector labels{0, 1, 0, 1, 0, 1};
  EXPECT_TRUE(fails_with<UsageError>([&] { gather(labels).merge(gather(labels, ModelKind::lda)); },
                                     {"lda", "qda"}));
  EXPECT_TRUE(
      fails_with<UsageError>([&] { fit(gather(labels, ModelKind::lda), {}); }, {"cannot fit qda"}));
}

}  // namespace
}  // namespace batchbayes::test
