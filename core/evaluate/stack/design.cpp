#include "core/evaluate/stack/design.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>

#include <batchbayes/model_traits.hpp>

#include "core/algebra/moments.hpp"
#include "core/base/finite.hpp"
#include "core/base/memory.hpp"
#include "core/base/say.hpp"
#include "core/rows/checks.hpp"
#include "core/rows/labels.hpp"
#include "core/rows/values.hpp"

namespace batchbayes::detail {
namespace {

bool are_indices(std::span<const Index> indices, Index count) {
  return !indices.empty() && std::ranges::min(indices) >= 0 && std::ranges::max(indices) < count;
}

void copy_rows(Rows from, std::span<const Index> rows, double* to) {
  for (const Index row : rows) to = std::ranges::copy(from[row], to).out;
}

}  // namespace

StackLabels::StackLabels(const LabelView& labels, const StackOptions& how) {
  const BatchLabels encoded(labels);
  std::vector<std::string> seen;
  for (const auto& name : encoded.names()) {
    if (name) seen.push_back(*name);
  }
  for (const Index k : class_order(seen)) classes.push_back(seen[k]);
  of_rows = class_indices(Vocabulary(classes), labels);
  const Index rows = std::ssize(of_rows);
  if (classes.size() < 2)
    throw DataError("the labels have fewer than two classes; give labels that differ");
  if (how.splits.empty()) throw UsageError("there is no fold; give at least one split of the rows");
  for (Index fold = 0; fold < std::ssize(how.splits); ++fold) {
    if (!are_indices(how.splits[fold].training, rows) || !are_indices(how.splits[fold].test, rows))
      throw UsageError(say(
          "fold {} lacks training or test rows, or names one beyond the {} rows; split these rows",
          fold, rows));
  }
  if (!how.groups.empty() && std::ssize(how.groups) != rows)
    throw UsageError(
        say("there are {} groups for {} rows; give one a row", how.groups.size(), rows));
}

StackDesign::StackDesign(const StackView& view, const LabelView& row_labels, const FitOptions& fit,
                         const StackOptions& settings)
    : x(view), options(fit), how(settings), labels(row_labels, settings) {
  check_matrix(x.first, x.first.columns);
  check_labels_and_weights(x.first.rows, row_labels, {});
  check();
  group_folds();
  if (how.generalise) gather_test_rows();
}

void StackDesign::check() const {
  options.validate();
  if (!traits_of(options.model).has_only_gaussians())
    throw UsageError(
        say("a stack is of qda, lda or gaussian-nb, and not of {}; choose one of those",
            to_string(options.model)));
  if (!options.categorical.empty() || !options.log1p.empty())
    throw UsageError("the columns of a stack have no names; transform them beforehand");
  if (x.first.is_sparse() || x.first.space != MemorySpace::host || !x.first.categories.empty() ||
      x.slices < 1 || x.first.columns < 1)
    throw UsageError("a stack is one or more dense tables of numbers in host memory; give those");
  if (how.permutations < 0)
    throw UsageError("the number of permutations is negative; give 0 or more");
  if (!how.neighbourhoods.empty() && (x.slices > 1 || how.generalise))
    throw UsageError(
        "neighbourhoods are features of one table, and their models do not generalise; give rows x "
        "features");
  for (Index number = 0; number < std::ssize(how.neighbourhoods); ++number) {
    if (!how.neighbourhoods[number].empty() &&
        !are_indices(how.neighbourhoods[number], x.first.columns))
      throw UsageError(
          say("neighbourhood {} has a feature beyond the {} that there are; count them from 0",
              number, x.first.columns));
  }
  const double results =
      static_cast<double>(slices * tested_slices) * static_cast<double>(folds() + how.permutations);
  if (sizeof(double) * results > host_memory_bytes())
    throw MemoryError(say("the scores need {}; take fewer slices or permutations",
                          format_bytes(sizeof(double) * results)));
}

void StackDesign::group_folds() {
  // With more, adding up the other cells' matrices costs what forming one does.
  constexpr Index most_cells = 16;
  std::vector<Index> times_tested(x.first.rows);
  for (const Split& split : how.splits) {
    for (const Index row : split.test) ++times_tested[row];
  }
  const auto trains_on_the_rest = [&](const Split& split) {
    std::vector<Index> left = times_tested;
    for (const auto* rows : {&split.training, &split.test}) {
      for (const Index row : *rows) --left[row];
    }
    return std::ranges::count(left, 0) == x.first.rows;
  };
  const bool merges =
      folds() > 2 && folds() <= most_cells && std::ranges::all_of(how.splits, trains_on_the_rest);
  for (Index fold = 0; fold < folds(); ++fold) {
    if (!merges || fold == 0) fold_groups.push_back({fold, {}});
    fold_groups.back().cells.emplace_back(merges ? how.splits[fold].test
                                                 : how.splits[fold].training);
  }
}

void StackDesign::gather_test_rows() {
  const Index features = x.first.columns;
  for (const Split& split : how.splits)
    all_test_rows_.emplace_back(slices * std::ssize(split.test) * features);
  std::atomic<bool> has_gaps = false;
  tbb::parallel_for(tbb::blocked_range<Index>(0, slices), [&](const auto& some) {
    Slice slice;
    for (Index number = some.begin(); number < some.end(); ++number) {
      load(number, slice);
      if (!slice.is_finite) has_gaps = true;
      for (Index fold = 0; fold < folds(); ++fold) {
        const std::vector<Index>& test = how.splits[fold].test;
        copy_rows(slice.rows(), test, &all_test_rows_[fold][number * std::ssize(test) * features]);
      }
    }
  });
  any_tested_has_gaps_ = has_gaps;
}

Index StackDesign::most_features() const {
  if (how.neighbourhoods.empty()) return x.first.columns;
  return std::ssize(*std::ranges::max_element(how.neighbourhoods, {}, &std::vector<Index>::size));
}

void StackDesign::load(Index number, Slice& slice) const {
  const MatrixView& first = x.first;
  const std::vector<Index>* chosen =
      how.neighbourhoods.empty() ? nullptr : &how.neighbourhoods[number];
  slice.number = number;
  slice.features = chosen != nullptr ? std::ssize(*chosen) : first.columns;
  slice.values.resize(first.rows * slice.features);
  for (Index row = 0; row < first.rows; ++row) {
    const auto out = std::span(slice.values).subspan(row * slice.features, slice.features);
    if (chosen == nullptr) {
      read_values(first, row * first.row_stride + number * x.slice_stride, first.column_stride,
                  out);
    } else {
      std::ranges::transform(*chosen, out.begin(), [&](Index j) { return first.at(row, j); });
    }
  }
  slice.is_finite = all_finite(slice.values);
}

Rows StackDesign::test_rows(const Slice& slice, Index fold, Array<double>& buffer) const {
  if (how.generalise) return {all_test_rows_[fold], slice.features};
  buffer.resize(std::ssize(how.splits[fold].test) * slice.features);
  copy_rows(slice.rows(), how.splits[fold].test, buffer.data());
  return {buffer, slice.features};
}

}  // namespace batchbayes::detail
