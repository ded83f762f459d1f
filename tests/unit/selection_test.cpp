// The choice of backend, with stand-ins for the CUDA module.
#include "dispatch/selection.hpp"

#include "cpu/reference/reference_backend.hpp"
#include "tests/support/data.hpp"
#include "tests/support/matchers.hpp"

namespace batchbayes::test {
namespace {

using namespace detail;

/// The reference backend under CUDA's name, with factors that are off by `error`.
class PretendCard final : public ComputeBackend {
 public:
  explicit PretendCard(double error) : error_(error) {}

  [[nodiscard]] Backend id() const override { return Backend::cuda; }

  [[nodiscard]] std::unique_ptr<MomentAccumulator> make_accumulator(
      ScatterShape shape, Index features, Index tile_rows) const override {
    return reference_backend()->make_accumulator(shape, features, tile_rows);
  }

  [[nodiscard]] std::unique_ptr<Counter> make_counter(Index /*tile_rows*/) const override {
    return make_reference_counter();
  }

  [[nodiscard]] std::unique_ptr<LogisticObjective> make_objective(
      Index /*tile_rows*/) const override {
    return make_reference_objective();
  }

  [[nodiscard]] std::vector<Breakdown> invert_factors(std::span<PackedMatrix* const> covariances,
                                                      Index order) const override {
    covariances[0]->front() += error_;
    return reference_backend()->invert_factors(covariances, order);
  }

  [[nodiscard]] std::unique_ptr<FormScorer> make_scorer(ScoreForms forms,
                                                        Index tile_rows) const override {
    return reference_backend()->make_scorer(forms, tile_rows);
  }

  [[nodiscard]] std::unique_ptr<CategoryEncoder> make_encoder() const override {
    return make_reference_encoder();
  }

  [[nodiscard]] std::unique_ptr<RowMeasurer> make_measurer() const override {
    return reference_backend()->make_measurer();
  }

  [[nodiscard]] std::unique_ptr<Drawer> make_drawer(DrawTables tables) const override {
    return make_reference_drawer(std::move(tables));
  }

  [[nodiscard]] std::unique_ptr<Evaluator> make_evaluator(TallyLayout layout) const override {
    return make_reference_evaluator(layout);
  }

 private:
  double error_;
};

class Selection : public testing::Test, public CudaProvider {
 public:
  [[nodiscard]] std::vector<GpuInfo> gpus() const override {
    return {{.compute_capability = capability, .memory_bytes = memory_bytes}};
  }

  [[nodiscard]] std::shared_ptr<const ComputeBackend> open(int /*device*/,
                                                           KernelVariant variant) const override {
    opened.push_back(variant);
    return std::make_shared<PretendCard>(variant == KernelVariant::fma ? error : tensor_error);
  }

  [[nodiscard]] Versions versions() const override { return {{"Pretence", "1.2"}}; }

 protected:
  void SetUp() override { substitute_cuda_provider(this); }
  void TearDown() override { substitute_cuda_provider(nullptr); }

  Backend chosen(const Model& model, Index rows, Backend asked = Backend::automatic,
                 int device = 0) {
    const Scorer scorer(model,
                        {.backend = asked,
                         .device = device,
                         .threads = 1,
                         .precision = precision,
                         .expected_rows = rows,
                         .on_warning = [&](const std::string& text) { warnings.push_back(text); },
                         .gpu_kernels = kernels});
    return scorer.plan(table.x()).backend;
  }

  static constexpr Index many = 100'000'000;
  const Table table = blobs(800, 60, 8);
  const Model heavy = fit(table.x(), table.labels, {}, {.backend = Backend::cpu});
  double error = 0;
  double tensor_error = 0;
  int capability = 80;
  Index memory_bytes = Index{1} << 30;
  mutable std::vector<KernelVariant> opened;
  GpuKernels kernels = GpuKernels::automatic;
  Precision precision = Precision::automatic;
  std::vector<std::string> warnings;
};

TEST_F(Selection, AutoTakesTheCardOnlyWhereItPays) {
  const Model light =
      fit(table.x(), table.labels, {.model = ModelKind::lda}, {.backend = Backend::cpu});
  EXPECT_EQ(chosen(heavy, 1000), Backend::cpu);
  EXPECT_EQ(chosen(light, many), Backend::cpu);
  EXPECT_TRUE(opened.empty());
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  EXPECT_EQ(chosen(heavy, 1, Backend::cuda), Backend::cuda);
  EXPECT_THAT(opened, testing::ElementsAre(KernelVariant::fma));
  EXPECT_TRUE(warnings.empty());
}

TEST_F(Selection, AutoAvoidsACardThatIsTooSmall) {
  memory_bytes = 100'000;
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
}

TEST_F(Selection, AFailedSelfCheckWarnsUnderAutoAndIsAnErrorUnderCuda) {
  error = 1e-6;
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("failed its self-check")));
  EXPECT_TRUE(fails_with<BackendError>([&] { chosen(heavy, 1, Backend::cuda); },
                                       {"self-check", "--backend cpu"}));
  EXPECT_THAT(list_devices().gpus[0].problem, testing::HasSubstr("self-check"));
}

TEST_F(Selection, EachVariantIsOpenedAndCheckedOnItsOwn) {
  tensor_error = 1e-6;
  kernels = GpuKernels::tensor;
  for (const Backend asked : {Backend::cuda, Backend::automatic}) {
    EXPECT_TRUE(fails_with<BackendError>([&] { chosen(heavy, many, asked); },
                                         {"self-check", "--gpu-kernels fma"}));
  }
  kernels = GpuKernels::fma;
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  EXPECT_THAT(opened, testing::ElementsAre(KernelVariant::tensor, KernelVariant::fma));
}

TEST_F(Selection, Tf32TakesTheTensorKernelsAndSaysWhatItWaives) {
  precision = Precision::tf32;
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  EXPECT_THAT(opened, testing::ElementsAre(KernelVariant::tf32));
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("waives the accuracy bound")));
  kernels = GpuKernels::fma;
  EXPECT_TRUE(fails_with<UsageError>([&] { chosen(heavy, many); }, {"tf32", "--gpu-kernels fma"}));
}

TEST_F(Selection, AnOlderCardRefusesTheTensorKernels) {
  capability = 75;
  kernels = GpuKernels::tensor;
  EXPECT_TRUE(fails_with<BackendError>([&] { chosen(heavy, 1, Backend::cuda); },
                                       {"capability 7.5", "need 8.0", "--gpu-kernels fma"}));
  kernels = GpuKernels::automatic;
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  precision = Precision::tf32;
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_THAT(warnings, testing::Contains(testing::HasSubstr("capability 7.5")));
}

TEST_F(Selection, VersionsIncludeTheModulesOwn) {
  EXPECT_THAT(list_devices().versions,
              testing::AllOf(testing::Contains(testing::Key("compiler")),
                             testing::Contains(testing::Pair("Pretence", "1.2"))));
}

TEST_F(Selection, AMissingDeviceIsNamed) {
  EXPECT_TRUE(
      fails_with<BackendError>([&] { chosen(heavy, 1, Backend::cuda, 3); }, {"no device 3"}));
}

}  // namespace
}  // namespace batchbayes::test
