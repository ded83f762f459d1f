#include <arrow/array.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/core.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <deque>

#include "io/arrow/arrow_input.hpp"
#include "io/arrow/streams.hpp"

namespace batchbayes::detail {
namespace {

/// In the first type that holds them all and prints them as they are.
ArrowArray class_values(const std::vector<std::string>& classes) {
  TextColumn text;
  for (const std::string& name : classes) text.push_back(name);
  ArrowArray strings = ArrowColumn::array_of(text);
  for (const ArrowType& type :
       {arrow::int64(), arrow::uint64(), arrow::float64(), arrow::boolean()}) {
    try {
      ArrowArray values = cast(strings, type, true);
      const TextColumn printed = text_of(values);
      Index k = 0;
      if (std::all_of(classes.begin(), classes.end(),
                      [&](const std::string& name) { return printed[k++] == name; }))
        return values;
    } catch (const ArrowFailure&) {
      // They are not of this type.
    }
  }
  return strings;
}

class ArrowSink final : public TableSink {
 public:
  ArrowSink(const std::filesystem::path& path, ArrowFormat format, const TableLayout& layout)
      : name_(path.string()),
        format_(format),
        file_(std::make_shared<ArrowWritable>(path)),
        classes_(class_values(layout.classes)),
        dictionaries_(layout.columns.size()) {
    arrow::FieldVector fields;
    for (const OutputColumn& column : layout.columns)
      fields.push_back(arrow::field(column.name, type_of(column)));
    schema_ = arrow::schema(fields);
    guarded([&] { format == ArrowFormat::parquet ? open_parquet() : open_ipc(); });
  }

  void write(const std::vector<ColumnGroup>& groups, Index rows,
             std::span<const char> is_null) override {
    guarded([&] {
      std::deque<Array<std::byte>> memory;
      arrow::ArrayVector arrays;
      for (const ColumnGroup& group : groups) {
        std::visit(
            [&]<class Value>(const Value* values) {
              if constexpr (std::same_as<Value, Column>) {
                arrays.push_back(
                    conformed(ArrowColumn::array_of(*values), static_cast<int>(arrays.size())));
              } else {
                for (Index j = 0; j < group.width; ++j) {
                  auto* column =
                      reinterpret_cast<Value*>(memory.emplace_back(rows * sizeof(Value)).data());
                  for (Index row = 0; row < rows; ++row)
                    column[row] = is_null.empty() || is_null[row] == 0
                                      ? values[row * group.row_stride + j]
                                      : 0;
                  const ArrowArray array = array_over(arrow::CTypeTraits<Value>::type_singleton(),
                                                      column, rows, is_null);
                  arrays.push_back(
                      Real<Value>
                          ? cast(array, schema_->field(static_cast<int>(arrays.size()))->type())
                          : take_rows(classes_, array));
                }
              }
            },
            group.values);
      }
      const auto batch = arrow::RecordBatch::Make(schema_, rows, arrays);
      checked(parquet_ ? parquet_->WriteRecordBatch(*batch) : ipc_->WriteRecordBatch(*batch));
    });
  }

  void commit(Index bad_rows) override {
    guarded([&] {
      if (parquet_)
        checked(parquet_->AddKeyValueMetadata(
            arrow::key_value_metadata({bad_rows_key}, {std::to_string(bad_rows)})));
      checked(parquet_ ? parquet_->Close() : ipc_->Close());
    });
    file_->commit();
  }

 private:
  template <class Work>
  void guarded(Work work) const {
    try {
      work();
    } catch (const ArrowFailure& error) {
      throw FileError(fmt::format(
          "cannot write {}: {}; take a column of that type out of --keep, or choose another format",
          name_, error.what()));
    }
    file_->rethrow();
  }

  [[nodiscard]] ArrowType type_of(const OutputColumn& column) const {
    if (const auto* kept = std::get_if<SharedColumn>(&column.type))
      return ArrowColumn::array_of(**kept)->type();
    if (const auto* real = std::get_if<DataType>(&column.type))
      return *real == DataType::float32 ? arrow::float32() : arrow::float64();
    return classes_->type();
  }

