#include <arrow/array.h>
#include <fmt/core.h>
#include <parquet/exception.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <batchbayes/limits.hpp>

#include "io/arrow/arrow_input.hpp"
#include "io/arrow/checked.hpp"
#include "io/row_problems.hpp"
#include "io/text.hpp"

namespace batchbayes::detail {
namespace {

/// The features that one column of the file gives.
struct FeatureColumn {
  Index column;
  Index first_feature;
  Index length;  ///< Of its lists; 0 if it has single values.
  bool is_text;  ///< Then its values are categories, by name.
};

/// A batch of such a column as numbers.
template <Real T>
struct Numbers {
  ArrowArray array;
  std::vector<T> own;
  const T* values = nullptr;
  std::vector<Index> starts;  ///< Of each row's list; -1 if it has none to use.

  void set(const ArrowArray& any) {
    array = cast(plain_array(any), std::same_as<T, float> ? arrow::float32() : arrow::float64());
    values = array->data()->template GetValues<T>(1);
    if (array->null_count() == 0) return;
    own.assign(values, values + array->length());
    for (Index i = 0; i < array->length(); ++i) own[i] = array->IsNull(i) ? T{NAN} : own[i];
    values = own.data();
  }
};

/// Four columns at once take a quarter of the stores.
template <Real T>
void interleave(const Numbers<T>* columns, Index first_row, Index end_row, T* rows, Index width) {
  const std::array from{columns[0].values, columns[1].values, columns[2].values, columns[3].values};
  for (Index row = first_row; row < end_row; ++row) {
    const std::array four{from[0][row], from[1][row], from[2][row], from[3][row]};
    std::copy(four.begin(), four.end(), rows + row * width);
  }
}

template <class Work>
auto with_lists(const arrow::Array& array, Work work) {
  if (array.type_id() == arrow::Type::LIST)
    return work(static_cast<const arrow::ListArray&>(array));
  if (array.type_id() == arrow::Type::LARGE_LIST)
    return work(static_cast<const arrow::LargeListArray&>(array));
  return work(static_cast<const arrow::FixedSizeListArray&>(array));
}

class ArrowSource final : public TableSource {
 public:
  ArrowSource(InputFile file, ArrowFormat format) : file_(std::move(file)), format_(format) {
    guarded([&] {
      input_ = format == ArrowFormat::parquet ? open_parquet(file_) : open_ipc(file_, format);
    });
    schema_ = input_->schema();
    names_ = schema_->field_names();
    if (std::ssize(names_) > limits::columns)
      throw DataError(
          fmt::format("{} has {} columns, and the limit is {}; give a row for each case", name(),
                      names_.size(), limits::columns));
  }

  [[nodiscard]] const std::string& name() const override { return file_.name(); }
  [[nodiscard]] const std::vector<std::string>& column_names() const override { return names_; }
  [[nodiscard]] Index estimated_rows() const override { return input_->rows(); }
  [[nodiscard]] double share_read() const override { return input_->share_read(); }
  [[nodiscard]] DataType value_type() const override { return value_type_; }

  [[nodiscard]] SharedColumn empty_column(Index column) const override {
    return std::make_shared<ArrowColumn>(
        checked(arrow::MakeEmptyArray(schema_->field(static_cast<int>(column))->type())));
  }

  Index list_length(Index column) override {
    const ArrowType type = type_of(column);
    if (!holds_lists(*type)) return 0;
    if (type->id() == arrow::Type::FIXED_SIZE_LIST)
      return static_cast<const arrow::FixedSizeListType&>(*type).list_size();
    if (!list_lengths_.contains(column))
      guarded([&] {
        list_lengths_[column] = usual_length(input_->first_values(static_cast<int>(column)));
      });
    return list_lengths_[column];
  }

  std::vector<bool> find_text(const std::vector<Index>& columns) override {
    std::vector<bool> text;
    text.reserve(columns.size());
    for (const Index column : columns)
      text.push_back(holds_text(*type_of(column)) ||
                     schema_->field(static_cast<int>(column))->type()->id() ==
                         arrow::Type::DICTIONARY);
    return text;
  }

  void select(ColumnPositions columns) override {
    columns_ = std::move(columns);
    group_features();
    if (columns_.weight && !holds_numbers(*type_of(*columns_.weight)))
      refuse_type(*columns_.weight, "give --weight a column of numbers");
    if (columns_.label && arrow::is_nested(type_of(*columns_.label)->id()))
      refuse_type(*columns_.label, "give --label a column of single values");
    for (const FeatureColumn& feature : features_) place_of_[feature.column] = 0;
    for (const Index column : columns_.keep) place_of_[column] = 0;
    for (const auto& column : {columns_.label, columns_.weight}) {
      if (column) place_of_[*column] = 0;
    }
    std::vector<int> fields;
    for (auto& [column, place] : place_of_) {
      place = fields.size();
      fields.push_back(static_cast<int>(column));
    }
    guarded([&] { input_->select(fields); });
  }

