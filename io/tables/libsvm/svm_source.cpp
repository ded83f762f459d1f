#include "io/tables/libsvm/svm_source.hpp"

#include <algorithm>
#include <utility>

#include <batchbayes/limits.hpp>

#include "core/base/say.hpp"
#include "io/files/format.hpp"
#include "io/tables/libsvm/svm_lines.hpp"
#include "io/tables/row_problems.hpp"

namespace batchbayes::detail {
namespace {

class SvmSource final : public TableSource {
 public:
  SvmSource(InputFile file, SvmShape shape, const ReadOptions& options)
      : lines_(std::move(file), options),
        base_(lines_.stated_base().value_or(shape.base)),
        is_base_guessed_(!lines_.stated_base() && !shape.is_base_known),
        width_(std::ssize(shape.features)),
        names_(std::move(shape.features)),
        on_warning_(options.on_warning) {
    // The labels have no name, so they answer to that of the model's.
    const bool is_free = !options.label.empty() && std::ranges::count(names_, options.label) == 0;
    names_.reserve(width_ + 1);
    names_.emplace_back(is_free ? options.label : svm_label);
    const std::string_view start = lines_.records().text();
    const InputFile& input = lines_.records().file();
    if (input.size() > 0)
      estimated_rows_ = static_cast<Index>(
          static_cast<double>(std::count(start.begin(), start.end(), '\n')) / input.share_read());
  }

  [[nodiscard]] const std::string& name() const override { return lines_.records().file().name(); }
  [[nodiscard]] const std::vector<std::string>& column_names() const override { return names_; }
  [[nodiscard]] Index estimated_rows() const override { return estimated_rows_; }
  [[nodiscard]] double share_read() const override { return lines_.records().share_read(); }

  void read(Index most_rows, TableBatch& batch) override {
    constexpr std::size_t most_entries = std::size_t{4} << 20;
    Dictionary labels;
    RowProblems problems;
    const auto kept = std::make_shared<TextColumn>();
    batch.has_lines = true;
    batch.row_starts.push_back(0);
    for (; batch.rows < most_rows && batch.column_indices.size() < most_entries && lines_.next();
         ++batch.rows) {
      if (!lines_.problem().empty()) problems.note(batch.rows, {}, lines_.problem());
      append_entries(batch);
      batch.row_starts.push_back(std::ssize(batch.column_indices));
      if (reads_labels_) batch.label_codes.push_back(labels.add(lines_.label()));
      kept->push_back(lines_.label());
      batch.places.push_back(lines_.line());
    }
    batch.label_names = labels.names();
    batch.kept.assign(kept_columns_, kept);
    problems.add_to(batch);
    if (batch.rows == 0) check_base();
  }

  Index skip(Index rows) override {
    Index skipped = 0;
    for (; skipped < rows && lines_.next(); ++skipped) note_range();
    if (skipped < rows) check_base();
    return skipped;
  }

  void select(ColumnPositions columns) override {
    reads_labels_ = columns.label.has_value();
    kept_columns_ = columns.keep.size();
    const auto is_label = [&](Index column) { return column == width_; };
    if (columns.weight || !is_label(columns.label.value_or(width_)) ||
        !std::ranges::all_of(columns.keep, is_label) ||
        std::ranges::any_of(columns.features, is_label))
      throw UsageError(
          "in a LIBSVM file only 'label' can be the label or be kept, it is no feature, and there "
          "are no weights");
    feature_of_.assign(names_.size(), -1);
    for (std::int32_t j = 0; j < std::ssize(columns.features); ++j)
      feature_of_[columns.features[j]] = j;
  }

 private:
  void note_range() {
    if (lines_.entries().empty()) return;
    lowest_ = std::min(lowest_, lines_.entries().front().first);
    highest_ = std::max(highest_, lines_.entries().back().first);
  }