  void open_parquet() {
    // A row group waits in memory until it is full.
    constexpr Index group_values = Index{2} << 20;
    parquet::WriterProperties::Builder properties;
    properties
        .max_row_group_length(
            std::clamp<Index>(group_values / schema_->num_fields(), 4096, 1 << 20))
        ->compression(arrow::Compression::SNAPPY)
        ->enable_page_checksum();
    for (const auto& field : schema_->fields()) {
      // Posteriors neither repeat nor compress, and their range in a page tells nothing.
      if (!arrow::is_floating(field->type()->id())) continue;
      properties.disable_dictionary(field->name())
          ->disable_statistics(field->name())
          ->compression(field->name(), arrow::Compression::UNCOMPRESSED);
    }
    parquet_ = checked(parquet::arrow::FileWriter::Open(
        *schema_, arrow::default_memory_pool(), file_, properties.build(),
        parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  }

  void open_ipc() {
    arrow::ipc::IpcWriteOptions options;
    options.emit_dictionary_deltas = format_ == ArrowFormat::ipc_file;
    ipc_ = checked(format_ == ArrowFormat::ipc_file
                       ? arrow::ipc::MakeFileWriter(file_, schema_, options)
                       : arrow::ipc::MakeStreamWriter(file_, schema_, options));
  }

  /// Later input files may have a kept column in another type, which is taken if no value changes.
  ArrowArray conformed(ArrowArray array, int column) {
    const ArrowType& type = schema_->field(column)->type();
    if (!array->type()->Equals(type)) {
      const auto alike = [&](auto test) {
        return test(*plain_type(array->type())) && test(*plain_type(type));
      };
      try {
        if (!alike(holds_text) &&
            !alike([](const arrow::DataType& one) { return arrow::is_integer(one.id()); }) &&
            array->type_id() != arrow::Type::NA)
          throw ArrowFailure("unlike types");
        array = cast(plain_array(array), type, true);
      } catch (const ArrowFailure&) {
        throw DataError(fmt::format(
            "the kept column '{}' is {} in the first input and {} in a later one; give it one "
            "type, or write CSV",
            schema_->field(column)->name(), type->ToString(), array->type()->ToString()));
      }
    }
    return format_ == ArrowFormat::ipc_file && type->id() == arrow::Type::DICTIONARY
               ? with_growing_dictionary(array, dictionaries_[column])
               : array;
  }

  /// An IPC file may add to a dictionary, but not replace it.
  static ArrowArray with_growing_dictionary(const ArrowArray& array, ArrowArray& so_far) {
    const auto& coded = static_cast<const arrow::DictionaryArray&>(*array);
    if (!so_far) so_far = coded.dictionary();
    if (so_far->Equals(coded.dictionary())) return array;
    const auto unifier = checked(arrow::DictionaryUnifier::Make(so_far->type()));
    std::shared_ptr<arrow::Buffer> new_places;
    checked(unifier->Unify(*so_far));
    checked(unifier->Unify(*coded.dictionary(), &new_places));
    checked(unifier->GetResultWithIndexType(coded.indices()->type(), &so_far));
    return checked(coded.Transpose(array->type(), so_far, new_places->data_as<std::int32_t>()));
  }

  std::string name_;
  ArrowFormat format_;
  std::shared_ptr<ArrowWritable> file_;
  ArrowArray classes_;
  std::vector<ArrowArray> dictionaries_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<parquet::arrow::FileWriter> parquet_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> ipc_;
};

}  // namespace

std::unique_ptr<TableSink> open_arrow_sink(const std::filesystem::path& path, ArrowFormat format,
                                           const TableLayout& layout) {
  return std::make_unique<ArrowSink>(path, format, layout);
}

}  // namespace batchbayes::detail
