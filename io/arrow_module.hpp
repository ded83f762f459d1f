// Parquet and Arrow IPC are in a module, since Arrow is large, optional, and slow to load.
#pragma once

#include "io/table_sink.hpp"
#include "io/table_source.hpp"

namespace batchbayes::detail {

enum class ArrowFormat { parquet, ipc_file, ipc_stream };

/// By a file's first bytes, or else by its name.
std::optional<ArrowFormat> arrow_format_of(const std::filesystem::path& path,
                                           std::string_view start);

class ArrowFormats {
 public:
  virtual ~ArrowFormats() = default;
  [[nodiscard]] virtual std::unique_ptr<TableSource> open(InputFile file,
                                                          ArrowFormat format) const = 0;
  [[nodiscard]] virtual std::unique_ptr<TableSink> create(const std::filesystem::path& path,
                                                          ArrowFormat format,
                                                          const TableLayout& layout) const = 0;
  /// What a Parquet sink was committed with; none if the file is damaged.
  [[nodiscard]] virtual std::optional<Index> bad_rows_in(
      const std::filesystem::path& path) const = 0;
};

/// Throws `FileError` if the module is not there. `needed_by` is the file or folder at hand.
const ArrowFormats& arrow_formats(std::string_view needed_by);

}  // namespace batchbayes::detail
