// The passes of one job over its rows. Reading, computing and writing overlap, batch by batch, and
// the pipeline keeps the count of rows, bad rows and seconds for the job's summary.
#pragma once

#include <atomic>
#include <chrono>

#include <batchbayes/jobs.hpp>

namespace batchbayes::jobs {

/// For a further pass over rows whose warnings have been given.
inline void ignore_warning(const Diagnostic& /*message*/) {}

class Pipeline {
 public:
  /// The batch holds until the step that this returns has run.
  using Compute = std::function<WriteStep(TableBatch&)>;
  /// Called as soon as a batch is read, while earlier ones are still being computed.
  using Start = std::function<ComputeStep(TableBatch&)>;

  /// Passes the request's threads and warnings on to its reader and writer, and has its execution
  /// report the GPU kernels that run. The request has to outlive the pipeline.
  explicit Pipeline(Request& request);

  /// The rows to take at once when each needs this many values of memory.
  [[nodiscard]] Index batch_rows(Index values_a_row) const;

  /// One pass. A bad row that `compute` throws for is reported with its file, line and column.
  void run(TableReader& reader, Index results_a_row, const Compute& compute);
  void run_ahead(TableReader& reader, Index results_a_row, const Start& start);
  /// For rows that are not read. `compute(first, count, part)` makes some of a part.
  void run(Index rows, Index values_a_row, const TableWriter& writer,
           const std::function<WriteStep(Index, Index, Part)>& compute);

  /// Work outside the passes, which is timed.
  void compute(const std::function<void()>& work);
  void write(const std::function<void()>& work);

  /// Each batch has to come by here once all its bad rows are known.
  void count_bad_rows(const TableBatch& batch);
  /// Of the last pass.
  [[nodiscard]] Index good_rows() const { return rows_ - bad_rows_; }
  [[nodiscard]] Index bad_rows() const { return bad_rows_; }
  /// `fate` completes "N bad rows ...". `earlier` are those of a run that this one resumed.
  void report_bad_rows(std::string_view fate, Index earlier = 0) const;
  void note(const Diagnostic& finding) const;

  [[nodiscard]] Summary summary(Index rows, Backend backend) const;

 private:
  using Clock = std::chrono::steady_clock;

  void run_pass(const std::function<ComputeStep(const Progress&)>& read);

  const Request& request_;
  bool chooses_backend_ = request_.execution.backend == Backend::automatic;
  /// A bit for each of `GpuKernels` that has run.
  std::shared_ptr<std::atomic<unsigned>> kernels_ = std::make_shared<std::atomic<unsigned>>();
  Clock::time_point start_ = Clock::now();
  StageTimes times_;
  double pass_seconds_ = 0;
  Index rows_ = 0;
  Index bad_rows_ = 0;
  Diagnostic first_problem_;
};

}  // namespace batchbayes::jobs
