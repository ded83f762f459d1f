#include "io/tables/row_problems.hpp"

#include <algorithm>

#include "core/base/say.hpp"
#include "io/files/text.hpp"

namespace batchbayes::detail {

void RowProblems::note(Index row, std::string_view column, const Diagnostic& problem) {
  const std::scoped_lock lock(mutex_);
  if (rows_.empty() || rows_.back() != row) rows_.push_back(row);
  if (first_row_ >= 0 && first_row_ <= row) return;
  first_row_ = row;
  first_column_ = column;
  first_problem_ = problem;
}

void RowProblems::add_to(TableBatch& batch) {
  if (rows_.empty()) return;
  std::sort(rows_.begin(), rows_.end());
  rows_.erase(std::unique(rows_.begin(), rows_.end()), rows_.end());
  batch.add_bad_rows(rows_, located(batch, first_row_, first_column_, first_problem_));
}

Diagnostic located(const TableBatch& batch, Index row, std::string_view column,
                   const Diagnostic& problem) {
  return say("{}{}: {}", batch.position(row),
             column.empty() ? Diagnostic() : say(", column '{}'", a_feature(excerpt(column))),
             problem);
}

Diagnostic cure_for_text_column(std::string_view column) {
  const std::string name = excerpt(column);
  return say("fit with [[ignore={}]], or with [[model=naive-bayes]] [[categorical={}]]", name,
             name);
}

}  // namespace batchbayes::detail
