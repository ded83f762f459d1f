// Shows that each build of the harness catches what docs/testing.md says that it does.
#include "tests/harness/planted_bugs.hpp"

#include <gtest/gtest.h>

#include <batchbayes/error.hpp>

#include "tests/harness/harness.hpp"

namespace simt {
namespace {

TEST(PlantedBugs, TheJobIsRightWithoutOne) { EXPECT_TRUE(run_with(Bug::none)); }

TEST(PlantedBugs, DivergenceIsReported) {
  EXPECT_DEATH(run_with(Bug::divergent_barrier), "different barriers");
  EXPECT_DEATH(run_with(Bug::exit_before_barrier), "exited while others wait");
  EXPECT_DEATH(run_with(Bug::divergent_shuffle), "does not take part");
}

TEST(PlantedBugs, UnwrittenMemorySpoilsTheResult) { EXPECT_FALSE(run_with(Bug::unwritten_global)); }

TEST(PlantedBugs, AMissingStreamWaitSpoilsTheResult) {
  EXPECT_FALSE(run_with(Bug::missing_stream_wait));
}

TEST(PlantedBugs, TheHostCannotReadDeviceMemory) {
  EXPECT_DEATH(run_with(Bug::host_reads_device), "");
}

TEST(PlantedBugs, LibraryArgumentsAreChecked) {
  EXPECT_DEATH(run_with(Bug::wrong_leading_dimension), "syrk A");
}

TEST(PlantedBugs, LaunchLimitsAreChecked) {
  EXPECT_THROW(run_with(Bug::too_many_threads), batchbayes::BackendError);
}

TEST(PlantedBugs, ACopyLandsOnlyAtItsWait) {
  EXPECT_TRUE(run_with(TensorBug::none));
  EXPECT_FALSE(run_with(TensorBug::short_wait));
}

TEST(PlantedBugs, TheRulesOfCopiesAndProductsAreChecked) {
  EXPECT_DEATH(run_with(TensorBug::misaligned_copy), "misaligned");
  EXPECT_DEATH(run_with(TensorBug::shared_overrun), "outside the block's shared memory");
  EXPECT_DEATH(run_with(TensorBug::divergent_product), "matrix product");
  EXPECT_THROW(run_with(TensorBug::too_much_shared), batchbayes::BackendError);
}

TEST(PlantedBugs, BankConflictsAreCounted) {
  activity() = {.counts_banks = true};
  EXPECT_TRUE(run_with(TensorBug::bank_conflict));
  EXPECT_EQ(activity().loads.least, 16);
  EXPECT_EQ(activity().loads.needed, 32);
  activity() = {};
}

TEST(PlantedBugs, Tf32ProductsTruncateTheirFactorsTermsAndSums) {
  EXPECT_EQ(sum_on_tensor_cores(0, 1 + 0x1p-10F, 1), 8 + 0x1p-7F);
  EXPECT_EQ(sum_on_tensor_cores(0, 1 + 0x1.Fp-11F, 1), 8);
  EXPECT_EQ(sum_on_tensor_cores(1, 0x1.Fp-24F, 1), 1);
  EXPECT_EQ(sum_on_tensor_cores(1 + 0x3p-23F, 0.25F, 1), 3 + 0x1p-22F);
}

#if defined(SIMT_RACE)

TEST(PlantedBugs, OnlyAnArrivalBetweenBarriersOrdersBlocks) {
  EXPECT_DEATH(run_with(TensorBug::unfenced_arrival), "race in global memory");
  EXPECT_DEATH(run_with(TensorBug::early_arrival), "race in global memory");
}

TEST(PlantedBugs, AWaitIsNoBarrier) {
  EXPECT_DEATH(run_with(TensorBug::missing_barrier), "shared memory");
}

TEST(PlantedBugs, RacesAreReportedEvenIfTheResultIsRight) {
  EXPECT_DEATH(run_with(Bug::missing_atomic), "race in global memory");
  EXPECT_DEATH(run_with(Bug::harmless_looking_race), "race in shared memory");
  EXPECT_DEATH(run_with(Bug::missing_barrier), "shared memory");
}

TEST(PlantedBugs, UnwrittenSharedMemoryIsReported) {
  EXPECT_DEATH(run_with(Bug::unwritten_shared), "has not written");
}

TEST(PlantedBugs, HostPointersInKernelsAreReported) {
  EXPECT_DEATH(run_with(Bug::kernel_reads_host), "touches host memory");
}

#elif defined(SIMT_ADDRESS)

TEST(PlantedBugs, OverrunsByOneAreReported) {
  EXPECT_DEATH(run_with(Bug::global_overrun), "AddressSanitizer");
  EXPECT_DEATH(run_with(Bug::shared_overrun), "out of bounds|AddressSanitizer");
}

#else

TEST(PlantedBugs, AMissingBarrierSpoilsTheResult) { EXPECT_FALSE(run_with(Bug::missing_barrier)); }

#endif

}  // namespace
}  // namespace simt