  Index skip(Index rows) override {
    guarded([&] { rows = input_->skip(rows); });
    return rows;
  }

  void read(Index most_rows, TableBatch& batch) override {
    guarded([&] {
      const std::vector<ArrowArray> arrays = input_->read(most_rows);
      if (arrays.empty()) return;
      batch.rows = arrays[0]->length();
      RowProblems problems;
      if (value_type_ == DataType::float32) {
        read_features(arrays, batch.float32_values, batch, problems);
      } else {
        read_features(arrays, batch.float64_values, batch, problems);
      }
      if (columns_.weight) {
        Numbers<double> weights;
        weights.set(arrays[place_of_.at(*columns_.weight)]);
        batch.weights.assign(weights.values, weights.values + batch.rows);
      }
      if (columns_.label)
        read_labels(arrays[place_of_.at(*columns_.label)], names_[*columns_.label], batch,
                    problems);
      for (const Index column : columns_.keep)
        batch.kept.push_back(std::make_shared<ArrowColumn>(arrays[place_of_.at(column)]));
      problems.add_to(batch);
    });
  }

 private:
  template <class Work>
  void guarded(Work work) const {
    const auto damaged = [&](const std::exception& error) {
      return FileError(
          fmt::format("{} is cut short, damaged or not {} ({}); copy or write it again", name(),
                      format_ == ArrowFormat::parquet ? "Parquet" : "Arrow IPC", error.what()));
    };
    try {
      work();
    } catch (const ArrowFailure& error) {
      throw damaged(error);
    } catch (const parquet::ParquetException& error) {
      throw damaged(error);
    }
  }

  [[nodiscard]] ArrowType type_of(Index column) const {
    return plain_type(schema_->field(static_cast<int>(column))->type());
  }

  [[noreturn]] void refuse_type(Index column, const std::string& cure) const {
    throw DataError(fmt::format(
        "{}: column '{}' holds {}; {}", name(), excerpt(names_[column]),
        holds_text(*type_of(column)) ? "text" : excerpt(type_of(column)->ToString()), cure));
  }

  /// The commonest, so that one bad row at the start does not make all the others bad.
  static Index usual_length(const ArrowArray& values) {
    if (!values) return 0;
    std::map<Index, Index> rows_of_length;
    with_lists(*plain_array(values), [&](const auto& lists) {
      for (Index row = 0; row < lists.length(); ++row)
        rows_of_length[lists.value_length(row)] +=
            lists.IsNull(row) || lists.value_length(row) == 0 ? 0 : 1;
    });
    return std::max_element(rows_of_length.begin(), rows_of_length.end(),
                            [](const auto& a, const auto& b) { return a.second < b.second; })
        ->first;
  }

  void group_features() {
    bool all_fit_float32 = true;
    bool any_is_float32 = false;
    for (Index j = 0; j < std::ssize(columns_.features); ++j) {
      const Index column = columns_.features[j];
      ArrowType type = type_of(column);
      const bool in_list = holds_lists(*type);
      if (in_list) type = plain_type(type->field(0)->type());
      const bool is_text = columns_.is_categorical(j) && !in_list && !arrow::is_nested(type->id());
      if (!is_text && !holds_numbers(*type))
        refuse_type(column, "convert it to numbers, or " +
                                (holds_text(*type) ? cure_for_text_column(names_[column])
                                                   : fmt::format("fit with --ignore '{}'",
                                                                 excerpt(names_[column]))));
      const bool is_float32 = arrow::is_floating(type->id()) && type->bit_width() <= 32;
      any_is_float32 = any_is_float32 || is_float32;
      all_fit_float32 = all_fit_float32 && (is_text || is_float32 || type->bit_width() <= 16);
      if (columns_.elements[j] == 0) {
        features_.push_back({column, j, in_list ? 1 : 0, is_text});
      } else if (j > 0 && columns_.features[j - 1] == column &&
                 columns_.elements[j] == features_.back().length) {
        ++features_.back().length;
      } else {
        refuse_type(column, "the model has to take all of each list, in order");
      }
    }
    value_type_ = all_fit_float32 && any_is_float32 ? DataType::float32 : DataType::float64;
  }

  template <Real T>
  void read_lists(const arrow::Array& array, const FeatureColumn& feature, Numbers<T>& numbers,
                  RowProblems& problems) const {
    with_lists(array, [&](const auto& lists) {
      const Index rows = lists.length();
      const Index first = lists.value_offset(0);
      numbers.set(lists.values()->Slice(
          first, lists.value_offset(rows - 1) + lists.value_length(rows - 1) - first));
      for (Index row = 0; row < rows; ++row) {
        const bool fits = lists.IsValid(row) && lists.value_length(row) == feature.length;
        numbers.starts.push_back(fits ? lists.value_offset(row) - first : -1);
        if (fits || lists.IsNull(row)) continue;
        problems.note(row, names_[feature.column],
                      fmt::format("the list has {} values instead of {}; give every row as many",
                                  lists.value_length(row), feature.length));
      }
    });
  }

