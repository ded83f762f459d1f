#include "io/tables/label_files.hpp"

#include <fmt/core.h>

namespace batchbayes::detail {

LabelFiles::LabelFiles(const std::vector<std::filesystem::path>& paths) {
  for (const std::filesystem::path& path : paths) {
    const auto& source = sources_.emplace_back(open_npy(InputFile(path)));
    if (source->column_names().size() != 1) {
      throw DataError(fmt::format("{} has {} columns; save one label a row, as from argmax(axis=1)",
                                  path.string(), source->column_names().size()));
    }
    source->select({.features = {}, .label = 0});
  }
}

void LabelFiles::read(TableBatch& batch, ValueBinding& values) {
  Dictionary labels;
  while (std::ssize(batch.label_codes) < batch.rows) {
    const Index found = std::ssize(batch.label_codes);
    if (current_ == sources_.size()) {
      throw DataError(
          fmt::format("{}: there is no label for this row, as {} ends first; give one label a row",
                      batch.position(found), sources_.back()->name()));
    }
    TableBatch part{.file = sources_[current_]->name(), .first_row = position_};
    sources_[current_]->read(batch.rows - found, part);
    values.bind_labels(part, sources_[current_]->column_names()[0]);
    std::vector<std::int32_t> renumbered;
    renumbered.reserve(part.label_names.size());
    for (const std::string& name : part.label_names) renumbered.push_back(labels.add(name));
    for (const std::int32_t code : part.label_codes)
      batch.label_codes.push_back(code < 0 ? code : renumbered[code]);
    for (Index& row : part.bad_rows) row += found;
    batch.add_bad_rows(part.bad_rows, part.first_problem);
    position_ = part.rows == 0 ? 0 : position_ + part.rows;
    current_ += part.rows == 0 ? 1 : 0;
  }
  used_ += batch.rows;
  batch.label_names = labels.names();
}

void LabelFiles::skip(Index rows) {
  while (rows > 0 && current_ < sources_.size()) {
    const Index skipped = sources_[current_]->skip(rows);
    rows -= skipped;
    used_ += skipped;
    position_ = skipped == 0 ? 0 : position_ + skipped;
    current_ += skipped == 0 ? 1 : 0;
  }
}

void LabelFiles::check_finished(Index rows) {
  if (empty()) return;
  skip(1);
  if (used_ == rows) return;
  throw DataError(fmt::format("{} has {} labels than the data's {} rows; give one label a row",
                              sources_.back()->name(), used_ > rows ? "more" : "fewer", rows));
}

}  // namespace batchbayes::detail
