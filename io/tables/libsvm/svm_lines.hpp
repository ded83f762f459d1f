// LIBSVM text: a label, then index:value for each feature that is not zero.
#pragma once

#include <batchbayes/table_reader.hpp>

#include "io/files/text_records.hpp"

namespace batchbayes::detail {

class SvmLines {
 public:
  SvmLines(InputFile file, const ReadOptions& options);

  /// Moves to the next line that has a row.
  bool next();

  /// The first index, if the options state it or a comment at the top does, as scikit-learn's.
  [[nodiscard]] std::optional<Index> stated_base() const { return stated_base_; }
  [[nodiscard]] const TextRecords& records() const { return records_; }
  [[nodiscard]] Index line() const { return line_; }
  [[nodiscard]] std::string_view label() const { return label_; }
  /// Ascending.
  [[nodiscard]] const std::vector<std::pair<Index, double>>& entries() const { return entries_; }
  /// Empty unless the line cannot be read.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  void read_word(std::string_view word);

  TextRecords records_;
  std::optional<Index> stated_base_;
  std::string problem_;
  Index line_ = 0;
  std::string_view label_;
  std::vector<std::pair<Index, double>> entries_;
};

}  // namespace batchbayes::detail
