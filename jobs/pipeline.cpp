#include "jobs/pipeline.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include <batchbayes/device_memory.hpp>
#include <batchbayes/stopwatch.hpp>

#include "core/base/say.hpp"
#include "jobs/idle_options.hpp"

namespace batchbayes::jobs {

Pipeline::Pipeline(Request& request) : request_(request) {
  Execution& execution = request.execution;
  request.read.on_warning = request.write.on_warning = execution.on_warning;
  request.read.threads = request.write.threads = execution.threads;
  request.write.on_bad_row = request.read.on_bad_row;
  execution.on_kernels = [used = kernels_, outer = execution.on_kernels](GpuKernels kernels) {
    *used |= 1U << static_cast<int>(kernels);
    if (outer) outer(kernels);
  };
}

Index Pipeline::batch_rows(Index values_a_row) const {
  constexpr Index batch_values = Index{5} << 20;
  if (request_.execution.batch_rows > 0) return request_.execution.batch_rows;
  // A power of two, like the parts, which then end where a batch does.
  const auto rows = static_cast<Index>(std::bit_floor<std::uint64_t>(batch_values / values_a_row));
  return std::clamp<Index>(rows, values_a_row > batch_values / 16 ? 16 : 64, Index{1} << 17);
}

void Pipeline::run_pass(const std::function<ComputeStep(const Progress&)>& read) {
  const Progress progress =
      request_.on_pass ? request_.on_pass() : [](Index, std::optional<double>) {};
  const Execution& execution = request_.execution;
  rows_ = bad_rows_ = 0;
  pass_seconds_ += seconds_of([&] {
    const StageTimes times = run_overlapped(
        [&] {
          if (execution.poll) execution.poll();
          return read(progress);
        },
        execution.threads);
    times_.reading += times.reading;
    times_.computing += times.computing;
    times_.writing += times.writing;
  });
}

void Pipeline::run(TableReader& reader, Index results_a_row, const Compute& compute) {
  run_ahead(reader, results_a_row,
            [&](TableBatch& batch) { return [&] { return compute(batch); }; });
}

void Pipeline::run_ahead(TableReader& reader, Index results_a_row, const Start& start) {
  const Index most_rows = batch_rows(reader.values_a_row() + results_a_row);
  std::array<TableBatch, overlapped_batches> batches;
  Index count = 0;
  Index pinned_batches = 0;
  run_pass([&](const Progress& progress) -> ComputeStep {
    TableBatch& batch = batches[count++ % overlapped_batches];
    // Once a GPU is at work, rows are decoded straight into memory that it can read.
    std::optional<PinnedArrays> pinned;
    if (*kernels_ != 0) {
      pinned.emplace(request_.execution.device);
      if (pinned_batches++ < overlapped_batches) batch = {};
    }
    if (!reader.read(batch, most_rows)) return {};
    return [&, compute = start(batch), share = reader.share_read()] {
      rows_ += batch.rows;
      try {
        WriteStep write = compute();
        progress(rows_, share);
        return write;
      } catch (const BadRowError& error) {
        throw reader.locate(error, batch);
      }
    };
  });
}

void Pipeline::run(Index rows, Index values_a_row, const TableWriter& writer,
                   const std::function<WriteStep(Index, Index, Part)>& compute) {
  const Index part_rows = writer.part_rows() > 0 ? writer.part_rows() : rows;
  Index next = 0;
  run_pass([&](const Progress& progress) -> ComputeStep {
    while (next < rows && !writer.wants({0, next / part_rows})) next += part_rows;
    if (next >= rows) return {};
    const Index first = next;
    const Index count =
        std::min({batch_rows(values_a_row), rows - first, part_rows - first % part_rows});
    next += count;
    return [&, first, count] {
      WriteStep write = compute(first, count, {0, first / part_rows});
      progress(rows_ += count, static_cast<double>(first + count) / static_cast<double>(rows));
      return write;
    };
  });
}

void Pipeline::compute(const std::function<void()>& work) {
  // Passes inside it have counted their own time.
  const double before = pass_seconds_;
  const double seconds = seconds_of(work);
  times_.computing += seconds - (pass_seconds_ - before);
}

void Pipeline::write(const std::function<void()>& work) { times_.writing += seconds_of(work); }

void Pipeline::count_bad_rows(const TableBatch& batch) {
  if (bad_rows_ == 0) first_problem_ = batch.first_problem;
  bad_rows_ += std::ssize(batch.bad_rows);
}

void Pipeline::report_bad_rows(std::string_view fate, Index earlier) const {
  if (request_.read.on_bad_row == OnBadRow::error) return;
  const Index count = bad_rows_ + earlier;
  if (count == 0) return note("0 bad rows");
  warn(request_.write.on_warning,
       say("{} bad row{} {}{}{}", count, count == 1 ? "" : "s", fate,
           earlier > 0 ? fmt::format(" ({} in the parts that were kept)", earlier) : "",
           bad_rows_ > 0 ? say(". The first: {}", first_problem_) : Diagnostic()));
}

void Pipeline::note(const Diagnostic& finding) const {
  if (request_.on_note) request_.on_note(finding);
}

Summary Pipeline::summary(Index rows, Backend backend) const {
  Summary summary{.rows = rows,
                  .bad_rows = bad_rows_,
                  .backend = backend == Backend::automatic ? Backend::cpu : backend,
                  .seconds = std::chrono::duration<double>(Clock::now() - start_).count(),
                  .stages = times_};
  for (const GpuKernels one :
       {GpuKernels::fma, GpuKernels::tensor, GpuKernels::library, GpuKernels::pruned}) {
    if ((*kernels_ >> static_cast<int>(one) & 1U) != 0) summary.gpu_kernels.push_back(one);
  }
  if (chooses_backend_) warn_of_idle_options(request_, summary.backend);
  return summary;
}

}  // namespace batchbayes::jobs
