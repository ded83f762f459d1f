// Labels that come in files of their own, beside the rows.
#pragma once

#include "io/tables/binding/value_binding.hpp"

namespace batchbayes::detail {

/// The labels of several NPY files, as one sequence.
class LabelFiles {
 public:
  explicit LabelFiles(const std::vector<std::filesystem::path>& paths);

  [[nodiscard]] bool empty() const { return sources_.empty(); }
  [[nodiscard]] bool hold_text() const {
    return !empty() && sources_[0]->type_of(0).kind == ColumnType::Kind::text;
  }
  /// Gives each row of the batch its label.
  void read(TableBatch& batch, ValueBinding& values);
  void skip(Index rows);
  /// Throws unless the data's `rows` have used the labels up.
  void check_finished(Index rows);

 private:
  std::vector<std::unique_ptr<TableSource>> sources_;
  std::size_t current_ = 0;
  Index position_ = 0;  ///< In the current file.
  Index used_ = 0;
};

}  // namespace batchbayes::detail
