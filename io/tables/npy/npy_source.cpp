#include <fmt/core.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <unordered_map>

#include "io/tables/npy/npy_column.hpp"
#include "io/tables/table_source.hpp"

namespace batchbayes::detail {
namespace {

class NpySource final : public TableSource {
 public:
  explicit NpySource(InputFile file)
      : file_(std::move(file)),
        header_(read_npy_header(file_)),
        names_(Schema::numbered(header_.columns).features) {}

  [[nodiscard]] const std::string& name() const override { return file_.name(); }
  [[nodiscard]] const std::vector<std::string>& column_names() const override { return names_; }
  [[nodiscard]] bool has_names() const override { return false; }
  [[nodiscard]] Diagnostic cure_for_missing_column() const override {
    return "the columns of an NPY file go by those names";
  }
  [[nodiscard]] Index estimated_rows() const override { return header_.rows; }
  [[nodiscard]] double share_read() const override {
    return static_cast<double>(next_row_) / static_cast<double>(std::max<Index>(header_.rows, 1));
  }

  [[nodiscard]] ColumnType type_of(Index /*column*/) const override {
    if (type_.is_text()) return {.kind = ColumnType::Kind::text, .description = "text"};
    return {.float_bytes = type_.kind == 'f' ? type_.bytes : 8};
  }

  [[nodiscard]] std::vector<std::string> first_cells(Index column) const override {
    std::vector<std::string> cells;
    std::string bytes(type_.bytes, ' ');
    for (Index row = 0; row < std::min<Index>(header_.rows, 100); ++row) {
      const Index place =
          header_.column_major ? column * header_.rows + row : row * header_.columns + column;
      file_.read_at(header_.data_offset + place * type_.bytes, bytes.data(), type_.bytes);
      cells.push_back(type_.text(bytes.data()));
    }
    return cells;
  }

  void select(ColumnPositions columns) override {
    columns_ = std::move(columns);
    if (type_.is_text() && (!columns_.features.empty() || columns_.weight))
      throw DataError(
          fmt::format("{} holds text, not numbers; convert it with astype(float)", name()));
    needed_ = columns_.features;
    needed_.insert(needed_.end(), columns_.keep.begin(), columns_.keep.end());
    for (const auto& column : {columns_.label, columns_.weight}) {
      if (column) needed_.push_back(*column);
    }
    const std::vector<Index>& features = columns_.features;
    are_adjacent_ = !features.empty() && std::is_sorted(features.begin(), features.end()) &&
                    features.back() - features[0] + 1 == std::ssize(features);
  }

  [[nodiscard]] DataType value_type() const override {
    return type_.kind == 'f' && type_.bytes <= 4 ? DataType::float32 : DataType::float64;
  }
  [[nodiscard]] SharedColumn empty_column(Index /*column*/) const override {
    return std::make_shared<NpyColumn>(type_);
  }

  Index skip(Index rows) override {
    rows = std::min(rows, header_.rows - next_row_);
    next_row_ += rows;
    return rows;
  }

  void read(Index most_rows, TableBatch& batch) override {
    // A few columns of a very wide file still bring in whole rows.
    constexpr Index most_bytes = Index{256} << 20;
    first_row_ = next_row_;
    rows_ = batch.rows = skip(std::min(most_rows, std::max<Index>(1, most_bytes / row_bytes())));
    if (rows_ == 0) return;
    if (value_type() == DataType::float32) {
      read_features(batch.float32_values);
    } else {
      read_features(batch.float64_values);
    }
    if (columns_.weight) {
      batch.weights.resize(rows_);
      type_.to_numbers(element(0, *columns_.weight), row_step(), rows_, batch.weights.data(), 1);
    }
    if (columns_.label) read_labels(*columns_.label, batch);
    for (const Index column : columns_.keep) {
      auto kept = std::make_shared<NpyColumn>(type_);
      for (Index row = 0; row < rows_; ++row) kept->push_back(element(row, column));
      batch.kept.push_back(std::move(kept));
    }
  }

 private:
  [[nodiscard]] Index row_bytes() const { return header_.columns * type_.bytes; }
  [[nodiscard]] Index row_step() const { return header_.column_major ? type_.bytes : row_bytes(); }

  [[nodiscard]] const char* element(Index row, Index column) const {
    return elements_ + row * row_step() + column * (header_.column_major ? rows_ : 1) * type_.bytes;
  }

  template <Real T>
  void read_features(Array<T>& values) {
    const std::vector<Index>& features = columns_.features;
    const Index width = std::ssize(features);
    values.resize(rows_ * width);
    const bool by_rows = are_adjacent_ && !header_.column_major;
    if (by_rows && width == header_.columns && type_.kind == 'f' && type_.bytes == sizeof(T) &&
        !type_.big_endian) {
      return load(reinterpret_cast<char*>(values.data()));
    }
    raw_.resize(rows_ * row_bytes());
    load(raw_.data());
    constexpr Index cached_rows = 64;
    tbb::parallel_for(Index{0}, rows_, cached_rows, [&](Index first) {
      const Index count = std::min(cached_rows, rows_ - first);
      for (Index row = first; by_rows && row < first + count; ++row)
        type_.to_numbers(element(row, features[0]), type_.bytes, width, &values[row * width], 1);
      for (Index j = 0; !by_rows && j < width; ++j)
        type_.to_numbers(element(first, features[j]), row_step(), count, &values[first * width + j],
                         width);
    });
  }

  void load(char* into) {
    elements_ = into;
    if (!header_.column_major)
      return file_.read_at(header_.data_offset + first_row_ * row_bytes(), into,
                           rows_ * row_bytes());
    for (const Index j : needed_)
      file_.read_at(header_.data_offset + (j * header_.rows + first_row_) * type_.bytes,
                    into + j * rows_ * type_.bytes, rows_ * type_.bytes);
  }

  void read_labels(Index column, TableBatch& batch) const {
    std::unordered_map<std::string_view, std::int32_t> code_of_bytes;
    for (Index row = 0; row < rows_; ++row) {
      const auto [entry, is_new] = code_of_bytes.try_emplace(
          std::string_view(element(row, column), type_.bytes), batch.label_names.size());
      if (is_new) batch.label_names.push_back(type_.text(element(row, column)));
      batch.label_codes.push_back(entry->second);
    }
  }

  InputFile file_;
  NpyHeader header_;
  const NpyType& type_ = header_.type;
  std::vector<std::string> names_;
  ColumnPositions columns_;
  std::vector<Index> needed_;
  bool are_adjacent_ = false;
  Index next_row_ = 0;
  Index first_row_ = 0;  ///< Of the current batch, like all below.
  Index rows_ = 0;
  const char* elements_ = nullptr;  ///< In the file's order and type.
  Array<char> raw_;
};

}  // namespace

std::unique_ptr<TableSource> open_npy(InputFile file) {
  file.make_seekable();
  return std::make_unique<NpySource>(std::move(file));
}

}  // namespace batchbayes::detail
