// A safetensors container of float64 tensors, with a checksum over the whole file.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/input_file.hpp"

namespace batchbayes::detail {

using Metadata = std::map<std::string, std::string>;

struct TensorParts {
  std::string name;
  std::vector<Index> shape;
  std::vector<std::span<const double>> parts;  ///< Written one after another.
};

/// Adds a matrix made of these blocks of rows, unless there are none.
inline void add_blocks(std::vector<TensorParts>& tensors, std::string name,
                       std::vector<std::span<const double>> blocks, Index columns) {
  Index values = 0;
  for (const auto& block : blocks) values += std::ssize(block);
  if (values > 0)
    tensors.push_back({std::move(name), {values / columns, columns}, std::move(blocks)});
}

/// Takes the bytes of a file, piece by piece.
using ByteSink = std::function<void(std::string_view)>;

void write_tensor_file(const ByteSink& write, Metadata metadata,
                       const std::vector<TensorParts>& tensors);

/// The header is the first piece that `write_tensor_file` writes.
std::string checksum_in_header(std::string_view header);

/// By its header alone, and without using it up.
bool has_format(InputFile& file, std::string_view format);

class TensorFile {
 public:
  /// Checks the structure and the checksum. `format` is the value that the metadata must have under
  /// that key; messages call the file by it.
  TensorFile(InputFile file, std::string format);

  /// From now on, all keys and names are taken to start with this.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }

  [[nodiscard]] const std::string& file_name() const { return file_.name(); }
  [[nodiscard]] const std::string& metadata(const std::string& key) const;
  [[nodiscard]] bool has_metadata(const std::string& key) const {
    return metadata_.contains(prefix_ + key);
  }
  [[nodiscard]] bool has(const std::string& name) const {
    return entries_.contains(prefix_ + name);
  }
  /// The values of a tensor that must have this shape and be finite.
  std::vector<double> read(const std::string& name, const std::vector<Index>& shape);
  /// The same for a matrix, each row on its own.
  std::vector<std::vector<double>> read_rows(const std::string& name, Index rows, Index columns);
  /// The same, in blocks of so many rows each. Without any rows the tensor need not be there.
  std::vector<std::vector<double>> read_blocks(const std::string& name,
                                               std::span<const Index> block_rows, Index columns);

  [[noreturn]] void throw_damaged(std::string_view reason) const;

 private:
  struct Entry {
    std::vector<Index> shape;
    Index offset;  ///< In the file.
  };

  std::string read_header();
  void parse_header(const std::string& header);
  void verify_checksum(std::string header);
  [[nodiscard]] Index offset_of(const std::string& name, const std::vector<Index>& shape) const;
  std::vector<double> read_values(Index offset, Index count);
  [[noreturn]] void throw_other_format() const;

  InputFile file_;
  std::string format_;
  std::string prefix_;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace batchbayes::detail
