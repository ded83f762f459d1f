#include "core/score/prepared_form.hpp"

#include <algorithm>

#include "core/base/say.hpp"
#include "core/model/pruning_plan.hpp"
#include "core/rows/checks.hpp"
#include "core/rows/sparse.hpp"
#include "core/rows/values.hpp"

namespace batchbayes::detail {
namespace {

std::shared_ptr<const ScoreForm> shared(std::optional<ScoreForm> form) {
  return form ? std::make_shared<const ScoreForm>(std::move(*form)) : nullptr;
}

Workload workload_of(const ScoreForm& form, const MatrixView& x, DataType arithmetic) {
  const Index features =
      x.is_sparse() && x.rows > 0 ? stored_values(x) / x.rows + 1 : form.features;
  if (form.kind != FormKind::quadratic) {
    const Step step =
        form.kind == FormKind::linear && !x.is_sparse() ? Step::linear : Step::diagonal;
    return {step, arithmetic, features, form.classes};
  }
  Index spectral = 0;
  Index axes = 0;
  for (Index k = 0; k < form.classes; ++k) {
    spectral += form.is_spectral(k) ? 1 : 0;
    axes += form.is_spectral(k) ? form.spectra[k].rank() : 0;
  }
  if (2 * spectral <= form.classes)
    return {Step::triangles, arithmetic, form.features, form.classes};
  return {Step::spectra, arithmetic, form.features, form.classes, axes / spectral};
}

}  // namespace

PreparedForm::PreparedForm(Execution execution, ScoreForm form, Float32Maker make_float32,
                           SparseMaker make_sparse)
    : context_(std::move(execution)),
      form_(shared(std::move(form))),
      make_float32_(std::move(make_float32)),
      make_sparse_(std::move(make_sparse)) {
  if (make_float32_ && context_.execution().precision == Precision::tf32) {
    warn(context_.execution().on_warning,
         say("[[precision=tf32]] waives the accuracy bound: on a GPU, QDA then multiplies with 11 "
             "bits; [[precision=auto]] keeps the bound"));
  }
}

std::vector<Index> PreparedForm::score(const MatrixView& x, ResultPointers results,
                                       const Placement& placement) {
  results.job_rows = placement.rows;
  const std::shared_ptr<const Prepared> prepared = prepare(x, placement);
  const auto& poll = context_.execution().poll;
  const bool on_gpu = prepared->plan.backend == Backend::cuda;
  const int threads =
      context_.execution().threads > 0 ? context_.execution().threads : default_threads();
  // More cores need more rows to share out. The slices change no result.
  const Index slice_rows = poll && x.rows > 0
                               ? rows_between_polls(workload(x).operations_a_row(), on_gpu) *
                                     (on_gpu ? 1 : (threads + 1) / 2)
                               : x.rows;
  std::vector<Index> bad_rows;
  for_each_slice(x, slice_rows, [&](const MatrixView& slice, Index first) {
    if (first > 0) poll();
    append_rows(bad_rows, score_slice(*prepared, slice, from_row(results, first, form_->classes)),
                first);
  });
  return bad_rows;
}

std::vector<Index> PreparedForm::score_slice(const Prepared& prepared, const MatrixView& x,
                                             const ResultPointers& results) const {
  return context_.run([&] {
    if (!form_->unit_length && (!x.is_sparse() || prepared.takes_sparse))
      return prepared.scorer->score(x, results);
    const auto measurer = form_->unit_length ? prepared.backend->make_measurer() : nullptr;
    std::vector<Index> bad_rows;
    const auto score_block = [&](const MatrixView& block, Index first, RowBuffer& buffer) {
      const ResultPointers part = from_row(results, first, form_->classes);
      const MatrixView rows = buffer.dense(block);
      append_rows(bad_rows,
                  prepared.scorer->score(measurer ? measurer->unit_rows(rows) : rows, part), first);
    };
    // Pruning reads each class's parameters once a block, for the few rows that need them.
    for_each_block(x, score_block, Index{1} << (form_->kind == FormKind::quadratic ? 22 : 20));
    return bad_rows;
  });
}

Workload PreparedForm::workload(const MatrixView& x) const {
  return workload_of(*form_, x, asks_for_float32(x) ? DataType::float32 : DataType::float64);
}

bool PreparedForm::asks_for_float32(const MatrixView& x) const {
  const Precision precision = context_.execution().precision;
  return make_float32_ && (precision == Precision::automatic ? widened(x.type) == DataType::float32
                                                             : precision != Precision::f64);
}

PruningOutlook PreparedForm::pruning_outlook(DataType arithmetic) {
  const std::scoped_lock lock(mutex_);
  if (!outlooks_.contains(arithmetic))
    outlooks_[arithmetic] = PruningPlan(*form_, arithmetic, true).outlook();
  return outlooks_[arithmetic];
}

PreparedForm::Placement PreparedForm::place(const MatrixView& x, MemorySpace result_space) {
  const bool uses_device_memory =
      x.space == MemorySpace::device || result_space == MemorySpace::device;
  Execution execution = context_.execution();
  if (!uses_device_memory) execution.backend = job_backend_;
  const Index rows = std::max(x.rows, execution.expected_rows);
  JobSize job{workload(x), static_cast<double>(rows), x.type, uses_device_memory};
  if (NeededClasses::of(*form_, {}))
    job.pruning = [this, type = job.work.arithmetic] { return pruning_outlook(type); };
  auto backend = resolve_backend(execution, job);
  check_reachable(backend->id(), uses_device_memory);
  if (execution.expected_rows > 0 && x.rows > 0) job_backend_ = backend->id();
  return {std::move(backend), rows, nearest_in(x.type, form_->threshold)};
}

std::shared_ptr<const PreparedForm::Prepared> PreparedForm::prepare(const MatrixView& x,
                                                                    const Placement& placement) {
  const std::shared_ptr<const ComputeBackend>& backend = placement.backend;
  const Index rows = placement.rows;
  const std::scoped_lock lock(mutex_);
  auto& entry = prepared_[{backend->id(), asks_for_float32(x), x.is_sparse(), placement.threshold}];
  // The kernels that were chosen for a large batch serve smaller ones too.
  if (entry && (entry->backend->kernels() == backend->kernels() || rows <= entry->rows))
    return entry;
  // Isolated, so that this thread takes on no outside task that would want the lock.
  Prepared made = context_.run([&] {
    return tbb::this_task_arena::isolate([&] { return make(*backend, x, placement.threshold); });
  });
  made.backend = backend;
  made.rows = rows;
  report_kernels(context_.execution(), *backend);
  return entry = std::make_shared<const Prepared>(std::move(made));
}

PreparedForm::Prepared PreparedForm::make(const ComputeBackend& backend, const MatrixView& x,
                                          double threshold) const {
  const Execution& execution = context_.execution();
  const auto for_rows = [threshold](std::optional<ScoreForm> form) {
    if (form) form->threshold = threshold;
    return shared(std::move(form));
  };
  if (const auto sparse = x.is_sparse() && make_sparse_ ? for_rows(make_sparse_()) : nullptr) {
    return {{backend.id(), DataType::float64},
            true,
            backend.make_scorer({sparse, nullptr}, execution.batch_rows)};
  }
  const bool try_float32 = asks_for_float32(x) && backend.id() != Backend::reference;
  const auto float32 = try_float32 ? for_rows(make_float32_(execution.precision)) : nullptr;
  return {{backend.id(), float32 ? DataType::float32 : DataType::float64},
          false,
          backend.make_scorer({threshold == form_->threshold ? form_ : for_rows(*form_), float32,
                               execution.expected_rows > 0},
                              execution.batch_rows)};
}

}  // namespace batchbayes::detail
