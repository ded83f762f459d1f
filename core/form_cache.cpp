#include "core/form_cache.hpp"

#include <algorithm>

#include "core/sparse.hpp"

namespace batchbayes::detail {
namespace {

std::shared_ptr<const ScoreForm> shared(std::optional<ScoreForm> form) {
  return form ? std::make_shared<const ScoreForm>(std::move(*form)) : nullptr;
}

}  // namespace

FormCache::FormCache(Execution execution, ScoreForm form, Float32Maker make_float32,
                     SparseMaker make_sparse)
    : context_(std::move(execution)),
      form_(shared(std::move(form))),
      make_float32_(std::move(make_float32)),
      make_sparse_(std::move(make_sparse)) {
  if (make_float32_ && context_.execution().precision == Precision::tf32) {
    warn(context_.execution().on_warning,
         "--precision tf32 waives the accuracy bound: on a GPU, QDA then multiplies with 11 bits; "
         "--precision auto keeps the bound");
  }
}

ScoringPlan FormCache::plan(const MatrixView& x) { return prepare(x, 0, MemorySpace::host).plan; }

std::vector<Index> FormCache::score(const MatrixView& x, const ResultPointers& results,
                                    Index job_rows) {
  const Prepared& prepared = prepare(x, job_rows, results.space);
  const auto& poll = context_.execution().poll;
  const Index slice_rows = poll && x.rows > 0
                               ? rows_between_polls(job_size(x.slice(0, 1), 0, false).operations /
                                                    static_cast<double>(std::max<Index>(
                                                        1, context_.execution().expected_rows)))
                               : x.rows;
  std::vector<Index> bad_rows;
  for_each_slice(x, slice_rows, [&](const MatrixView& slice, Index first) {
    if (first > 0) poll();
    append_rows(bad_rows, score_slice(prepared, slice, from_row(results, first, form_->classes)),
                first);
  });
  return bad_rows;
}

std::vector<Index> FormCache::score_slice(const Prepared& prepared, const MatrixView& x,
                                          const ResultPointers& results) const {
  return context_.run([&] {
    if (!form_->unit_length && (!x.is_sparse() || prepared.takes_sparse))
      return prepared.scorer->score(x, results);
    const auto measurer = form_->unit_length ? prepared.backend->make_measurer() : nullptr;
    std::vector<Index> bad_rows;
    for_each_block(x, [&](const MatrixView& block, Index first, RowBuffer& buffer) {
      const ResultPointers part = from_row(results, first, form_->classes);
      const MatrixView rows = buffer.dense(block);
      append_rows(bad_rows,
                  prepared.scorer->score(measurer ? measurer->unit_rows(rows) : rows, part), first);
    });
    return bad_rows;
  });
}

JobSize FormCache::job_size(const MatrixView& x, Index job_rows, bool uses_device_memory) const {
  const auto rows =
      static_cast<double>(std::max({x.rows, job_rows, context_.execution().expected_rows}));
  const auto features = static_cast<double>(x.is_sparse() && x.rows > 0 ? stored_values(x) / x.rows
                                                                        : form_->features);
  const auto classes = static_cast<double>(form_->classes);
  const auto bytes = static_cast<double>(size_of(x.type));
  const FormKind kind = form_->kind;
  double parameters = kind == FormKind::quadratic ? 0 : classes * features;
  for (Index k = 0; kind == FormKind::quadratic && k < form_->classes; ++k)
    parameters +=
        features *
        (form_->is_spectral(k) ? static_cast<double>(form_->spectra[k].rank() + 2) : features / 2);
  return {.operations = rows * parameters * (kind == FormKind::diagonal ? 4 : 2) * bytes / 4,
          .transferred_bytes = (rows * (features + classes) + parameters) * bytes,
          .resident_bytes = parameters * (sizeof(float) + sizeof(double)),
          .uses_device_memory = uses_device_memory};
}

std::shared_ptr<const ComputeBackend> FormCache::backend_for(const MatrixView& x, Index job_rows,
                                                             MemorySpace result_space) const {
  const bool uses_device_memory =
      x.space == MemorySpace::device || result_space == MemorySpace::device;
  auto backend = select_backend(context_.execution(), job_size(x, job_rows, uses_device_memory));
  check_reachable(backend->id(), uses_device_memory);
  return backend;
}

const FormCache::Prepared& FormCache::prepare(MatrixView x, Index job_rows,
                                              MemorySpace result_space) {
  // Scaled rows are not exact in float32.
  if (form_->unit_length) x.type = DataType::float64;
  const auto backend = backend_for(x, job_rows, result_space);
  const std::scoped_lock lock(mutex_);
  Prepared& entry = prepared_[{backend->id(), x.type, x.is_sparse()}];
  // Isolated, so that this thread takes on no outside task that would want the lock.
  if (!entry.scorer) {
    context_.run([&] { tbb::this_task_arena::isolate([&] { entry = make(*backend, x); }); });
    entry.backend = backend;
  }
  return entry;
}

FormCache::Prepared FormCache::make(const ComputeBackend& backend, const MatrixView& x) const {
  const Execution& execution = context_.execution();
  if (const auto sparse = x.is_sparse() && make_sparse_ ? shared(make_sparse_()) : nullptr) {
    return {{backend.id(), DataType::float64},
            true,
            backend.make_scorer({sparse, nullptr}, execution.batch_rows)};
  }
  const bool try_float32 =
      make_float32_ && backend.id() != Backend::reference &&
      (execution.precision == Precision::f32 || execution.precision == Precision::tf32 ||
       (execution.precision == Precision::automatic && x.type == DataType::float32));
  const auto float32 = try_float32 ? shared(make_float32_(execution.precision)) : nullptr;
  return {{backend.id(), float32 ? DataType::float32 : DataType::float64},
          false,
          backend.make_scorer({form_, float32}, execution.batch_rows)};
}

}  // namespace batchbayes::detail
