// Notices a last row that adds up the others, as at the foot of a spreadsheet.
#pragma once

#include <batchbayes/table_reader.hpp>

namespace batchbayes::detail {

/// Follows the first few numeric features of one table.
class TotalsWatch {
 public:
  explicit TotalsWatch(const Schema& schema);

  void add(const TableBatch& batch);
  /// At the end of the table.
  void finish(const WarningHandler& on_warning) const;

 private:
  struct Feature {
    Index index = 0;
    double last = 0;
    double sum = 0;  ///< Of the rows before the last, like the next.
    double largest = 0;
  };

  std::vector<Feature> features_;
  Index rows_ = 0;
  std::string last_position_;
};

}  // namespace batchbayes::detail
