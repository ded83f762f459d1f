#include "core/fit/logistic/training_set.hpp"

#include <algorithm>

#include "core/base/memory.hpp"
#include "core/rows/checks.hpp"

namespace batchbayes::detail {
namespace {

/// Up to this width, a fit without a penalty looks for columns that depend on others.
constexpr Index most_whitened_features = 1024;
/// A guess, for choosing the backend.
constexpr double expected_passes = 30;

/// Diagonal moments without filling in the zeros, which join each column at the end.
Statistics sparse_statistics(const MatrixView& x, const BatchLabels& encoded,
                             std::span<const std::int32_t> codes, const WeightView& weights,
                             const Schema& schema, Counter& counter, DataType input_type) {
  Dictionary classes;
  std::vector<std::int32_t> class_of_code;
  for (const auto& name : encoded.names()) class_of_code.push_back(name ? classes.add(*name) : 0);
  require_room_for_moments(ScatterShape::diagonal, x.columns, std::vector<Index>(classes.size()));
  const LabelledBatch batch{x, codes, MemorySpace::host, class_of_code, classes.size(), weights};

  Moments moments(ScatterShape::diagonal, x.columns, classes.size());
  const Counts counts = counter.count(batch, {.features = x.columns});
  const std::vector<StoredMoment> stored = counter.stored_moments(batch);
  for (Index k = 0; k < classes.size(); ++k) {
    ClassMoments& one = moments.classes[k];
    one.rows = counts.rows[k];
    one.weight = counts.weights[k];
    for (Index j = 0; j < x.columns; ++j) {
      const StoredMoment& column = stored[k * x.columns + j];
      merge_feature(one, j, column.moment);
      if (column.entries < one.rows)
        merge_feature(one, j, {std::max(0.0, one.weight - column.moment.weight), 0, 0});
    }
  }

  return Statistics({ModelKind::gaussian_nb, schema, classes.names(), input_type,
                     std::move(moments), Slots({.model = ModelKind::gaussian_nb}, schema, {})});
}

bool on_device(const MatrixView& x, const LabelView& labels, const WeightView& weights) {
  const auto* encoded = std::get_if<EncodedLabels>(&labels.values);
  return x.space == MemorySpace::device || weights.space == MemorySpace::device ||
         (encoded != nullptr && encoded->space == MemorySpace::device);
}

JobSize logistic_job(const MatrixView& x, const LabelView& labels, const WeightView& weights,
                     Index expected_rows) {
  const Index width = std::max<Index>(1, stored_values(x) / x.rows);
  return {{Step::logistic, DataType::float64, width, std::ssize(BatchLabels(labels).names())},
          static_cast<double>(std::max(x.rows, expected_rows)),
          x.type,
          on_device(x, labels, weights),
          expected_passes};
}

}  // namespace

TrainingSet::TrainingSet(const BatchSource& source, bool batches_last, const Schema& schema,
                         const FitOptions* options, Execution& execution)
    : source_(source),
      batches_last_(batches_last),
      room_(execution.resident_bytes > 0 ? static_cast<double>(execution.resident_bytes)
                                         : host_memory_bytes() / 4) {
  check_schema(schema);
  source([&](const MatrixView& x, const LabelView& labels, const WeightView& weights) {
    check_matrix(x, std::ssize(schema.features));
    check_labels_and_weights(x.rows, labels, weights);
    if (x.rows == 0) return;
    if (execution.poll) execution.poll();
    const BatchLabels encoded(labels);
    for (const auto& name : encoded.names()) {
      if (name) classes_.add(*name);
    }
    check_class_count(classes_.size(), ModelKind::logistic);
    if (rows_ == 0) start(x, labels, weights, schema, options, execution);
    check(x, labels, weights);
    const Kept* kept = keep(x, labels, weights, schema);
    if (kept != nullptr && kept->on_device) {
      gather_from_device(*kept);
    } else if (dense_accumulator_) {
      dense_accumulator_->add(x, labels, weights);
    } else if (kept == nullptr) {
      gather_sparse(x, encoded, encoded.codes(), weights, schema);
    }
    rows_ += x.rows;
    entries_ += stored_values(x);
  });
  if (rows_ == 0) throw FitError("there is no row to fit; check the data");
  if (dense_accumulator_) statistics_ = std::move(*dense_accumulator_).statistics();
  if (is_sparse_ && resident_)
    gather_kept_sparse(options != nullptr ? drop_empty_columns(schema) : schema);
  sparse_counter_.reset();
  classes_ = Dictionary(statistics_->classes());
}

void TrainingSet::start(const MatrixView& x, const LabelView& labels, const WeightView& weights,
                        const Schema& schema, const FitOptions* options, Execution& execution) {
  is_sparse_ = x.is_sparse();
  backend_ = resolve_backend(execution, logistic_job(x, labels, weights, execution.expected_rows));
  device_room_ = backend_->room_for_rows();
  if (is_sparse_) {
    // One pass over the entries takes the host no longer than sending them to a GPU would.
    const auto host =
        backend_->id() == Backend::cuda ? select_backend({Backend::cpu}, {}) : backend_;
    sparse_counter_ = host->make_counter(execution.batch_rows);
  } else {
    const auto rows = static_cast<double>(std::max(x.rows, execution.expected_rows));
    const auto features = static_cast<double>(x.columns);
    const double bytes = rows * features * static_cast<double>(size_of(x.type));
    const LogisticShape guess{.rows = rows,
                              .features = features,
                              .classes = std::max(2.0, static_cast<double>(classes_.size())),
                              .rereads = !batches_last_ && bytes > room_};
    // A dearer covariance is left until the optimiser finds that it needs one.
    constexpr double cheap_passes = 4;
    has_diagonals_ = options == nullptr || options->l2 == 0
                         ? x.columns > most_whitened_features
                         : !guess.can_whiten() || guess.whitening() > cheap_passes * guess.pass();
    has_diagonals_ = has_diagonals_ || (options != nullptr && options->l1 > 0);
    dense_accumulator_.emplace(has_diagonals_ ? ModelKind::gaussian_nb : ModelKind::lda, schema,
                               execution);
  }
}

LogisticShape TrainingSet::shape() const {
  return {.entries = static_cast<double>(entries_) / static_cast<double>(rows_),
          .is_sparse = is_sparse_,
          .rereads = !resident_};
}

void TrainingSet::check(const MatrixView& x, const LabelView& labels, const WeightView& weights) {
  const bool device_batch = on_device(x, labels, weights);
  uses_device_memory_ = uses_device_memory_ || device_batch;
  if (x.is_sparse() != is_sparse_)
    throw UsageError("some batches are sparse and some dense; give all in one form");
  if (x.type == DataType::float32) input_type_ = x.type;
  if (is_sparse_) check_reachable(Backend::cpu, device_batch);
  // Diagonal moments would skip a missing value.
  if (has_diagonals_ && !device_batch) check_values_in_parallel(x, weights.values, {});
}

void TrainingSet::gather_from_device(const Kept& batch) {
  // Every name becomes a class, so a code that no row has borrows the name of one that some row
  // has.
  const auto& known = batch.labels->names();
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const auto& name : known) names.push_back(name.value_or(known.back().value()));
  dense_accumulator_.value().add(batch.x, EncodedLabels{batch.codes, names, MemorySpace::device},
                                 batch.weights);
}

