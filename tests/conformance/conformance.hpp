// One suite for every backend. Each executable's main() says which one is under test.
#pragma once

#include <string>
#include <vector>

#include "tests/support/data.hpp"
#include "tests/support/matchers.hpp"
#include "tests/support/oracle.hpp"

namespace batchbayes::test {

struct Target {
  Backend backend = Backend::reference;
  std::string skip_reason = {};                    ///< Why this machine cannot run it.
  bool emulated = false;                           ///< The host harness, which is slow.
  bool instrumented = false;                       ///< Slower still.
  GpuKernels gpu_kernels = GpuKernels::automatic;  ///< From --gpu-kernels=NAME.
};

int run_conformance_suite(int argc, char** argv, Target target);

class Conformance : public testing::Test {
 protected:
  static const Target& target();

  void SetUp() override;

  /// Collects warnings in `warnings`.
  Execution execution(Precision precision = Precision::automatic);
  Model fit_table(const Table& table, const FitOptions& options, DataType type = DataType::float64);
  Predictions<double> score_all(const Model& model, const MatrixView& x);
  Statistics gather(ModelKind kind, const Table& table);

  /// Every output, within the bounds for the input's type.
  static void expect_answers(const Predictions<double>& found, const Answers& expected,
                             DataType type);
  void expect_oracle(const Table& training, const FitOptions& options, const Table& test,
                     DataType type);
  static void expect_same_statistics(const Statistics& found, const Statistics& expected,
                                     double tolerance);

  std::vector<std::string> warnings;
  GpuKernels gpu_kernels = target().gpu_kernels;
};

Outputs all_outputs(const Model& model);

}  // namespace batchbayes::test
