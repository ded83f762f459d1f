// The choice of backend and of kernels, with stand-ins for the card, the CPU and the clock.
#include "dispatch/selection.hpp"
#include "tests/support/spread_classes.hpp"

#include <thread>

#include "tests/support/data.hpp"
#include "tests/support/matchers.hpp"
#include "tests/unit/pretend_backend.hpp"
#include "tests/unit/scratch_folder.hpp"

namespace batchbayes::test {
namespace {

using namespace detail;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

auto always(double rate) {
  return [rate](const Workload& /*work*/) { return rate; };
}

class Selection : public WithScratchFolder, public CudaProvider {
 public:
  [[nodiscard]] std::vector<GpuInfo> gpus() const override {
    ++looks;
    if (!missing.empty()) throw BackendError(missing);
    return {{.name = card_name, .compute_capability = capability, .memory_bytes = memory_bytes}};
  }

  [[nodiscard]] std::shared_ptr<const ComputeBackend> open(int /*device*/,
                                                           KernelVariant variant) const override {
    if (opened.empty()) pretended_time += start_up_seconds;
    opened.push_back(variant);
    return std::make_shared<PretendBackend>(variant == KernelVariant::fma      ? fma
                                            : variant == KernelVariant::pruned ? pruned
                                            : uses_tensor_cores(variant)       ? tensor
                                                                               : library);
  }

  [[nodiscard]] const CudaMemory& memory() const override { throw BackendError("not pretended"); }
  [[nodiscard]] Versions versions() const override { return {{"Pretence", driver}}; }

 protected:
  void SetUp() override {
    WithScratchFolder::SetUp();
    setenv("BATCHBAYES_CACHE_DIR", folder.c_str(), 1);
    start_process();
  }

  void TearDown() override {
    substitute({});
    WithScratchFolder::TearDown();
  }

  /// Nothing is left but the cache.
  void start_process() {
    substitute({this, [] { return pretended_time; }, std::make_shared<PretendBackend>(cpu)});
    opened.clear();
    warnings.clear();
    pretended_time = 0;
    fma.trials = tensor.trials = library.trials = cpu.trials = 0;
  }

  [[nodiscard]] int trials() const {
    return fma.trials + tensor.trials + library.trials + cpu.trials;
  }

  std::pair<Backend, GpuKernels> plan(const Model& model, Index rows,
                                      Backend asked = Backend::automatic,
                                      DataType type = DataType::float64) {
    Execution how = execution;
    how.backend = asked;
    how.expected_rows = rows;
    const Scorer scorer(model, how);
    return {scorer.plan(table.x(type)).backend, scorer.gpu_kernels(table.x(type))};
  }

  Backend chosen(const Model& model, Index rows, Backend asked = Backend::automatic) {
    return plan(model, rows, asked).first;
  }
  GpuKernels winner() { return plan(heavy, many, Backend::cuda).second; }

  GpuKernels winner(const Workload& work) {
    execution.backend = Backend::cuda;
    return select_backend(execution, {work, 1e12})->kernels();
  }

  [[nodiscard]] std::filesystem::path cache_file() const {
    return std::filesystem::directory_iterator(folder)->path();
  }

  static constexpr Index many = 100'000'000;
  const Table table = blobs(800, 60, 8);
  const Model heavy = fit(table.x(), table.labels, {}, {.backend = Backend::cpu});
  const Model light =
      fit(table.x(), table.labels, {.model = ModelKind::lda}, {.backend = Backend::cpu});

  mutable Pretence fma{.kernels = GpuKernels::fma, .rate = always(1e12)};
  mutable Pretence tensor{.kernels = GpuKernels::tensor, .rate = always(3e12)};
  mutable Pretence library{.kernels = GpuKernels::library, .rate = always(2e12)};
  mutable Pretence pruned{.kernels = GpuKernels::pruned};
  Pretence cpu{.id = Backend::cpu, .rate = always(5e10)};
  std::string card_name = "A";
  std::string driver = "1.2";
  std::string missing;
  int capability = 80;
  Index memory_bytes = Index{1} << 30;
  double start_up_seconds = 0.5;