void TrainingSet::gather_sparse(const MatrixView& x, const BatchLabels& labels,
                                std::span<const std::int32_t> codes, const WeightView& weights,
                                const Schema& schema) {
  Statistics gathered =
      sparse_statistics(x, labels, codes, weights, schema, *sparse_counter_, input_type_);
  if (statistics_) return statistics_->merge(gathered);
  statistics_ = std::move(gathered);
}

void TrainingSet::gather_kept_sparse(const Schema& schema) {
  for (const Kept& batch : kept_)
    gather_sparse(batch.x, *batch.labels, batch.codes, batch.weights, schema);
}

Schema TrainingSet::drop_empty_columns(const Schema& schema) {
  std::vector<std::int32_t> new_column(schema.features.size());
  const auto indices_of = [](const MatrixView& x) {
    return std::span(x.column_indices + x.row_starts[0], stored_values(x));
  };
  for (const Kept& batch : kept_) {
    for (const std::int32_t j : indices_of(batch.x)) new_column[j] = 1;
  }
  const Index used = std::ranges::count(new_column, 1);
  if (used == 0 || 4 * used > 3 * std::ssize(new_column)) return schema;
  Schema narrower;
  narrower.text_labels = schema.text_labels;
  for (Index j = 0; j < std::ssize(new_column); ++j) {
    if (new_column[j] == 0) continue;
    new_column[j] = static_cast<std::int32_t>(used_columns_.size());
    used_columns_.push_back(j);
    narrower.features.push_back(schema.features[j]);
  }
  for (Kept& batch : kept_) {
    if (batch.row_starts.empty()) batch.take_copies();
    for (std::int32_t& j : batch.column_indices) j = new_column[j];
    batch.x.columns = used;
  }
  return narrower;
}

