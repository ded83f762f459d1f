#include <arrow/array.h>
#include <arrow/ipc/reader.h>

#include <deque>

#include "io/tables/arrow/module/batch_cutter.hpp"
#include "io/tables/arrow/module/files.hpp"
#include "io/tables/arrow/module/streams.hpp"

namespace batchbayes::detail {
namespace {

using Batch = BatchCutter::Batch;

arrow::ipc::IpcReadOptions options_for(std::vector<int> fields) {
  arrow::ipc::IpcReadOptions options;
  options.included_fields = std::move(fields);
  options.use_threads = false;
  return options;
}

/// IPC buffers are used as they lie in the file, so a damaged offset would be followed blindly.
Batch validated(Batch batch) {
  if (batch) checked(batch->ValidateFull());
  return batch;
}

bool has_values(const SharedArray& array) { return array->null_count() < array->length(); }

class IpcInput : public ArrowInput {
 public:
  std::vector<SharedArray> read(Index most_rows) final {
    std::vector<SharedArray> columns = cutter_.take(cutter_.ready(most_rows));
    position_ += columns.empty() ? 0 : columns[0]->length();
    return columns;
  }

  Index skip(Index rows) final {
    rows = cutter_.skip(rows);
    position_ += rows;
    return rows;
  }

 protected:
  [[nodiscard]] Index position() const { return position_; }

 private:
  /// Of the selected fields.
  virtual Batch next() = 0;

  BatchCutter cutter_{[this] { return validated(next()); }};
  Index position_ = 0;
};

class IpcFile final : public IpcInput {
 public:
  explicit IpcFile(InputFile& file)
      : file_(random_access_to(file)),
        reader_(open({})),
        schema_(reader_->schema()),
        rows_(checked(reader_->CountRows())) {}

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] double share_read() const override {
    return static_cast<double>(position()) / static_cast<double>(std::max<Index>(rows_, 1));
  }

  SharedArray first_values(int field) override {
    const auto reader = open({field});
    for (int b = 0; b < reader->num_record_batches(); ++b) {
      if (SharedArray values = validated(checked(reader->ReadRecordBatch(b)))->column(0);
          has_values(values))
        return values;
    }
    return nullptr;
  }

  void select(std::vector<int> fields) override { reader_ = open(std::move(fields)); }

 private:
  [[nodiscard]] std::shared_ptr<arrow::ipc::RecordBatchFileReader> open(
      std::vector<int> fields) const {
    return checked(arrow::ipc::RecordBatchFileReader::Open(file_, options_for(std::move(fields))));
  }

  Batch next() override {
    return next_batch_ < reader_->num_record_batches()
               ? checked(reader_->ReadRecordBatch(next_batch_++))
               : nullptr;
  }

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  Index rows_;
  int next_batch_ = 0;
};

class IpcStream final : public IpcInput {
 public:
  explicit IpcStream(InputFile& file)
      : file_(file),
        bytes_(std::make_shared<ArrowReadable>(file)),
        reader_(checked(arrow::ipc::RecordBatchStreamReader::Open(bytes_, options_for({})))) {
    if (const Batch first = validated(fetch())) {
      ahead_.push_back(first);
      if (file.size())
        rows_ = static_cast<Index>(static_cast<double>(first->num_rows()) / file.share_read());
    }
  }

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return reader_->schema(); }
  [[nodiscard]] Index rows() const override { return rows_; }
  [[nodiscard]] double share_read() const override { return file_.share_read(); }

  SharedArray first_values(int field) override {
    for (std::size_t b = 0; b < ahead_.size(); ++b) {
      if (has_values(ahead_[b]->column(field))) return ahead_[b]->column(field);
      if (b + 1 < ahead_.size()) continue;
      if (const Batch more = validated(fetch())) ahead_.push_back(more);
    }
    return nullptr;
  }

  void select(std::vector<int> fields) override { fields_ = std::move(fields); }

  [[nodiscard]] bool lacks_end_marker() const override { return lacks_end_marker_.value_or(false); }

 private:
  Batch fetch() {
    if (lacks_end_marker_) return nullptr;
    if (Batch batch = checked(reader_->Next())) return batch;
    // The reader stops at the marker, and meets the end of the bytes only if there is none.
    lacks_end_marker_ = bytes_->has_met_end();
    if (char more = 0; checked(bytes_->Read(1, &more)) > 0)
      throw DataError(
          file_.name() +
          " goes on after the end of its Arrow stream; give streams that were joined one by one");
    return nullptr;
  }

  Batch next() override {
    const Batch batch = ahead_.empty() ? fetch() : ahead_.front();
    if (!ahead_.empty()) ahead_.pop_front();
    return batch ? checked(batch->SelectColumns(fields_)) : nullptr;
  }

  const InputFile& file_;
  std::shared_ptr<ArrowReadable> bytes_;
  std::optional<bool> lacks_end_marker_;  ///< Set at the end.
  std::shared_ptr<arrow::RecordBatchReader> reader_;
  std::deque<Batch> ahead_;
  std::vector<int> fields_;
  Index rows_ = 0;
};

}  // namespace

std::unique_ptr<ArrowInput> open_ipc(InputFile& file, Format format) {
  if (format == Format::ipc_file) return std::make_unique<IpcFile>(file);
  return std::make_unique<IpcStream>(file);
}

}  // namespace batchbayes::detail
