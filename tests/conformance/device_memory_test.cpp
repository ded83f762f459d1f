// Input and results that are on the device already.
#include <limits>

#include "cuda/runtime/memory.hpp"
#include "tests/conformance/conformance.hpp"

namespace batchbayes::test {
namespace {

using cuda::DeviceBuffer;

class DeviceMemory : public Conformance {
 protected:
  void SetUp() override {
    if (target().backend != Backend::cuda)
      GTEST_SKIP() << "skipped: this backend has no device memory";
    Conformance::SetUp();
    table.add_weights(1);
  }

  Model fit_on_device(ModelKind kind) {
    const cuda::Stream stream;
    DeviceBuffer<double> values;
    DeviceBuffer<std::int32_t> codes;
    DeviceBuffer<double> weights;
    const auto rows = static_cast<std::size_t>(table.rows());
    const std::vector<std::string> names{"0", "1", "2"};
    return fit(
        MatrixView(values.assign(table.values, stream), table.rows(), 21).on_device(),
        EncodedLabels{{codes.assign(table.labels, stream), rows}, names, MemorySpace::device},
        {{weights.assign(table.weights, stream), rows}, MemorySpace::device}, {.model = kind},
        tiled_automatic());
  }

  static Execution tiled_automatic() {
    return {.batch_rows = 130, .gpu_kernels = target().gpu_kernels};
  }

