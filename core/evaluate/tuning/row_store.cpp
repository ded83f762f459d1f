#include "core/evaluate/tuning/row_store.hpp"

#include <fmt/core.h>

#include "core/backend/host_copy.hpp"
#include "core/base/memory.hpp"
#include "core/rows/checks.hpp"
#include "core/rows/labels.hpp"
#include "core/rows/sparse.hpp"

namespace batchbayes::detail {
namespace {

void require_room(Index rows, Index features, DataType type) {
  // They are held in their own order and in that of the folds, with room to grow.
  const double bytes =
      3 * static_cast<double>(rows) * static_cast<double>(features * size_of(type));
  if (bytes <= host_memory_bytes()) return;
  throw MemoryError(
      fmt::format("tuning holds its rows in memory: {} rows need {}, and this machine has {}; tune "
                  "on a sample, then fit all",
                  rows, format_bytes(bytes), format_bytes(host_memory_bytes())));
}

}  // namespace

RowStore::RowStore(const BatchSource& source, Index features, ValueRules rules,
                   const Execution& execution)
    : features_(features) {
  Dictionary names;
  source([&](const MatrixView& given, const LabelView& labels, const WeightView& weights) {
    check_matrix(given, features);
    check_labels_and_weights(given.rows, labels, weights);
    if (given.rows == 0) return;
    require_room(rows() + given.rows, features, given.type);
    const BatchLabels codes(labels);
    std::vector<std::int32_t> class_of_code;
    for (const auto& name : codes.names()) class_of_code.push_back(name ? names.add(*name) : 0);
    const LabelledBatch original{given,         codes.codes(), codes.space(),
                                 class_of_code, names.size(),  weights};
    const auto backend =
        select_backend(execution, {.uses_device_memory = original.uses_device_memory()});
    check_reachable(backend->id(), original.uses_device_memory());
    HostCopy copy(*backend);
    const LabelledBatch batch = copy.labels(original);
    const MatrixView x = copy.rows(given);
    check_values(x, batch.weights.values, rules);
    for (Index row = 0; row < x.rows; ++row) {
      if (batch.weight_of(row) == 0) continue;
      append(x, row);
      classes_of_rows_.push_back(batch.class_of(row));
      weights_.push_back(batch.weight_of(row));
    }
  });
  if (std::all_of(weights_.begin(), weights_.end(), [](double weight) { return weight == 1; }))
    weights_ = {};
  classes_ = names.names();
  sort_classes();
}

void RowStore::append(const MatrixView& x, Index row) {
  if (is_float32_ && widened(x.type) == DataType::float64) {
    float64_.assign(float32_.begin(), float32_.end());
    float32_ = std::vector<float>();
    is_float32_ = false;
  }
  const auto append_to = [&]<Real T>(std::vector<T>& values) {
    values.resize(values.size() + features_);
    T* to = &values[values.size() - features_];
    for_each_stored(x, row, [to](Index j, double value) { to[j] = static_cast<T>(value); });
  };
  is_float32_ ? append_to(float32_) : append_to(float64_);
}

void RowStore::sort_classes() {
  std::vector<std::int32_t> place_of(classes_.size());
  std::vector<std::string> sorted;
  for (const Index k : class_order(classes_)) {
    place_of[k] = static_cast<std::int32_t>(sorted.size());
    class_numbers_.push_back(place_of[k]);
    sorted.push_back(classes_[k]);
  }
  classes_ = std::move(sorted);
  for (std::int32_t& k : classes_of_rows_) k = place_of[k];
}

RowStore RowStore::reordered(std::span<const Index> order, const ComputeBackend* scaling) const {
  RowStore other;
  other.features_ = features_;
  other.classes_ = classes_;
  other.class_numbers_ = class_numbers_;
  other.float32_.reserve(float32_.size());
  other.float64_.reserve(float64_.size());
  const MatrixView x = all().x;
  for (const Index row : order) {
    other.append(x, row);
    other.classes_of_rows_.push_back(classes_of_rows_[row]);
    if (!weights_.empty()) other.weights_.push_back(weights_[row]);
  }
  if (scaling == nullptr) return other;
  std::vector<double> scaled;
  const auto measurer = scaling->make_measurer();
  HostCopy copy(*scaling);
  for_each_block(
      other.all().x, [&](const MatrixView& block, Index /*first*/, RowBuffer& /*buffer*/) {
        const auto* values = static_cast<const double*>(copy.rows(measurer->unit_rows(block)).data);
        scaled.insert(scaled.end(), values, values + block.rows * features_);
      });
  other.float64_ = std::move(scaled);
  other.float32_ = std::vector<float>();
  other.is_float32_ = false;
  return other;
}

LabelledBatch RowStore::batch(Index first, Index end) const {
  const MatrixView x =
      is_float32_ ? MatrixView(float32_, features_) : MatrixView(float64_, features_);
  const LabelledBatch whole{
      x, classes_of_rows_, MemorySpace::host, class_numbers_, std::ssize(classes_), weights_};
  return whole.part(x.slice(first, end - first), first);
}

void RowStore::send(const BatchSink& sink, Index first, Index end) const {
  const LabelledBatch rows = batch(first, end);
  sink(rows.x, EncodedLabels{rows.codes, classes_}, rows.weights);
}

}  // namespace batchbayes::detail
