#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <batchbayes/table_batch.hpp>

#include "core/labels.hpp"

namespace batchbayes::detail {

/// Gathers a batch's bad rows, and what is wrong with the first. Threads may share it.
class RowProblems {
 public:
  /// `column` is empty for a problem of the whole row.
  void note(Index row, std::string_view column, std::string_view problem);
  /// Once the batch can name its rows' positions.
  void add_to(TableBatch& batch);

 private:
  std::mutex mutex_;
  std::vector<Index> rows_;
  Index first_row_ = -1;
  std::string first_column_;
  std::string first_problem_;
};

std::string located(const TableBatch& batch, Index row, std::string_view column,
                    std::string_view problem);

/// Why this cannot be a class name, if it cannot.
std::optional<std::string> label_problem(std::string_view label);

/// The label's code. If it has none, this notes the problem and gives -1.
std::int32_t encode_label(std::string_view label, Dictionary& labels, RowProblems& problems,
                          Index row, std::string_view column);

/// What to do about text among numbers.
std::string cure_for_text_column(std::string_view column);

}  // namespace batchbayes::detail
