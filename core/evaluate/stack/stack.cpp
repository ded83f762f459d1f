// The real labels go first, and then the permutations a block at a time, so that memory does not
// grow with their number. A task has some slices and some of a block's labellings, with all their
// folds. So each score is added up by one task, in an order that does not depend on the threads.
#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <limits>

#include "core/base/job_context.hpp"
#include "core/base/say.hpp"
#include "core/evaluate/stack/permuted_lda.hpp"
#include "core/evaluate/stack/permuter.hpp"
#include "core/evaluate/stack/small_fits.hpp"
#include "core/fit/estimation.hpp"

namespace batchbayes {
namespace {

using namespace detail;

constexpr double no_score = std::numeric_limits<double>::quiet_NaN();

/// Counts what all threads have done. The one that made it reports that and polls, now and then.
class Progress {
 public:
  Progress(const StackDesign& design, const Execution& execution)
      : report_(design.how.on_progress),
        poll_(execution.poll),
        total_(static_cast<double>(design.slices * design.folds()) *
               static_cast<double>(1 + design.how.permutations)) {}

  void add(Index problems) {
    const Index done = done_ += problems;
    if (is_stopped_) throw Stopped();
    if (std::this_thread::get_id() != owner_ || Clock::now() < due_) return;
    due_ = Clock::now() + std::chrono::milliseconds(50);
    try {
      if (poll_) poll_();
      if (report_) report_(static_cast<double>(done) / total_);
    } catch (...) {
      is_stopped_ = true;
      throw;
    }
  }

  /// Ends the other threads' tasks, once a poll has thrown.
  struct Stopped : std::exception {};

 private:
  using Clock = std::chrono::steady_clock;

  const std::function<void(double)>& report_;
  const std::function<void()>& poll_;
  double total_;
  std::atomic<Index> done_ = 0;
  std::atomic<bool> is_stopped_ = false;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point due_;
};

class StackRunner {
 public:
  StackRunner(const StackDesign& design, const ComputeBackend& backend, const Execution& execution)
      : design_(design), backend_(backend), execution_(execution), progress_(design, execution) {}

  StackScores run() {
    StackScores result{.scores = std::vector<double>(design_.folds() * size_),
                       .null = std::vector<double>(design_.how.permutations * size_)};
    std::vector<Index> slices(design_.slices);
    std::iota(slices.begin(), slices.end(), 0);
    const Labelling real{design_.labels.of_rows, result.scores.data(), size_, 1};
    run_tasks(slices, {&real, 1}, false);
    give_notes(result);
    if (design_.how.permutations == 0) return result;

    std::erase_if(slices, [&](Index slice) { return notes_[slice].failure.has_value(); });
    run_permutations(slices, result.null);
    find_p_values(result);
    return result;
  }

 private:
  struct Worker {
    SmallFits fits;
    PermutedLda permuted;
    std::vector<Slice> slices = {};
  };

  void run_tasks(std::span<const Index> slices, std::span<const Labelling> labellings,
                 bool updates_low_rank) {
    const Index count = std::ssize(labellings);
    const Index task_slices = updates_low_rank ? 1 : std::max<Index>(1, capacity_ / count);
    const Index slice_groups = (std::ssize(slices) + task_slices - 1) / task_slices;
    // Few slices leave too few tasks. Each share of the labellings repeats the decompositions.
    const bool on_gpu = backend_.id() == Backend::cuda;
    const Index shares = on_gpu ? 1
                                : std::max<Index>(1, std::min(count / (updates_low_rank ? 256 : 4),
                                                              128 / (slice_groups + 1)));
    const std::function<void(Index)> on_done = [&](Index problems) { progress_.add(problems); };
    const auto run_task = [&](Index task) {
      Worker& worker = workers_.local();
      const Index first = task / shares * task_slices;
      worker.slices.resize(std::min(task_slices, std::ssize(slices) - first));
      for (std::size_t i = 0; i < worker.slices.size(); ++i)
        design_.load(slices[first + i], worker.slices[i]);
      const Index from = count * (task % shares) / shares;
      const auto some = labellings.subspan(from, count * (task % shares + 1) / shares - from);
      updates_low_rank ? worker.permuted.run(worker.slices[0], some, on_done)
                       : worker.fits.run(worker.slices, some, on_done);
    };
    for (Index task = 0; on_gpu && task < slice_groups; ++task) run_task(task);
    if (on_gpu) return;
    tbb::parallel_for(Index{0}, slice_groups * shares, [&](Index task) {
      try {
        tbb::this_task_arena::isolate([&] { run_task(task); });
      } catch (const Progress::Stopped&) {
        return;
      }
    });
  }

