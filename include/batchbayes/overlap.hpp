#pragma once

#include <functional>

namespace batchbayes {

/// The seconds spent in each stage. They add up to more than a job takes.
struct StageTimes {
  double reading = 0;
  double computing = 0;
  double writing = 0;
};

/// Each stage of a batch returns the next. An empty `ComputeStep` ends the job.
using WriteStep = std::function<void()>;
using ComputeStep = std::function<WriteStep()>;
using ReadStep = std::function<ComputeStep()>;

/// The most batches that are under way at once.
inline constexpr int overlapped_batches = 3;

/// Reads one batch while it computes and writes those before. Each stage takes the batches one at a
/// time and in order, and what is thrown is the earliest batch's failure. 0 threads is every core.
StageTimes run_overlapped(const ReadStep& read, int threads = 0);

}  // namespace batchbayes
