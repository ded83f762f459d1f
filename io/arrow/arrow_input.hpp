#pragma once

#include "io/arrow/arrays.hpp"
#include "io/arrow_module.hpp"

namespace batchbayes::detail {

/// The columns of a Parquet or Arrow IPC file, as arrays. It throws what Arrow reports.
class ArrowInput {
 public:
  virtual ~ArrowInput() = default;
  [[nodiscard]] virtual std::shared_ptr<arrow::Schema> schema() const = 0;
  /// 0 if there is no telling.
  [[nodiscard]] virtual Index rows() const = 0;
  [[nodiscard]] virtual double share_read() const = 0;
  /// Some values from the start, without using them up; null if there are none.
  [[nodiscard]] virtual ArrowArray first_values(int field) = 0;

  /// Comes once, before the two below. The fields ascend, and no others are read.
  virtual void select(std::vector<int> fields) = 0;
  /// An array for each selected field, of `most_rows` unless the file ends first. None at the end.
  virtual std::vector<ArrowArray> read(Index most_rows) = 0;
  virtual Index skip(Index rows) = 0;
};

/// `file` has to outlive the input.
std::unique_ptr<ArrowInput> open_parquet(InputFile& file);
std::unique_ptr<ArrowInput> open_ipc(InputFile& file, ArrowFormat format);

std::unique_ptr<TableSource> open_arrow_source(InputFile file, ArrowFormat format);
std::unique_ptr<TableSink> open_arrow_sink(const std::filesystem::path& path, ArrowFormat format,
                                           const TableLayout& layout);
std::optional<Index> bad_rows_in_parquet(const std::filesystem::path& path);

/// The key of a Parquet file's metadata under which its bad rows are counted.
inline constexpr const char* bad_rows_key = "batchbayes.bad_rows";

}  // namespace batchbayes::detail