const TrainingSet::Kept* TrainingSet::keep(const MatrixView& x, const LabelView& labels,
                                           const WeightView& weights, const Schema& schema) {
  if (!batches_last_) {
    kept_bytes_ += static_cast<double>(
        stored_values(x) * (is_sparse_ ? 12 : size_of(widened(x.type))) + x.rows * 20);
    resident_ = kept_bytes_ <= room_ && !uses_device_memory_;
  }
  if (!resident_) {
    if (is_sparse_) gather_kept_sparse(schema);
    kept_.clear();
    return nullptr;
  }
  Kept& batch = kept_.emplace_back();
  batch.x = x;
  batch.labels = std::make_unique<BatchLabels>(labels);
  batch.codes = batch.labels->codes();
  batch.weights = weights;
  // The rest of the card is for the passes themselves.
  if (x.space == MemorySpace::host)
    device_room_ -= static_cast<double>(x.rows * (x.columns * size_of(widened(x.type)) + 12));
  std::optional<DeviceBatch> placed;
  if (device_room_ >= 0 || x.space == MemorySpace::device)
    placed.emplace(*backend_, LabelledBatch{x, batch.codes, batch.labels->space(), {}, 0, weights});
  if (placed && placed->is_on_device()) {
    batch.x = placed->batch().x;
    batch.codes = placed->batch().codes;
    batch.weights = placed->batch().weights;
    batch.on_device = std::move(placed);
  } else if (!batches_last_) {
    batch.take_copies();
  }
  return &batch;
}

void TrainingSet::Kept::take_copies() {
  own_codes.assign(codes.begin(), codes.end());
  own_weights.assign(weights.values.begin(), weights.values.end());
  codes = own_codes;
  weights = own_weights;
  if (!x.is_sparse()) {
    x = dense.copy_of(x);
    return;
  }
  for (Index row = 0; row < x.rows; ++row) {
    row_starts.push_back(std::ssize(sparse_values));
    for_each_stored(x, row, [&](Index column, double value) {
      column_indices.push_back(static_cast<std::int32_t>(column));
      sparse_values.push_back(value);
    });
  }
  row_starts.push_back(std::ssize(sparse_values));
  x = MatrixView::sparse(sparse_values.data(), column_indices.data(), row_starts.data(), x.rows,
                         x.columns);
}

void TrainingSet::visit_batch(const Visit& visit, Index number, const MatrixView& x,
                              const BatchLabels& labels, std::span<const std::int32_t> codes,
                              MemorySpace code_space, const WeightView& weights) const {
  std::vector<std::int32_t> class_of_code;
  for (const auto& name : labels.names()) {
    const auto known = name ? classes_.find(*name) : 0;
    if (!known)
      throw DataError(
          "the data has a new class since it was first read; fit on files that stay as they are");
    class_of_code.push_back(*known);
  }
  visit({x, codes, code_space, class_of_code, classes_.size(), weights}, number);
}

void TrainingSet::for_each_batch(const Visit& visit) const {
  Index number = 0;
  for (const Kept& batch : kept_) {
    visit_batch(visit, number++, batch.x, *batch.labels, batch.codes,
                batch.on_device ? MemorySpace::device : batch.labels->space(), batch.weights);
  }
  if (resident_) return;
  Index rows = 0;
  source_([&](const MatrixView& x, const LabelView& labels, const WeightView& weights) {
    check_matrix(x, std::ssize(statistics_->data().schema.features));
    check_labels_and_weights(x.rows, labels, weights);
    const BatchLabels encoded(labels);
    if (x.rows > 0)
      visit_batch(visit, number++, x, encoded, encoded.codes(), encoded.space(), weights);
    rows += x.rows;
  });
  if (rows != rows_)
    throw DataError(
        "the data has other rows than when it was first read; fit on files that stay as they are, "
        "not on a pipe");
}

}  // namespace batchbayes::detail