  Table table = blobs(333, 21, 3);
};

TEST_F(DeviceMemory, FitsWhereTheDataLies) {
  for (const ModelKind kind : gaussian_models) {
    expect_answers(score_all(fit_on_device(kind), table.x()), oracle(table, {.model = kind}, table),
                   DataType::float64);
  }
}

TEST_F(DeviceMemory, KeepsRowsAndTakesASecondPassFromThere) {
  for (const Table& rows : {table, blobs(30, 70, 3)}) {
    const cuda::Stream stream;
    DeviceBuffer<double> values;
    DeviceBuffer<std::int32_t> codes;
    const std::vector<std::string> names{"0", "1", "2"};
    const MatrixView x =
        MatrixView(values.assign(rows.values, stream), rows.rows(), rows.features).on_device();
    const EncodedLabels labels{
        {codes.assign(rows.labels, stream), rows.labels.size()}, names, MemorySpace::device};
    for (const bool unit_length : {false, true}) {
      const FitOptions options{.shrinkage_rule = ShrinkageRule::ledoit_wolf,
                               .unit_length = unit_length};
      const Outputs outputs{.relative_mahalanobis = true};
      const Execution plain{.backend = Backend::reference};
      EXPECT_TRUE(
          all_close(predict(fit(x, labels, options), x, outputs).relative_mahalanobis,
                    predict(fit(rows.x(), rows.labels, options, plain), rows.x(), outputs, plain)
                        .relative_mahalanobis,
                    1e-9));
    }
  }
}

TEST_F(DeviceMemory, ACallerNeedsNoRuntimeOfItsOwn) {
  const Model model = fit_table(table, {});
  const auto values = allocate_on_device(0, std::ssize(table.values) * 8);
  copy_to_device(0, values.get(), table.values.data(), std::ssize(table.values) * 8);
  std::vector<double> found(333);
  const auto densities = allocate_on_device(0, std::ssize(found) * 8);
  Scorer(model).predict_into<double>(
      MatrixView(static_cast<const double*>(values.get()), 333, 21).on_device(),
      {.log_density = {static_cast<double*>(densities.get()), 333}, .space = MemorySpace::device});
  copy_from_device(0, found.data(), densities.get(), std::ssize(found) * 8);
  EXPECT_TRUE(all_close(found, oracle(table, {}, table).log_density, 1e-9));
}

TEST_F(DeviceMemory, SoDoTheModelsThatSum) {
  // Categories both within and beyond the direct tables.
  for (double& value : table.values) value = 3000 * std::min(std::round(std::abs(value)), 3.0);
  for (const ModelKind kind :
       {ModelKind::categorical_nb, ModelKind::multinomial_nb, ModelKind::bernoulli_nb}) {
    const cuda::Stream stream;
    DeviceBuffer<double> values;
    const Outputs outputs{.proba = true, .log_density = true};
    const auto found =
        predict(fit_on_device(kind),
                MatrixView(values.assign(table.values, stream), 333, 21).on_device(), outputs);
    const auto expected =
        predict(fit(table.x(), table.labels, table.weights, {.model = kind}), table.x(), outputs);
    EXPECT_TRUE(all_close(found.proba, expected.proba, 1e-9));
    EXPECT_TRUE(all_close(found.log_density, expected.log_density, 1e-9));
  }
}

TEST_F(DeviceMemory, LogisticRegressionThereHasStandardErrors) {
  for (Index row = 0; row < 333; ++row) table.labels[row] = static_cast<std::int32_t>(row / 2 % 2);
  table.weights[5] = 0;
  table.at(5, 2) = NAN;
  const auto found = fit_on_device(ModelKind::logistic).linear_coefficients();
  table.labels[5] = 2;
  const auto expected = fit(table.x(), table.labels, table.weights, {.model = ModelKind::logistic})
                            .linear_coefficients();
  ASSERT_FALSE(expected.coefficient_errors.empty());
  EXPECT_TRUE(all_close(found.coefficients, expected.coefficients, 1e-9));
  EXPECT_TRUE(all_close(found.coefficient_errors, expected.coefficient_errors, 1e-9));
}

TEST_F(DeviceMemory, BadRowsThereAreNamed) {
  const auto call = [&] { fit_on_device(ModelKind::qda); };
  table.weights[300] = 1;
  table.at(300, 20) = std::numeric_limits<double>::infinity();
  EXPECT_TRUE(fails_with<BadRowError>(call, {"row index 300, column index 20"}));
  table.weights[200] = -2;
  EXPECT_TRUE(fails_with<BadRowError>(call, {"row index 200", "weight is -2"}));
  table.labels[140] = 3;
  EXPECT_TRUE(fails_with<BadRowError>(call, {"row index 140", "code 3"}));
}

TEST_F(DeviceMemory, ScoringWaitsForTheProducerAndWritesInPlace) {
  const Model model = fit_table(table, {});
  table.at(200, 3) = 1e6;
  const auto expected = score_all(model, table.x(DataType::float32));

  const cuda::Stream producer;
  const Index count = std::ssize(table.narrowed);
  cuda::PinnedBuffer<float> pinned;
  DeviceBuffer<float> values;
  DeviceBuffer<double> proba;
  DeviceBuffer<std::int32_t> labels;
  const OutputBuffers<double> buffers{.labels = {labels.reserve(333), 333},
                                      .proba = {proba.reserve(999), 999},
                                      .space = MemorySpace::device};
  const MatrixView x = MatrixView(values.reserve(count), 333, 21).on_device(producer);
  const Scorer scorer(model, tiled_automatic());
  EXPECT_EQ(scorer.plan(x).backend, Backend::cuda);
  // A first call on zeros does the allocating, which would otherwise hide a missing wait.
  cuda::fill_bytes(values.data(), 0, count, producer);
  scorer.predict_into(x, buffers);
  DeviceBuffer<char> ballast;
  for (int delay = 0; delay < (target().emulated ? 0 : 500); ++delay) {
    cuda::fill_bytes(ballast.reserve(1 << 27), 0, 1 << 27, producer);
  }
  std::copy_n(table.narrowed.data(), count, pinned.reserve(count));
  cuda::copy_async(values.data(), pinned.data(), count, cudaMemcpyHostToDevice, producer);
  scorer.predict_into(x, buffers);

  const cuda::Stream other;
  EXPECT_TRUE(all_close(cuda::download(proba.data(), 999, other), expected.proba, 0));
  EXPECT_TRUE(all_close(cuda::download(labels.data(), 333, other), expected.labels, 0));
  EXPECT_EQ(scorer.predict(MatrixView(pinned.data(), 333, 21)).labels, expected.labels);
}

TEST_F(DeviceMemory, MemoryInTheWrongSpaceIsRefused) {
  const Scorer scorer(fit_table(table, {}), execution());
  EXPECT_TRUE(fails_with<UsageError>([&] { return scorer.predict(table.x().on_device()); },
                                     {"the rows", "MemorySpace"}));
  DeviceBuffer<float> values;
  const MatrixView unmarked(values.reserve(21), 1, 21);
  EXPECT_TRUE(fails_with<UsageError>([&] { return scorer.predict(unmarked); }, {"the host"}));
  std::vector<std::int32_t> labels(333);
  const OutputBuffers<float> buffers{.labels = labels, .space = MemorySpace::device};
  EXPECT_TRUE(
      fails_with<UsageError>([&] { scorer.predict_into(table.x(), buffers); }, {"output buffers"}));
}

}  // namespace
}  // namespace batchbayes::test
