// The columns of a naive Bayes table of counts. A slot is one column: a category, a Bernoulli
// outcome or a word.
#pragma once

#include <vector>

#include <batchbayes/options.hpp>

#include "core/backend/transforms.hpp"
#include "core/statistics/categories.hpp"

namespace batchbayes::detail {

/// What each count of a naive Bayes model is a count of. Categories get slots as they appear.
class Slots {
 public:
  Slots() = default;
  /// Columns of the first batch that hold text are categorical, unless the schema says otherwise.
  Slots(const FitOptions& options, const Schema& schema, const MatrixView& first_batch);

  [[nodiscard]] const CountLayout& layout() const { return layout_; }
  /// `automatic` where the counts have yet to show whether a column is all 0 and 1.
  [[nodiscard]] const std::vector<Family>& families() const { return families_; }
  [[nodiscard]] const CategoryIndex& categories() const { return categories_; }
  [[nodiscard]] bool needs_moments() const;
  [[nodiscard]] Index slot_of(Transform transform, Index feature) const;

  /// One feature's categories in order, with their slots.
  [[nodiscard]] std::vector<std::pair<std::string, Index>> sorted_categories(Index feature) const;

  /// While there are no categories, takes those of the first few of some dense rows.
  void learn_from_first_rows(const MatrixView& x, const WeightView& weights,
                             CategoryEncoder& encoder);
  /// Numbers the categories of `x`, new ones too.
  MatrixView encode(const MatrixView& x, const WeightView& weights, RowBuffer& buffer,
                    CategoryEncoder& encoder);

  /// Takes in the categories of `other`, and returns where each of its slots is here.
  std::vector<Index> absorb(const Slots& other);
  /// Keeps these features, in this order; -1 is a new one, of the family `of_zeros`, that was 0 in
  /// every row. Returns where each slot was before, or else which rows it counts.
  std::vector<Index> select(std::span<const Index> columns, Family of_zeros);
  static constexpr Index no_rows = -1;
  static constexpr Index all_rows = -2;
  /// Returns its slot.
  Index add_category(Index feature, const std::string& name, bool as_spelled = false);

  /// Forgets all but the first `count`.
  void truncate_categories(Index count);

 private:
  /// Encodes with the categories so far, and then adds those that were unknown.
  EncodedRows encode_and_learn(const MatrixView& x, const WeightView& weights,
                               CategoryEncoder& encoder);

  CountLayout layout_;
  std::vector<Family> families_;
  CategoryIndex categories_;
};

}  // namespace batchbayes::detail