  template <Real T>
  void read_categories(const ArrowArray& array, const FeatureColumn& feature, Numbers<T>& numbers,
                       TableBatch& batch, RowProblems& problems) const {
    const CodedText coded = coded_text_of(array);
    Dictionary names;
    std::vector<T> number_of;
    for (Index code = 0; code < coded.names.size(); ++code) {
      const std::string_view text = coded.names[code];
      number_of.push_back(text.empty()    ? T{NAN}
                          : is_utf8(text) ? static_cast<T>(names.add(text))
                                          : -1);
    }
    for (Index row = 0; row < batch.rows; ++row) {
      if (!(numbers.own.emplace_back(coded.codes[row] < 0 ? T{NAN} : number_of[coded.codes[row]]) <
            0))
        continue;
      problems.note(row, names_[feature.column],
                    "the value is not UTF-8 text; convert the column to strings");
    }
    numbers.values = numbers.own.data();
    batch.categories[feature.first_feature] = names.names();
  }

  [[nodiscard]] bool are_four_single_values(std::size_t first) const {
    return first + 4 <= features_.size() &&
           std::all_of(&features_[first], &features_[first] + 4,
                       [](const FeatureColumn& feature) { return feature.length == 0; });
  }

  template <Real T>
  void read_features(const std::vector<ArrowArray>& arrays, Array<T>& values, TableBatch& batch,
                     RowProblems& problems) const {
    const Index width = batch.features;
    if (std::any_of(features_.begin(), features_.end(),
                    [](const FeatureColumn& feature) { return feature.is_text; }))
      batch.categories.resize(width);
    std::vector<Numbers<T>> numbers(features_.size());
    tbb::parallel_for(std::size_t{0}, features_.size(), [&](std::size_t f) {
      const ArrowArray& array = arrays[place_of_.at(features_[f].column)];
      if (features_[f].is_text)
        return read_categories(array, features_[f], numbers[f], batch, problems);
      if (features_[f].length > 0)
        return read_lists(*plain_array(array), features_[f], numbers[f], problems);
      numbers[f].set(array);
    });
    values.resize(batch.rows * width);
    constexpr Index cached_rows = 64;
    tbb::parallel_for(Index{0}, batch.rows, cached_rows, [&](Index first) {
      const Index end = std::min(first + cached_rows, batch.rows);
      for (std::size_t f = 0; f < features_.size(); ++f) {
        if (are_four_single_values(f)) {
          interleave(&numbers[f], first, end, values.data() + features_[f].first_feature, width);
          f += 3;
          continue;
        }
        const T* from = numbers[f].values;
        T* to = values.data() + features_[f].first_feature;
        const Index length = features_[f].length;
        if (length == 0) {
          for (Index row = first; row < end; ++row) to[row * width] = from[row];
          continue;
        }
        for (Index row = first; row < end; ++row) {
          const Index start = numbers[f].starts[row];
          start < 0 ? std::fill_n(to + row * width, length, T{NAN})
                    : std::copy_n(from + start, length, to + row * width);
        }
      }
    });
  }

  static void read_labels(const ArrowArray& array, const std::string& column, TableBatch& batch,
                          RowProblems& problems) {
    const CodedText coded = coded_text_of(array);
    Dictionary labels;
    std::vector<std::int32_t> label_of(coded.names.size(), -1);
    for (Index row = 0; row < batch.rows; ++row) {
      const std::int32_t code = coded.codes[row];
      std::int32_t label = code < 0 ? -1 : label_of[code];
      if (label < 0)
        label = encode_label(code < 0 ? "" : coded.names[code], labels, problems, row, column);
      if (code >= 0) label_of[code] = label;
      batch.label_codes.push_back(label);
    }
    batch.label_names = labels.names();
  }

  InputFile file_;
  ArrowFormat format_;
  std::unique_ptr<ArrowInput> input_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::string> names_;
  std::map<Index, Index> list_lengths_;
  ColumnPositions columns_;
  std::vector<FeatureColumn> features_;
  std::map<Index, std::size_t>
      place_of_;  ///< Of each needed column, among the arrays that are read.
  DataType value_type_ = DataType::float64;
};

}  // namespace

std::unique_ptr<TableSource> open_arrow_source(InputFile file, ArrowFormat format) {
  return std::make_unique<ArrowSource>(std::move(file), format);
}

}  // namespace batchbayes::detail
