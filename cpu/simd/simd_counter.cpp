#include "core/backend/stored_moments.hpp"
#include "cpu/simd/category_counts.hpp"
#include "cpu/simd/parts.hpp"
#include "cpu/simd/score_kernels.hpp"
#include "cpu/simd/simd_backend.hpp"
#include "cpu/simd/sum_kernels.hpp"

namespace batchbayes::detail {
namespace {

class SimdCounter final : public Counter {
 public:
  Counts count(const LabelledBatch& batch, const CountLayout& layout) override {
    const auto count_rows = [&](Index first, Index end) {
      Counts counts(batch.classes, layout.slots());
      std::vector<double> gathered;
      for (Index row = first; row < end; ++row) {
        const double weight = batch.weight_of(row);
        if (weight == 0) continue;
        const Index k = batch.class_of(row);
        ++counts.rows[k];
        counts.weights[k] += weight;
        add_row(batch.x, row, weight, layout, gathered, counts.table.data() + k * layout.slots());
      }
      return counts;
    };
    return sum_over_parts(batch.x, batch.classes * layout.slots(), count_rows,
                          [](Counts& into, const Counts& other) { into.add(other); });
  }

  std::optional<Counts> count_known(const LabelledBatch& batch, const CountLayout& layout,
                                    const CategoryTables& tables) override {
    // A few large integers make for long tables with few categories.
    const bool has_small_tables =
        16 * batch.classes * (std::ssize(tables.numbers) + layout.categories) <=
        stored_values(batch.x);
    if (!layout.transforms.empty() || batch.x.column_stride != 1 || !has_small_tables)
      return std::nullopt;
    return count_known_categories(batch, layout.categories, tables);
  }

  std::vector<StoredMoment> stored_moments(const LabelledBatch& batch) override {
    return sum_over_parts(
        batch.x, batch.classes * batch.x.columns,
        [&](Index first, Index end) { return stored_moments_of(batch, first, end); },
        [](std::vector<StoredMoment>& into, const std::vector<StoredMoment>& other) {
          for (std::size_t at = 0; at < into.size(); ++at) into[at].merge(other[at]);
        });
  }

 private:
  void add_row(const MatrixView& x, Index row, double weight, const CountLayout& layout,
               std::vector<double>& gathered, double* slots) const {
    // Far enough for memory to answer in time.
    const Index later_row = std::min(row + (x.columns < 256 ? 16 : 2), x.rows - 1);
    const void* later = static_cast<const std::byte*>(x.data) +
                        (x.is_sparse() ? 0 : later_row * x.row_stride * size_of(x.type));
    if (x.is_sparse()) {
      for (const Transform transform : layout.transforms) {
        for_each_stored(x, row, [&](Index j, double value) {
          slots[j] += weight * transformed(transform, value, layout.threshold);
        });
        slots += layout.features;
      }
    } else if (x.column_stride != 1 || needs_widening(x.type)) {
      gathered.resize(x.columns);
      read_row(x, row, gathered.data());
      add_dense(gathered.data(), later, weight, layout, slots);
    } else if (x.type == DataType::float32) {
      add_dense(static_cast<const float*>(x.data) + row * x.row_stride, later, weight, layout,
                slots);
    } else {
      add_dense(static_cast<const double*>(x.data) + row * x.row_stride, later, weight, layout,
                slots);
    }
  }

  template <Real T>
  void add_dense(const T* values, const void* later, double weight, const CountLayout& layout,
                 double* slots) const {
    bool has_only_usable = false;
    for (const Transform transform : layout.transforms) {
      const bool is_quick = transform == Transform::count || transform == Transform::above;
      if (is_quick)
        has_only_usable = for_type<T>(kernels_.add_usable_float32, kernels_.add_usable_float64)(
            transform, layout.threshold, values, layout.features, weight, slots, later);
      if (!has_only_usable || (!is_quick && transform != Transform::missing))
        for_type<T>(kernels_.add_fed_float32, kernels_.add_fed_float64)(
            transform, layout.threshold, values, layout.features, weight, slots);
      slots += layout.features;
    }
    for (const Index j : layout.categorical_columns) {
      if (values[j] == values[j]) slots[static_cast<Index>(values[j])] += weight;
    }
  }

  SumKernels kernels_ = sum_kernels();
};

}  // namespace

std::unique_ptr<Counter> make_simd_counter() { return std::make_unique<SimdCounter>(); }

}  // namespace batchbayes::detail
