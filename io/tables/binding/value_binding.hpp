// Readers deliver values as their tables spell them. This decides which spellings are missing
// values, which are one and the same, and which make a row bad.
#pragma once

#include <atomic>

#include "io/tables/table_source.hpp"

namespace batchbayes::detail {

class ValueBinding {
 public:
  /// The schema and the options have to outlive it.
  ValueBinding(const Schema& schema, const ReadOptions& options, bool is_for_fit);

  /// And the weights.
  void bind_features(TableBatch& batch, const TableSource& source, const ColumnPositions& columns);
  /// A class keeps the spelling that it first had, in any file. `column` is for messages.
  void bind_labels(TableBatch& batch, std::string_view column);

 private:
  [[nodiscard]] bool is_marker(std::string_view text) const {
    return markers_.find(text).has_value();
  }
  /// Whether a number is a marker, when that is rounded to the column's type.
  [[nodiscard]] bool is_marker(double value, Index float_bytes) const;
  /// None for a missing value.
  std::optional<std::string_view> category_spelled(std::string_view text, Index feature,
                                                   Spelling spelling);
  void bind_categories(TableBatch& batch, Spelling spelling);
  /// With `has_codes`, the values of categorical features are indices of their names.
  template <Real T>
  void bind_numbers(Array<T>& values, bool has_codes, const TableSource& source,
                    const ColumnPositions& columns) const;

  const Schema& schema_;
  const ReadOptions& options_;
  Vocabulary classes_;
  Vocabulary markers_;  ///< Of missing values, like the next.
  std::vector<double> marker_numbers_;
  std::atomic<bool> warns_of_words_;
  bool warns_of_zeros_ = true;
};

}  // namespace batchbayes::detail