  void run_permutations(std::span<const Index> slices, std::vector<double>& null) {
    const Permuter permuter(design_.labels, design_.how);
    const Index rows = design_.x.first.rows;
    const Index block = std::clamp<Index>((Index{1} << 20) / rows, 64, 2048);
    for (Index first = 0; first < design_.how.permutations; first += block) {
      std::vector<Labelling> labellings(std::min(block, design_.how.permutations - first));
      std::vector<std::int32_t> classes(labellings.size() * rows);
      tbb::parallel_for(Index{0}, std::ssize(labellings), [&](Index i) {
        const auto own = std::span(classes).subspan(i * rows, rows);
        std::ranges::transform(permuter.sources(first + i), own.begin(),
                               [&](Index row) { return design_.labels.of_rows[row]; });
        const auto scored_folds =
            std::ranges::count_if(design_.how.splits, [&](const Split& split) {
              return design_.how.metric != StackMetric::auc || are_mixed(split.test, own);
            });
        labellings[i] = {own, &null[(first + i) * size_], 0, 1 / static_cast<double>(scored_folds)};
        for (Index slice = 0; slice < design_.slices; ++slice) {
          if (scored_folds == 0 || notes_[slice].failure)
            std::fill_n(labellings[i].scores + slice * design_.tested_slices, design_.tested_slices,
                        no_score);
        }
      });
      run_tasks(slices, labellings, PermutedLda::pays(design_));
    }
  }

  void find_p_values(StackScores& result) const {
    // Equal scores may have been added up with other roundings.
    constexpr double tie = 1e-12;
    std::vector<double> highest;
    for (Index p = 0; p < design_.how.permutations; ++p) {
      const std::span<const double> own = Rows(result.null, size_)[p];
      const double most = std::accumulate(own.begin(), own.end(), no_score,
                                          [](double a, double b) { return std::fmax(a, b); });
      if (!std::isnan(most)) highest.push_back(most);
    }
    std::ranges::sort(highest);
    result.p_values.resize(size_);
    for (Index fold = 0; fold < design_.folds(); ++fold)
      add_scaled(result.p_values, Rows(result.scores, size_)[fold],
                 1 / static_cast<double>(design_.folds()));
    for (double& value : result.p_values) {
      if (std::isnan(value)) continue;
      const auto reaching = highest.end() - std::ranges::lower_bound(highest, value - tie);
      value = static_cast<double>(1 + reaching) / static_cast<double>(1 + highest.size());
    }
  }

  /// One warning of the slices that failed, and one of those whose fits warned.
  void give_notes(StackScores& result) {
    const auto tell = [&](std::optional<Diagnostic> SliceNotes::*note, std::string_view what) {
      constexpr std::size_t most_named = 20;
      std::vector<Index> slices;
      for (Index slice = 0; slice < design_.slices; ++slice) {
        if (notes_[slice].*note) slices.push_back(slice);
      }
      if (slices.empty()) return;
      const auto named = std::span(slices).first(std::min(slices.size(), most_named));
      warn(execution_.on_warning,
           say("{} slice{} {}{}. In slice {}, {}", what, slices.size() > 1 ? "s" : "",
               fmt::to_string(fmt::join(named, ", ")),
               slices.size() > most_named ? fmt::format(" and {} more", slices.size() - most_named)
                                          : "",
               slices[0], (notes_[slices[0]].*note).value()));
    };
    tell(&SliceNotes::failure, "there is no model, and so a score of NaN, for");
    for (SliceNotes& notes : notes_) {
      if (notes.failure) notes.warning.reset();
    }
    tell(&SliceNotes::warning, "the fits warned of");
    for (Index slice = 0; slice < design_.slices; ++slice) {
      if (const auto& failure = notes_[slice].failure) result.failures.push_back({slice, *failure});
    }
  }

  const StackDesign& design_;
  const ComputeBackend& backend_;
  const Execution& execution_;
  Progress progress_;
  Index size_ = design_.slices * design_.tested_slices;  ///< The scores of one fold.
  Index capacity_ = SmallFits::capacity(design_, backend_);
  std::vector<SliceNotes> notes_ = std::vector<SliceNotes>(design_.slices);
  Judge judge_{design_, notes_, execution_};
  tbb::enumerable_thread_specific<Worker> workers_{[this] {
    return Worker{{design_, backend_, judge_, capacity_}, {design_, backend_, judge_}};
  }};
};

void check_scorable(const StackDesign& design) {
  check_one_a_class(design.options.priors, "priors", {.classes = design.labels.classes});
  for (Index fold = 0; design.how.metric == StackMetric::auc && fold < design.folds(); ++fold) {
    if (!are_mixed(design.how.splits[fold].test, design.labels.of_rows))
      throw DataError(
          say("the test rows of fold {} are all of one class, so they have no AUC; stratify the "
              "folds, or score by accuracy",
              fold));
  }
}

}  // namespace

StackScores cross_validate_stack(const StackView& x, const LabelView& labels,
                                 const FitOptions& options, const StackOptions& how,
                                 const Execution& execution) {
  const JobContext context(execution);
  // A job of no size, so that `automatic` keeps to the CPU: what a card gains here is not known.
  const auto backend = select_backend(context.execution(), {});
  report_kernels(execution, *backend);
  const SerialBlas serial;
  return context.run([&] {
    const StackDesign design(x, labels, options, how);
    check_scorable(design);
    return StackRunner(design, *backend, context.execution()).run();
  });
}

std::vector<Index> stack_permutation(const LabelView& labels, const StackOptions& how,
                                     Index number) {
  return Permuter(StackLabels(labels, how), how).sources(number);
}

}  // namespace batchbayes
