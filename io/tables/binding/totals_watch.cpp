#include "io/tables/binding/totals_watch.hpp"

#include <cmath>

#include "core/base/say.hpp"

namespace batchbayes::detail {

TotalsWatch::TotalsWatch(const Schema& schema) {
  constexpr std::size_t most_features = 6;
  for (Index j = 0; j < std::ssize(schema.features) && features_.size() < most_features; ++j) {
    if (schema.families.empty() || schema.families[j] != Family::categorical)
      features_.push_back({j});
  }
}

void TotalsWatch::add(const TableBatch& batch) {
  // Beyond these, a table is no spreadsheet, and the sums would slow the reading.
  const Index most_rows = Index{1} << (batch.has_lines ? 20 : 16);
  rows_ += batch.rows;
  if (rows_ > most_rows || !batch.row_starts.empty()) return features_.clear();
  const MatrixView x = batch.x();
  for (Index row = 0; row < batch.rows; ++row) {
    for (Feature& feature : features_) {
      if (std::isfinite(feature.last)) {
        feature.sum += feature.last;
        feature.largest = std::max(feature.largest, std::abs(feature.last));
      }
      feature.last = x.at(row, feature.index);
    }
  }
  last_position_ = batch.position(batch.rows - 1);
}

void TotalsWatch::finish(const WarningHandler& on_warning) const {
  Index totals = 0;
  Index others = 0;
  for (const auto& [index, last, sum, largest] : features_) {
    // A sum that is like any other value shows nothing. The rows may have been rounded for display.
    if (std::isnan(last) || !(std::abs(sum) > 2 * largest)) continue;
    ++(std::abs(last - sum) <= 0.01 * std::abs(sum) ? totals : others);
  }
  if (totals > 0 && 2 * totals >= others)
    warn(on_warning, say("{}: this last row holds the sums of the rows above it; if it is a row of "
                         "totals, remove it",
                         last_position_));
}

}  // namespace batchbayes::detail
