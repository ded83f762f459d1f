// Where a job's rows come from: files, or a table in memory. Such a table arrives by Arrow's C
// stream interface, a stable ABI that pandas, Polars, DuckDB and pyarrow all offer.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <batchbayes/views.hpp>

// The interface's specification fixes these structs and their guards, and has each user declare
// them.
extern "C" {

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t n_buffers;
  std::int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};
#endif
}

namespace batchbayes {

namespace detail {
class Inputs;
}

/// A table that is read as a stream of record batches.
struct TableStream {
  /// Starts a pass over the rows. Whoever calls it releases the stream.
  std::function<void(ArrowArrayStream*)> open;
  bool can_be_read_twice = false;
  Index rows = 0;                     ///< 0 if there is no telling.
  bool empty_text_is_missing = true;  ///< Among categories, as in files.
  std::string name = "the table";     ///< For messages.
};

/// Files, as for `list_data_files`, or else one stream.
struct Tables {
  std::vector<std::filesystem::path> files = {};
  std::optional<TableStream> stream = {};
  /// The library's own: the pipes among the files that it has opened.
  std::shared_ptr<detail::Inputs> inputs = {};

  [[nodiscard]] bool empty() const { return files.empty() && !stream; }
  /// Of the stream or of the first file.
  [[nodiscard]] std::string name() const { return stream ? stream->name : files.at(0).string(); }
  [[nodiscard]] bool can_be_read_twice() const;
};

}  // namespace batchbayes
