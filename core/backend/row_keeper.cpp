// The compact accumulator of the host's backends. It keeps the rows of small classes itself. The
// backend's plain accumulator knows only the classes that have outgrown their kept rows, under
// numbers of their own. A class hands its rows over when it joins them.
#include <tbb/parallel_for.h>

#include "core/backend/backend.hpp"
#include "core/rows/bad_rows.hpp"
#include "core/rows/values.hpp"

namespace batchbayes::detail {
namespace {

/// Summing differences from the first row makes the mean of a constant exact.
void set_mean(ClassMoments& one) {
  const std::size_t features = one.mean.size();
  if (one.kept_weights.empty()) return;
  one.weight = sum_of(one.kept_weights);
  std::fill(one.mean.begin(), one.mean.end(), 0);
  for (std::size_t i = 1; i < one.kept_weights.size(); ++i) {
    const double share = one.kept_weights[i] / one.weight;
    for (std::size_t j = 0; j < features; ++j)
      one.mean[j] += share * (one.kept_rows[i * features + j] - one.kept_rows[j]);
  }
  add_scaled(one.mean, one.kept_rows, 1);
}

class RowKeeper final : public MomentAccumulator {
 public:
  RowKeeper(std::shared_ptr<const ComputeBackend> backend, ScatterShape shape, Index features,
            Index tile_rows)
      : backend_(std::move(backend)),
        tile_rows_(tile_rows),
        kept_(Moments::compact(shape, features)) {}

  void add(const LabelledBatch& batch) override {
    kept_.grow(batch.classes);
    number_of_.resize(kept_.classes.size(), keeping);
    if (numbered_ == kept_.class_count()) return pass_on(batch);

    const std::vector<std::vector<Index>> members = first_members(batch);
    const std::vector<bool> stays = plan(members);
    bool keeps_any = false;
    bool passes_any = false;
    for (std::size_t k = 0; k < members.size(); ++k)
      (stays[k] ? keeps_any : passes_any) |= !members[k].empty();
    if (keeps_any || kept_.has_kept_rows())
      check_values_in_parallel(batch.x, batch.weights.values, {});
    for (Index k = 0; k < kept_.class_count(); ++k) {
      if (!stays[k] && number_of_[k] == keeping) hand_over(k);
    }
    if (passes_any) keeps_any ? pass_on_some(batch) : pass_on(batch);
    if (!keeps_any) return;
    tbb::parallel_for(Index{0}, kept_.class_count(), [&](Index k) {
      if (stays[k]) keep(batch, members[k], kept_.classes[k]);
    });
  }

  Moments snapshot() override { return joined(kept_, inner_ ? inner_->snapshot() : Moments()); }
  Moments release() override {
    return joined(std::move(kept_), inner_ ? inner_->release() : Moments());
  }

 private:
  static constexpr std::int32_t keeping = -1;

  /// Each class's rows, up to the row that shows that none will be kept.
  [[nodiscard]] std::vector<std::vector<Index>> first_members(const LabelledBatch& batch) const {
    std::vector<std::vector<Index>> members(kept_.classes.size());
    Index small_classes = kept_.class_count();
    Index taken = 0;
    for (Index row = 0; row < batch.x.rows && small_classes > 0; ++row) {
      if (!(batch.weight_of(row) > 0)) continue;
      std::vector<Index>& own = members[batch.class_of(row)];
      own.push_back(row);
      if (std::ssize(own) == kept_.features) --small_classes;
      if (++taken == kept_.features && kept_.shape == ScatterShape::pooled) break;
    }
    return members;
  }

  /// Which classes still keep their rows after the batch.
  [[nodiscard]] std::vector<bool> plan(const std::vector<std::vector<Index>>& members) const {
    std::vector<Index> rows;
    rows.reserve(members.size());
    for (Index k = 0; k < kept_.class_count(); ++k)
      rows.push_back(number_of_[k] == keeping ? kept_.classes[k].rows + std::ssize(members[k])
                                              : kept_.features);
    require_room_for_moments(kept_.shape, kept_.features, rows);
    const Index all_rows = std::reduce(rows.begin(), rows.end());
    std::vector<bool> stays(rows.size());
    for (std::size_t k = 0; k < rows.size(); ++k)
      stays[k] =
          keeps_rows(kept_.shape == ScatterShape::pooled ? all_rows : rows[k], kept_.features);
    return stays;
  }

  void hand_over(Index k) {
    if (!inner_) inner_ = backend_->make_accumulator(kept_.shape, kept_.features, tile_rows_);
    ClassMoments& one = kept_.classes[k];
    if (one.rows > 0) {
      const std::vector<std::int32_t> codes(one.rows);
      inner_->add({{one.kept_rows, kept_.features},
                   codes,
                   MemorySpace::host,
                   {&numbered_, 1},
                   numbered_ + 1,
                   one.kept_weights});
    }
    one = {.mean = std::move(one.mean)};
    number_of_[k] = numbered_++;
  }

  void pass_on(LabelledBatch batch) const {
    std::vector<std::int32_t> number_of_code;
    for (const std::int32_t k : batch.class_of_code)
      number_of_code.push_back(std::max(number_of_[k], 0));
    batch.class_of_code = number_of_code;
    batch.classes = numbered_;
    inner_->add(batch);
  }

  void pass_on_some(LabelledBatch batch) const {
    std::vector<double> weights(batch.x.rows);
    for (Index row = 0; row < batch.x.rows; ++row)
      weights[row] = number_of_[batch.class_of(row)] == keeping ? 0 : batch.weight_of(row);
    batch.weights = weights;
    pass_on(batch);
  }

  static void keep(const LabelledBatch& batch, const std::vector<Index>& rows, ClassMoments& one) {
    const MatrixView& x = batch.x;
    const std::size_t size = one.kept_rows.size() + rows.size() * x.columns;
    // Doubling would waste as much memory as the rows take.
    if (size > one.kept_rows.capacity())
      one.kept_rows.reserve(std::max(size, one.kept_rows.size() * 9 / 8));
    for (const Index row : rows) {
      one.kept_rows.resize(one.kept_rows.size() + x.columns);
      read_row(x, row, &one.kept_rows[one.kept_rows.size() - x.columns]);
      one.kept_weights.push_back(batch.weight_of(row));
    }
    one.rows += std::ssize(rows);
  }

  [[nodiscard]] Moments joined(Moments moments, Moments summed) const {
    moments.pooled_scatter = std::move(summed.pooled_scatter);
    tbb::parallel_for(Index{0}, moments.class_count(), [&](Index k) {
      const bool is_summed = number_of_[k] != keeping && number_of_[k] < summed.class_count();
      if (is_summed) moments.classes[k] = std::move(summed.classes[number_of_[k]]);
      set_mean(moments.classes[k]);
    });
    return moments;
  }

  std::shared_ptr<const ComputeBackend> backend_;
  Index tile_rows_;
  Moments kept_;
  std::unique_ptr<MomentAccumulator> inner_;
  std::vector<std::int32_t> number_of_;  ///< Each class's number in `inner_`.
  std::int32_t numbered_ = 0;
};

}  // namespace

std::unique_ptr<MomentAccumulator> ComputeBackend::make_compact_accumulator(
    ScatterShape shape, Index features, Index tile_rows, bool /*for_two_passes*/) const {
  if (shape == ScatterShape::diagonal || !keeps_rows(0, features))
    return make_accumulator(shape, features, tile_rows);
  return std::make_unique<RowKeeper>(shared_from_this(), shape, features, tile_rows);
}

}  // namespace batchbayes::detail
