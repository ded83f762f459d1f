#include <batchbayes/overlap.hpp>

#include <chrono>
#include <future>

#include "tests/support/matchers.hpp"

namespace batchbayes::test {
namespace {

TEST(Overlap, TheEarliestBatchsFailureIsThrownAndAllBeforeItAreWritten) {
  std::vector<int> written;
  int next = 0;
  const auto read = [&]() -> ComputeStep {
    const int batch = next++;
    if (batch == 6) throw DataError("unreadable");
    return [&, batch]() -> WriteStep {
      if (batch == 5) throw DataError("unscorable");
      return [&, batch] { written.push_back(batch); };
    };
  };
  EXPECT_TRUE(fails_with<DataError>([&] { run_overlapped(read); }, {"unscorable"}));
  EXPECT_THAT(written, testing::ElementsAre(0, 1, 2, 3, 4));
}

TEST(Overlap, TheNextBatchIsReadWhileOneIsComputed) {
  if (list_devices().cpu_threads < 2) GTEST_SKIP() << "skipped: one core cannot overlap anything";
  std::promise<void> second_is_read;
  auto status = std::future_status::timeout;
  int next = 0;
  run_overlapped([&]() -> ComputeStep {
    if (next++ > 0) {
      second_is_read.set_value();
      return {};
    }
    return [&] {
      status = second_is_read.get_future().wait_for(std::chrono::minutes(1));
      return WriteStep();
    };
  });
  EXPECT_EQ(status, std::future_status::ready);
}

}  // namespace
}  // namespace batchbayes::test
