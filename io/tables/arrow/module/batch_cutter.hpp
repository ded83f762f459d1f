// Gives Parquet and IPC input the batch sizes of the job.
#pragma once

#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <deque>
#include <functional>

#include "io/tables/arrow/module/arrays.hpp"
#include "io/tables/arrow/module/checked.hpp"

namespace batchbayes::detail {

/// Cuts a file's record batches, of whatever sizes, into the sizes that are asked for.
class BatchCutter {
 public:
  using Batch = std::shared_ptr<arrow::RecordBatch>;

  /// So many bytes of long values end a batch early.
  static constexpr Index most_bytes = Index{32} << 20;

  /// `next` gives null at the end.
  explicit BatchCutter(std::function<Batch()> next) : next_(std::move(next)) {}

  /// Reads ahead, and returns how many of these rows to `take` at once; 0 only at the end.
  Index ready(Index rows) {
    Index count = 0;
    Index bytes = 0;
    for (std::size_t b = 0; count < rows && bytes < most_bytes && (b < ahead_.size() || fetch());
         ++b) {
      count += ahead_[b]->num_rows();
      bytes += arrow::util::TotalBufferSize(*ahead_[b]);
    }
    return std::min(count, rows);
  }

  /// An array for each column; none at the end.
  std::vector<SharedArray> take(Index rows) {
    std::vector<arrow::ArrayVector> pieces;
    advance(rows, [&](const arrow::RecordBatch& batch, Index count) {
      pieces.resize(batch.num_columns());
      for (int c = 0; c < batch.num_columns(); ++c)
        pieces[c].push_back(batch.column(c)->Slice(0, count));
    });
    std::vector<SharedArray> columns;
    columns.reserve(pieces.size());
    for (const arrow::ArrayVector& some : pieces)
      columns.push_back(some.size() == 1 ? some[0] : checked(arrow::Concatenate(some)));
    return columns;
  }

  Index skip(Index rows) {
    return advance(rows, [](const arrow::RecordBatch& /*batch*/, Index /*count*/) {});
  }

 private:
  /// Queues the next batch that has rows. False at the end.
  bool fetch() {
    while (!has_ended_) {
      const Batch batch = next_();
      has_ended_ = !batch;
      if (has_ended_ || batch->num_rows() == 0) continue;
      ahead_.push_back(batch);
      return true;
    }
    return false;
  }

  template <class Visit>
  Index advance(Index rows, Visit visit) {
    Index done = 0;
    while (done < rows && (!ahead_.empty() || fetch())) {
      const Batch batch = ahead_.front();
      const Index count = std::min(rows - done, batch->num_rows());
      visit(*batch, count);
      done += count;
      ahead_.pop_front();
      if (count < batch->num_rows()) ahead_.push_front(batch->Slice(count));
    }
    return done;
  }

  std::function<Batch()> next_;
  std::deque<Batch> ahead_;
  bool has_ended_ = false;
};

}  // namespace batchbayes::detail
