#include <cstdlib>

#include "tests/support/data.hpp"
#include "tests/support/matchers.hpp"

namespace batchbayes::test {
namespace {

// One call with more values than 32 bits can count. The last rows alone are of a third class.
TEST(Large, AMatrixOfOverTwoToThe31Values) {
  if (std::getenv("BATCHBAYES_SLOW_TESTS") == nullptr)
    GTEST_SKIP() << "skipped: it takes 9 GiB; ./dev test-slow runs it";
  constexpr Index features = 64;
  constexpr Index usual_rows = Index{1} << 25;
  constexpr Index rows = usual_rows + 4096;
  const auto class_of = [](Index row) {
    return static_cast<std::int32_t>(row < usual_rows ? row % 2 : 2);
  };
  Array<float> values(rows * features);
  std::vector<std::int32_t> labels(rows);
  for (Index row = 0; row < rows; ++row) {
    labels[row] = class_of(row);
    for (Index j = 0; j < features; ++j)
      values[row * features + j] =
          static_cast<float>(10 * Index{labels[row]} + j + row / 2 % 2 * 2);
  }
  const MatrixView x(values, features);
  for (const ModelKind kind : {ModelKind::gaussian_nb, ModelKind::lda}) {
    const Model model = fit(x, labels, {.model = kind, .ridge = kind == ModelKind::lda ? 0.5 : 0});
    EXPECT_TRUE(all_close(model.class_weights(),
                          std::array{usual_rows / 2, usual_rows / 2, Index{4096}}, 0));
    EXPECT_NEAR(model.means().back(), 20 + 63 + 1, 1e-10);
    EXPECT_NEAR(model.variances(2)[0], 1, 1e-10);
    const auto found = predict<float>(model, x).labels;
    EXPECT_TRUE(std::equal(found.begin(), found.end(), labels.begin()));
  }
}

}  // namespace
}  // namespace batchbayes::test
