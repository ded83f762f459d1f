#include "cpu/simd/discrete_terms.hpp"

#include <utility>

#include "core/algebra/packed.hpp"
#include "core/base/log_factorial.hpp"
#include "core/rows/sparse.hpp"

namespace batchbayes::detail {

DiscreteTerms::DiscreteTerms(const ScoreForm& form)
    : form_(form), width_((form.classes + 7) / 8 * 8) {
  const bool has_categories = !form.categorical_columns.empty();
  const Index rows = has_categories ? std::ssize(form.category_table) / form.classes
                                    : std::ssize(form.term_tables) * form.features;
  table_.assign((rows + 1) * width_, 0);
  if (has_categories) row_of_zeros_ = static_cast<std::int32_t>(rows);
  for (Index row = 0; row < rows; ++row) {
    for (Index k = 0; k < form.classes; ++k) {
      table_[row * width_ + k] = has_categories
                                     ? form.category_table[row * form.classes + k]
                                     : form.term_tables[row / form.features]
                                           .weights[k * form.features + row % form.features];
    }
  }
  for (const TermTable& term_table : form.term_tables)
    term_tables_.push_back(pack_products<double>(term_table.weights, form.features));
  const auto has_impossible = [](const auto& terms) {
    return std::ranges::any_of(terms, [](double term) { return term <= impossible / 2; });
  };
  has_impossible_terms_ =
      has_impossible(table_) || std::ranges::any_of(term_tables_, has_impossible);
}

void DiscreteTerms::set_terms(const MatrixView& x, RowSet rows, const double* values,
                              Scratch& scratch, double* sums, Lookahead ahead) const {
  const Index height = tiles_.tile_rows;
  const std::span all(sums, form_.classes * height);
  scratch.terms.resize(padded(form_.classes) * height);
  bool is_first = true;
  // The first terms go straight to their place.
  const auto add = [&](const auto& set) {
    set(is_first ? sums : scratch.terms.data());
    if (!std::exchange(is_first, false)) add_scaled(all, scratch.terms, 1);
  };
  bool has_only_usable = false;
  for (std::size_t p = 0; !x.is_sparse() && p < term_tables_.size(); ++p) {
    const Transform transform = form_.term_tables[p].transform;
    if (transform == Transform::missing && has_only_usable) continue;
    scratch.transformed.resize(form_.features * height);
    const double* transformed =
        kernels_.transform_usable(transform, form_.threshold, values,
                                  std::ssize(scratch.transformed), scratch.transformed.data());
    has_only_usable = transformed != nullptr;
    if (!has_only_usable) {
      transformed = scratch.transformed.data();
      kernels_.transform(transform, form_.threshold, values, std::ssize(scratch.transformed),
                         scratch.transformed.data());
    }
    add([&](double* terms) {
      tiles_.linear(term_tables_[p].data(), form_.features, form_.classes, transformed, terms,
                    ahead);
    });
  }
  if (x.is_sparse() || !form_.categorical_columns.empty())
    add([&](double* terms) { combine_picks(x, rows, scratch, terms); });
  if (has_impossible_terms_) std::ranges::transform(all, sums, settled);
}

void DiscreteTerms::combine_picks(const MatrixView& x, RowSet rows, Scratch& scratch,
                                  double* terms) const {
  scratch.by_row.assign(tiles_.tile_rows * width_ + widest_vector, 0);
  if (!x.is_sparse()) combine_categories(x, rows, scratch);
  for (Index i = 0; x.is_sparse() && i < rows.count; ++i) {
    const Index count = pick_entries(x, rows[i], scratch);
    kernels_.combine_rows(table_.data(), width_, scratch.picks.data(), scratch.amounts.data(),
                          count, &scratch.by_row[i * width_]);
  }
  tiles_.load_tile(scratch.by_row.data(), width_, form_.classes, terms, false, {});
}

void DiscreteTerms::combine_categories(const MatrixView& x, RowSet rows, Scratch& scratch) const {
  const Index columns = std::ssize(form_.categorical_columns);
  scratch.picks.resize(tiles_.tile_rows * columns);
  for (Index i = 0; i < rows.count; ++i) {
    std::int32_t* picks = &scratch.picks[i * columns];
    x.type == DataType::float32 ? pick_categories<float>(x, rows[i], picks)
                                : pick_categories<double>(x, rows[i], picks);
  }
  std::fill(scratch.picks.begin() + rows.count * columns, scratch.picks.end(), row_of_zeros_);
  kernels_.add_picked(table_.data(), width_, scratch.picks.data(), columns, scratch.by_row.data());
}

Index DiscreteTerms::pick_entries(const MatrixView& x, Index row, Scratch& scratch) const {
  scratch.picks.clear();
  scratch.amounts.clear();
  for (Index p = 0; p < std::ssize(form_.term_tables); ++p) {
    for_each_stored(x, row, [&](Index j, double value) {
      const double amount = transformed(form_.term_tables[p].transform, value, form_.threshold);
      if (amount == 0) return;
      scratch.picks.push_back(static_cast<std::int32_t>(p * form_.features + j));
      scratch.amounts.push_back(amount);
    });
  }
  return std::ssize(scratch.picks);
}

template <Real T>
void DiscreteTerms::pick_categories(const MatrixView& x, Index row, std::int32_t* picks) const {
  const T* values = static_cast<const T*>(x.data) + row * x.row_stride;
  const auto pick_all = for_type<T>(kernels_.pick_float32, kernels_.pick_float64);
  if (x.column_stride == 1 && std::ssize(form_.categorical_columns) == x.columns)
    return pick_all(values, x.columns, row_of_zeros_, picks);
  for (const Index j : form_.categorical_columns) {
    const T category = values[j * x.column_stride];
    *picks++ = category == category ? static_cast<std::int32_t>(category) : row_of_zeros_;
  }
}

double log_orderings(const MatrixView& x, Index row) {
  constexpr int tabulated = 1024;
  static const std::vector<double> table = [] {
    std::vector<double> values(tabulated);
    for (int count = 0; count < tabulated; ++count) values[count] = log_factorial(count);
    return values;
  }();
  const auto looked_up = [](double count) {
    const int whole = count < tabulated ? static_cast<int>(count) : 0;
    return whole == count ? table[whole] : log_factorial(count);
  };
  double total = 0;
  double sum = 0;
  for_each_stored(x, row, [&](Index /*column*/, double value) {
    const double count = value > 0 ? value : 0;
    total += count;
    sum += looked_up(count);
  });
  return looked_up(total) - sum;
}

}  // namespace batchbayes::detail