  void append_entries(TableBatch& batch) {
    note_range();
    if (lowest_ < base_) {
      throw DataError(
          say("{}, line {}: there is an index 0, but indices are taken to count from 1; add "
              "[[index_base=0]], or write the file with zero_based=False",
              name(), lines_.line()));
    }
    if (highest_ - base_ >= width_ && !std::exchange(warned_, true)) {
      warn(on_warning_,
           say("{}, line {}: index {} is beyond those seen in training; all such are skipped",
               name(), lines_.line(), highest_));
    }
    row_.clear();
    for (const auto& [index, value] : lines_.entries()) {
      if (index - base_ < width_ && feature_of_[index - base_] >= 0)
        row_.emplace_back(feature_of_[index - base_], value);
    }
    if (!std::ranges::is_sorted(row_)) std::ranges::sort(row_);
    for (const auto& [feature, value] : row_) {
      batch.column_indices.push_back(feature);
      batch.float64_values.push_back(value);
    }
  }

  /// Warns if the indices end just where those of the other base would.
  void check_base() {
    const Index other = 1 - base_;
    if (!std::exchange(is_base_guessed_, false) || lowest_ == 0 || highest_ != other + width_ - 1)
      return;
    warn(on_warning_, say("{}: its indices are taken to count from {}, but the highest is {} and "
                          "the model has {} columns; if they count from {}, every feature is "
                          "misplaced, so give [[index_base={}]]",
                          name(), base_, highest_, width_, other, other));
  }

  SvmLines lines_;
  Index base_;
  bool is_base_guessed_;
  Index width_;
  std::vector<std::string> names_;
  WarningHandler on_warning_;
  std::vector<std::int32_t> feature_of_;
  std::vector<std::pair<std::int32_t, double>> row_;
  Index lowest_ = limits::sparse_index;
  Index highest_ = -1;
  bool warned_ = false;
  Index estimated_rows_ = 0;
  bool reads_labels_ = false;
  std::size_t kept_columns_ = 0;
};

}  // namespace

bool starts_with_libsvm(const Tables& tables, const ReadOptions& options) {
  return !tables.files.empty() &&
         format_of(tables.files[0], *tables.inputs->look_at(tables.files[0], true), options) ==
             Format::libsvm;
}

std::optional<SvmShape> scan_svm_shape(const Tables& tables, const ReadOptions& options) {
  ReadOptions quiet = options;
  quiet.on_warning = [](const std::string& /*given when the file is read*/) {};
  std::optional<SvmShape> shape;
  Index stated_width = 0;
  Index highest_unstated = -1;
  for (const std::filesystem::path& path : tables.files) {
    const auto file = tables.inputs->look_at(path, shape || path == tables.files[0]);
    if (!file || format_of(path, *file, options) != Format::libsvm) continue;
    file->make_seekable();
    SvmLines lines(file->again(), quiet);
    const auto stated = lines.stated_base();
    Index lowest = stated.value_or(1);
    Index highest = -1;
    while (lines.next()) {
      if (lines.entries().empty()) continue;
      if (!stated) lowest = std::min(lowest, lines.entries().front().first);
      highest = std::max(highest, lines.entries().back().first);
    }
    if (!shape) shape.emplace();
    shape->base = std::min(shape->base, lowest);
    shape->is_base_known = shape->is_base_known || stated || lowest == 0;
    if (stated) stated_width = std::max(stated_width, highest + 1 - *stated);
    if (!stated) highest_unstated = std::max(highest_unstated, highest);
  }
  if (shape)
    shape->features =
        numbered_columns(shape->base, std::max(stated_width, highest_unstated + 1 - shape->base));
  return shape;
}

SvmShape svm_shape_for(const Schema& schema) {
  Index base = schema.index_base.value_or(1);
  Index highest = base + schema.unnamed_columns - 1;
  for (const std::string& name : schema.features) {
    const auto number = column_number(name);
    if (!number || number > limits::sparse_index) return {.features = schema.features};
    base = std::min(base, *number);
    highest = std::max(highest, *number);
  }
  SvmShape shape{.base = base, .features = numbered_columns(base, highest + 1 - base)};
  // A label that was a column of the training table has no index.
  std::erase(shape.features, schema.label);
  return shape;
}

std::unique_ptr<TableSource> open_svm(InputFile file, SvmShape shape, const ReadOptions& options) {
  return std::make_unique<SvmSource>(std::move(file), std::move(shape), options);
}

}  // namespace batchbayes::detail
