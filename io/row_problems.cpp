#include "io/row_problems.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/text.hpp"

namespace batchbayes::detail {

void RowProblems::note(Index row, std::string_view column, std::string_view problem) {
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

std::string located(const TableBatch& batch, Index row, std::string_view column,
                    std::string_view problem) {
  return fmt::format("{}{}: {}", batch.position(row),
                     column.empty() ? "" : fmt::format(", column '{}'", excerpt(column)),
                     printable(problem));
}

std::optional<std::string> label_problem(std::string_view label) {
  if (label.empty()) return "the label is missing; fill it in, or remove the row";
  if (is_utf8(label)) return std::nullopt;
  return fmt::format(
      "the label '{}' is not UTF-8 text; save the file as UTF-8, or name its --encoding",
      excerpt(label));
}

std::int32_t encode_label(std::string_view label, Dictionary& labels, RowProblems& problems,
                          Index row, std::string_view column) {
  if (const auto known = labels.find(label)) return *known;
  const auto problem = label_problem(label);
  if (!problem) return labels.add(label);
  problems.note(row, column, *problem);
  return -1;
}

std::string cure_for_text_column(std::string_view column) {
  return fmt::format("fit with --ignore '{0}', or with --model naive-bayes --categorical '{0}'",
                     excerpt(column));
}

}  // namespace batchbayes::detail
