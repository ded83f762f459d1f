#include "tests/support/data.hpp"
#include "tests/support/matchers.hpp"

namespace batchbayes::test {
namespace {

TEST(CrossCheck, NoticesAWrongResultInALateBatch) {
  const Table table = blobs(100, 3, 2);
  const Model model = fit(table.x(), table.labels);
  auto predictions = predict(model, table.x(), {.log_proba = true});
  CrossCheck check(model, 30);
  check.add(table.x(), predictions, DataType::float64);
  EXPECT_EQ(check.result().rows, 30);
  EXPECT_TRUE(check.result().passed());
  for (double& value : predictions.log_proba) value += 1e-7;
  check.add(table.x(), predictions, DataType::float64);
  EXPECT_FALSE(check.result().passed());
}

}  // namespace
}  // namespace batchbayes::test