  mutable int looks = 0;
  mutable std::vector<KernelVariant> opened;
  std::vector<std::string> warnings;
  Execution execution{.threads = 1,
                      .on_warning = [this](const std::string& text) { warnings.push_back(text); }};
};

TEST_F(Selection, TheFastestKernelsWinForEachStepArithmeticAndShape) {
  fma.rate = [](const Workload& work) { return work.features < 32 ? 9e12 : 1e12; };
  tensor.rate = [](const Workload& work) {
    return work.arithmetic == DataType::float32 ? 3e12 : 1e11;
  };
  EXPECT_EQ(winner({Step::triangles, DataType::float32, 16, 4}), GpuKernels::fma);
  EXPECT_EQ(winner({Step::triangles, DataType::float32, 128, 16}), GpuKernels::tensor);
  EXPECT_EQ(winner({Step::triangles, DataType::float64, 128, 16}), GpuKernels::library);
  for (const Step step :
       {Step::linear, Step::spectra, Step::class_scatter, Step::pooled_scatter, Step::logistic}) {
    EXPECT_EQ(winner({step, DataType::float64, 16, 4, 4}), GpuKernels::fma);
    EXPECT_EQ(winner({step, DataType::float64, 128, 16, 4}), GpuKernels::library);
  }
  EXPECT_EQ(plan(heavy, many, Backend::cuda, DataType::float32).second, GpuKernels::tensor);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Selection, PruningIsChosenForManyRowsOfClassesThatLieApart) {
  const auto kernels_for = [&](double spread, Index rows) {
    const Table classes = spread_classes(150 * 80, 60, 150, spread);
    const Model model =
        fit(classes.x(), classes.labels, {.shrinkage = 0.1}, {.backend = Backend::cpu});
    return plan(model, rows, Backend::cuda).second;
  };
  tensor.rate = library.rate = always(1.1e12);
  EXPECT_EQ(kernels_for(30, many), GpuKernels::pruned);
  EXPECT_NE(kernels_for(30, 1000), GpuKernels::pruned);
  EXPECT_NE(kernels_for(0, many), GpuKernels::pruned);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Selection, ANearbyShapeIsNotTimedAgain) {
  winner({Step::triangles, DataType::float32, 128, 16});
  const int before = trials();
  winner({Step::triangles, DataType::float32, 140, 13});
  EXPECT_EQ(trials(), before);
  winner({Step::triangles, DataType::float32, 256, 16});
  EXPECT_GT(trials(), before);
}

TEST_F(Selection, NamedKernelsAreTakenUntimed) {
  execution.gpu_kernels = GpuKernels::library;
  EXPECT_EQ(winner(), GpuKernels::library);
  EXPECT_THAT(opened, ElementsAre(KernelVariant::library));
  EXPECT_EQ(trials(), 0);
}

TEST_F(Selection, ASmallJobPaysForNoTiming) {
  EXPECT_EQ(chosen(heavy, 1000), Backend::cpu);
  EXPECT_EQ(looks, 0);
  EXPECT_EQ(plan(heavy, 1000, Backend::cuda).second, GpuKernels::fma);
  EXPECT_EQ(chosen(heavy, 1000), Backend::cpu);
  EXPECT_THAT(opened, ElementsAre(KernelVariant::fma));
  EXPECT_EQ(trials(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(Selection, TheTimingsOfAJobsTwoStepsTakeAtMostThreeSeconds) {
  start_up_seconds = 0;
  memory_bytes = Index{1} << 40;
  // From a slow card's float64 and one core, to the fastest of each.
  for (const double rate : {1e11, 1e12, 1e14}) {
    fma.rate = tensor.rate = library.rate = always(rate);
    cpu.rate = always(rate / 10);
    for (const auto& [features, classes] : {std::pair{8, 2}, {128, 16}, {768, 1000}, {50'000, 3}}) {
      card_name += "+";
      start_process();
      for (const Step step : {Step::class_scatter, Step::triangles})
        select_backend(execution, {{step, DataType::float64, features, classes}, 1e12});
      EXPECT_GT(trials(), 0);
      EXPECT_LE(pretended_time, 3) << rate << ", " << features << " x " << classes;
    }
  }
}

TEST_F(Selection, AutoGoesByTheMeasuredRates) {
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  EXPECT_EQ(chosen(light, many), Backend::cpu) << "the bus is slower than the CPU";

  card_name = "with a fast bus";
  fma.bus_bytes_a_second = library.bus_bytes_a_second = 1e11;
  start_process();
  EXPECT_EQ(chosen(light, many), Backend::cuda);

  card_name = "slow in float64";
  fma.rate = tensor.rate = library.rate = [](const Workload& work) {
    return work.arithmetic == DataType::float64 ? 4e10 : 1e12;
  };
  start_process();
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_EQ(plan(heavy, many, Backend::automatic, DataType::float32).first, Backend::cuda);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Selection, StartUpCountsUntilItIsPaid) {
  start_up_seconds = 5;
  constexpr Index two_seconds_of_cpu = 3'400'000;
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  start_process();
  EXPECT_EQ(chosen(heavy, two_seconds_of_cpu), Backend::cpu);
  EXPECT_THAT(opened, IsEmpty());
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  EXPECT_EQ(chosen(heavy, two_seconds_of_cpu), Backend::cuda);
  EXPECT_EQ(chosen(heavy, two_seconds_of_cpu / 100), Backend::cuda);
  EXPECT_EQ(chosen(heavy, 100), Backend::cpu);
}

TEST_F(Selection, ASlowFirstStartIsForgotten) {
  start_up_seconds = 50;
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  start_up_seconds = 0.5;
  start_process();
  EXPECT_EQ(chosen(heavy, many / 10), Backend::cpu);
  chosen(heavy, 1, Backend::cuda);
  start_process();
  EXPECT_EQ(chosen(heavy, many / 10), Backend::cuda);
}

TEST_F(Selection, ASlowFirstCallIsNotTakenForTheRate) {
  tensor.loading_seconds = 0.4;
  EXPECT_EQ(winner(), GpuKernels::tensor);
}

TEST_F(Selection, AMiddlingJobAvoidsACardThatOthersHaveFilled) {
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  EXPECT_EQ(chosen(heavy, 100'000), Backend::cuda);
  fma.room_bytes = 1e6;
  EXPECT_EQ(chosen(heavy, 100'000), Backend::cpu);
}

// CUDA does not work in the child of a process that has used it.
TEST_F(Selection, AutoLeavesTheCardAloneAfterAFork) {
  const JobSize job{{Step::triangles, DataType::float64, 64, 8}, many};
  EXPECT_EQ(select_backend(execution, job)->id(), Backend::cuda);
  EXPECT_EXIT(_exit(select_backend(execution, job)->id() == Backend::cpu ? 0 : 1),
              testing::ExitedWithCode(0), "");
}

TEST_F(Selection, AutoAvoidsACardThatIsTooSmall) {
  memory_bytes = 100'000;
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
}

TEST_F(Selection, ALaterProcessChecksOnlyTheCachedWinner) {
  EXPECT_EQ(plan(heavy, many).second, GpuKernels::tensor);
  start_process();
  tensor.rate = always(1);
  EXPECT_EQ(plan(heavy, many).second, GpuKernels::tensor);
  EXPECT_THAT(opened, ElementsAre(KernelVariant::tensor));
  EXPECT_EQ(trials(), 0);
}

TEST_F(Selection, AnotherCardOrDriverIsTimedAnew) {
  EXPECT_EQ(winner(), GpuKernels::tensor);
  library.rate = always(9e12);
  for (std::string* changed : {&card_name, &driver}) {
    const std::string before = std::exchange(*changed, "another");
    start_process();
    EXPECT_EQ(winner(), GpuKernels::library);
    *changed = before;
  }
  start_process();
  EXPECT_EQ(winner(), GpuKernels::tensor);
}

TEST_F(Selection, ADamagedCacheCostsOnlyTheTiming) {
  winner();
  const std::string whole = read(cache_file());
  std::string flipped = whole;
  flipped[whole.find("\"kernels\":[[") + 12] ^= 1;
  for (const std::string& damaged :
       {std::string(), whole.substr(0, whole.size() / 2), flipped, std::string("[]"),
        std::string(R"({"timings": 1, "checksum": 2})"), std::string(99, '\xff')}) {
    std::ofstream(cache_file()) << damaged;
    start_process();
    EXPECT_EQ(winner(), GpuKernels::tensor);
    EXPECT_GT(trials(), 0);
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_EQ(read(cache_file()), whole);
  }
}

TEST_F(Selection, AnUnwritableCacheCostsOneTimingAProcess) {
  setenv("BATCHBAYES_CACHE_DIR", (write("a file", "") / "below").c_str(), 1);
  start_process();
  EXPECT_EQ(winner(), GpuKernels::tensor);
  const int before = trials();
  EXPECT_EQ(winner(), GpuKernels::tensor);
  EXPECT_EQ(trials(), before);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(tune_gpu(execution).file, "");
}

TEST_F(Selection, ProcessesAddToOneCacheAndTheEarlierTimingHolds) {
  const auto other = card_numbered(0);
  start_process();
  EXPECT_EQ(winner({Step::triangles, DataType::float32, 16, 4}), GpuKernels::tensor);
  library.rate = always(9e12);
  EXPECT_EQ(
      other->backend_for(execution, {{Step::triangles, DataType::float32, 16, 4}, 1e12})->kernels(),
      GpuKernels::tensor);
  other->backend_for(execution, {{Step::linear, DataType::float32, 16, 4}, 1e12});
  start_process();
  EXPECT_EQ(winner({Step::triangles, DataType::float32, 16, 4}), GpuKernels::tensor);
  EXPECT_EQ(winner({Step::linear, DataType::float32, 16, 4}), GpuKernels::library);
  EXPECT_EQ(trials(), 0);
}

TEST_F(Selection, ACacheThatIsBeingReplacedIsAlwaysWhole) {
  const ProfileCache cache("a machine");
  cache.write({.bus_bytes_a_second = 1});
  const auto churn = [&] {
    for (int turn = 1; turn < 30; ++turn) {
      EXPECT_NE(cache.write({.bus_bytes_a_second = static_cast<double>(turn)}), "");
      EXPECT_GT(cache.read().bus_bytes_a_second, 0);
    }
  };
  const std::jthread other(churn);
  churn();
}

TEST_F(Selection, TuningReplacesEveryTiming) {
  EXPECT_EQ(winner(), GpuKernels::tensor);
  library.rate = always(9e12);
  start_process();
  const GpuProfile profile = tune_gpu(execution);
  EXPECT_EQ(profile.file, cache_file());
  EXPECT_NEAR(profile.start_up_seconds, start_up_seconds, 1e-9);
  EXPECT_NEAR(profile.bus_bytes_a_second, 1e10, 1e4);
  const auto own =
      std::find_if(profile.steps.begin(), profile.steps.end(),
                   [](const StepRates& step) { return step.step == "triangles float64 64x8"; });
  ASSERT_NE(own, profile.steps.end());
  const auto at = [](GpuKernels kernels, double rate) {
    return testing::Pair(kernels, testing::DoubleNear(rate, 1e6));
  };
  EXPECT_THAT(own->kernels, ElementsAre(at(GpuKernels::library, 9e12), at(GpuKernels::tensor, 3e12),
                                        at(GpuKernels::fma, 1e12)));
  EXPECT_NEAR(own->cpu.value_or(0), 5e10, 1e4);
  start_process();
  EXPECT_EQ(winner(), GpuKernels::library);
}

TEST_F(Selection, AVariantThatFailsItsCheckIsReportedOnceAndLeftOut) {
  EXPECT_EQ(winner(), GpuKernels::tensor);
  tensor.score_error = 1e-6;
  for (const char* name : {"A", "not cached"}) {
    card_name = name;
    start_process();
    EXPECT_EQ(winner(), GpuKernels::library);
    EXPECT_EQ(winner(), GpuKernels::library);
    EXPECT_EQ(tensor.trials, 0);
    EXPECT_THAT(warnings,
                ElementsAre(testing::AllOf(HasSubstr("tensor kernels"), HasSubstr("left out"))));
  }
  EXPECT_THAT(tune_gpu(execution).problems, ElementsAre(HasSubstr("tensor kernels")));

  execution.gpu_kernels = GpuKernels::tensor;
  for (const Backend asked : {Backend::cuda, Backend::automatic})
    EXPECT_TRUE(fails_with<BackendError>([&] { chosen(heavy, many, asked); },
                                         {"self-check", "gpu_kernels=fma"}));
}

TEST_F(Selection, TheLibraryStandsInForPlainKernelsThatFail) {
  fma.score_error = 1e-6;
  EXPECT_EQ(list_devices().gpus[0].problem, "");
  EXPECT_EQ(plan(heavy, 1, Backend::cuda).second, GpuKernels::library);
}

TEST_F(Selection, ACardWithNoWorkingVariantWarnsOnceUnderAutoAndIsAnErrorUnderCuda) {
  fma.score_error = tensor.score_error = library.score_error = 1e-6;
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_EQ(chosen(light, many), Backend::cpu);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("failed its self-check")));
  EXPECT_TRUE(fails_with<BackendError>([&] { chosen(heavy, 1, Backend::cuda); },
                                       {"self-check", "backend=cpu"}));
  EXPECT_THAT(list_devices().gpus[0].problem, HasSubstr("self-check"));
}

TEST_F(Selection, ACardWhoseLibrariesAreMissingWarnsOnceWithTheCure) {
  missing = "install them";
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_THAT(warnings, ElementsAre("install them; using the CPU instead"));
}

TEST_F(Selection, ACardThatCannotFitStillScores) {
  fma.fit_error = tensor.fit_error = library.fit_error = 1e-6;
  EXPECT_TRUE(
      fails_with<BackendError>([&] { winner({Step::class_scatter}); }, {"self-check", "fit"}));
  EXPECT_EQ(winner(), GpuKernels::tensor);
}

TEST_F(Selection, APassingShortageOfMemoryIsNotRemembered) {
  fma.is_full = true;
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("full")));
  EXPECT_TRUE(fails_with<MemoryError>([&] { chosen(heavy, 1, Backend::cuda); }, {"full"}));
  fma.is_full = false;
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
}

TEST_F(Selection, ACardWithNoRoomForTrialsStillWorks) {
  fma.has_room_for_trials = false;
  EXPECT_EQ(winner(), GpuKernels::fma);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(Selection, Tf32TakesTheTensorKernelsAndSaysWhatItWaives) {
  execution.precision = Precision::tf32;
  EXPECT_EQ(chosen(heavy, many), Backend::cuda);
  EXPECT_THAT(opened, ElementsAre(KernelVariant::tf32));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("waives the accuracy bound")));
  execution.gpu_kernels = GpuKernels::fma;
  EXPECT_TRUE(fails_with<UsageError>([&] { chosen(heavy, many); }, {"tf32", "gpu_kernels=fma"}));
  execution.gpu_kernels = GpuKernels::library;
  EXPECT_TRUE(
      fails_with<UsageError>([&] { chosen(heavy, many); }, {"tf32", "gpu_kernels=library"}));
}

TEST_F(Selection, AnOlderCardRefusesTheTensorKernels) {
  capability = 75;
  EXPECT_EQ(winner(), GpuKernels::library);
  EXPECT_THAT(warnings, IsEmpty());
  execution.gpu_kernels = GpuKernels::tensor;
  EXPECT_TRUE(fails_with<BackendError>([&] { chosen(heavy, 1, Backend::cuda); },
                                       {"capability 7.5", "need 8.0", "gpu_kernels=fma"}));
  execution.gpu_kernels = GpuKernels::automatic;
  execution.precision = Precision::tf32;
  EXPECT_EQ(chosen(heavy, many), Backend::cpu);
  EXPECT_THAT(warnings, testing::Contains(HasSubstr("capability 7.5")));
}

TEST_F(Selection, VersionsIncludeTheModulesOwn) {
  EXPECT_THAT(list_devices().versions,
              testing::AllOf(testing::Contains(testing::Key("compiler")),
                             testing::Contains(testing::Pair("Pretence", "1.2"))));
}

TEST_F(Selection, AMissingDeviceIsNamed) {
  execution.device = 3;
  EXPECT_TRUE(fails_with<BackendError>([&] { chosen(heavy, 1, Backend::cuda); }, {"no device 3"}));
  EXPECT_THAT(list_one_device(3).cuda_problem, HasSubstr("no device 3"));
}

}  // namespace
}  // namespace batchbayes::test
