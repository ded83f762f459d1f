// What the tensor-core kernels ask of the memory and the cores, counted from their own addresses.
#include "tests/conformance/conformance.hpp"
#include "tests/harness/harness.hpp"

namespace batchbayes::test {
namespace {

class TensorTraffic : public Conformance {
 protected:
  TensorTraffic() { gpu_kernels = GpuKernels::tensor; }

  /// The first call also has the self-check.
  template <class Work>
  static simt::Activity activity_of(Work work) {
    work();
    simt::activity() = {.counts_banks = true};
    work();
    return std::exchange(simt::activity(), {});
  }

  simt::Activity scoring(const Table& rows, DataType type, Precision precision) {
    const Table training = blobs(6 * rows.features, rows.features, classes);
    const Scorer scorer(fit(training.x(), training.labels, {}, {.backend = Backend::cpu}),
                        execution(precision));
    return activity_of([&] { std::ignore = scorer.predict(rows.x(type)); });
  }

  simt::Activity scatter(const Table& rows, DataType type) {
    Accumulator accumulator(ModelKind::qda, Schema::numbered(rows.features), execution());
    return activity_of([&] { accumulator.add(rows.x(type), rows.labels); });
  }

  static void expect_no_conflicts(const simt::Activity& activity) {
    for (const simt::BankPasses& passes : {activity.loads, activity.copies}) {
      EXPECT_GT(passes.least, 0);
      EXPECT_EQ(passes.needed, passes.least);
    }
  }

  static constexpr Index classes = 2;
};

TEST_F(TensorTraffic, NoLoadOrCopyMeetsABankConflict) {
  for (const Index features : {16, 37, 68}) {
    SCOPED_TRACE(features);
    const Table rows = blobs(70, features, 1);
    for (const Precision precision : {Precision::f32, Precision::tf32, Precision::f64})
      expect_no_conflicts(scoring(rows, DataType::float32, precision));
    expect_no_conflicts(scoring(rows, DataType::float64, Precision::f64));
    for (const DataType type : data_types) expect_no_conflicts(scatter(rows, type));
  }
}

TEST_F(TensorTraffic, ScoringSkipsTheZeroTriangleAndCopiesKeptRowsOnce) {
  constexpr Index rows = 1024;
  constexpr Index squares = 5 * 6 / 2;
  constexpr Index stages = 1 + 5;
  const simt::Activity found = scoring(blobs(rows, 80, 1), DataType::float32, Precision::tf32);
  EXPECT_EQ(found.products, classes * squares * rows * 16 * 16 / (16 * 8 * 8));
  EXPECT_EQ(found.copied_bytes,
            4 * (rows * 80 + rows / 128 * classes * (squares * 16 * 16 + stages * 32)));
}

TEST_F(TensorTraffic, TheScatterCopiesARowOnceForEach64Features) {
  EXPECT_EQ(scatter(blobs(192, 128, 1), DataType::float32).copied_bytes, 2 * 192 * 128 * 4);
}

}  // namespace
}  // namespace batchbayes::test
