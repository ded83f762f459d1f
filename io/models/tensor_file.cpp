#include "io/models/tensor_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include <batchbayes/limits.hpp>

#include "core/base/finite.hpp"
#include "core/base/say.hpp"
#include "io/files/checksum.hpp"
#include "io/files/stored_file.hpp"
#include "io/models/shallow_json.hpp"

namespace batchbayes::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr Index length_bytes = 8;
constexpr Index value_bytes = 8;

constexpr std::string_view checksum_lead = R"("checksum":"xxh3-64:)";
constexpr std::string_view blank_checksum = "0000000000000000";

template <class T>
std::string_view bytes_of(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

std::string with_length(const std::string& header) {
  const std::uint64_t length = header.size();
  return std::string(bytes_of<std::uint64_t>({&length, 1})) + header;
}

}  // namespace

void write_tensor_file(const ByteSink& write, Metadata metadata,
                       const std::vector<TensorParts>& tensors) {
  metadata["checksum"] = fmt::format("xxh3-64:{}", blank_checksum);
  nlohmann::json index{{"__metadata__", metadata}};
  std::vector<std::string_view> data;
  std::size_t end = 0;
  for (const TensorParts& tensor : tensors) {
    const std::size_t start = end;
    for (const auto part : tensor.parts) end += data.emplace_back(bytes_of(part)).size();
    index[tensor.name] = {
        {"dtype", "F64"}, {"shape", tensor.shape}, {"data_offsets", {start, end}}};
  }
  std::string header = index.dump();
  if (std::ssize(header) > limits::model_header_bytes - value_bytes) {
    throw DataError(
        say("the names of the features, classes and categories take over 100 MB; leave columns of "
            "ids out{}",
            if_offered(say(" with [[ignore]]"))));
  }
  header.resize((header.size() + value_bytes - 1) / value_bytes * value_bytes, ' ');
  header = with_length(header);

  Checksum checksum;
  checksum.add(header);
  for (const std::string_view part : data) checksum.add(part);
  header.replace(header.find(checksum_lead) + checksum_lead.size(), blank_checksum.size(),
                 checksum.digits());

  write(header);
  for (const std::string_view part : data) write(part);
}

std::string checksum_in_header(std::string_view header) {
  return fmt::format("xxh3-64:{}", header.substr(header.find(checksum_lead) + checksum_lead.size(),
                                                 blank_checksum.size()));
}

bool has_format(InputFile& file, std::string_view format) {
  Index length = 0;
  file.peek(length_bytes).copy(reinterpret_cast<char*>(&length), length_bytes);
  return file.peek(length_bytes + std::clamp<Index>(length, 0, limits::model_header_bytes))
             .find(fmt::format(R"("format":"{}")", format)) != std::string_view::npos;
}

TensorFile::TensorFile(InputFile file, std::string format)
    : file_(std::move(file)), format_(std::move(format)) {
  const std::string header = read_header();
  try {
    parse_header(header);
  } catch (const nlohmann::json::exception&) {
    throw_damaged("its header cannot be parsed");
  }
  verify_checksum(with_length(header));
}

std::string TensorFile::read_header() {
  file_.make_seekable();
  if (file_.stored() != nullptr) file_.stored()->fetch_all();
  const Index size = file_.size().value_or(0);
  if (size <= length_bytes) throw_damaged(size == 0 ? "it is empty" : "it is cut short");
  Index length = 0;
  char opening = 0;
  file_.read_at(0, &length, length_bytes);
  file_.read_at(length_bytes, &opening, 1);
  if (opening != '{' || length < 0 || length > limits::model_header_bytes) throw_other_format();
  if (length > size - length_bytes) throw_damaged("it is cut short");
  std::string header(length, ' ');
  file_.read_at(length_bytes, header.data(), length);
  return header;
}

void TensorFile::parse_header(const std::string& header) {
  nlohmann::json index = parse_shallow_json(header);
  if (!index.contains("__metadata__")) throw_other_format();
  metadata_ = index.at("__metadata__").get<Metadata>();
  if (metadata_["format"] != format_) throw_other_format();
  index.erase("__metadata__");

  const Index data_start = length_bytes + std::ssize(header);
  const Index data_bytes = file_.size().value_or(0) - data_start;
  for (const auto& [name, entry] : index.items()) {
    const auto shape = entry.at("shape").get<std::vector<Index>>();
    const auto start = entry.at("data_offsets").at(0).get<Index>();
    const auto end = entry.at("data_offsets").at(1).get<Index>();
    Index bytes = value_bytes;
    for (const Index extent : shape) {
      if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) bytes = -1;
    }
    if (entry.at("dtype") != "F64" || start < 0 || end < start || end - start != bytes) {
      throw_damaged(fmt::format("the entry for '{}' contradicts itself", name));
    }
    if (end > data_bytes) throw_damaged("it is cut short");
    entries_[name] = {shape, data_start + start};
  }
}

void TensorFile::verify_checksum(std::string header) {
  const std::size_t lead = header.find(checksum_lead);
  if (lead == std::string::npos) throw_damaged("it has no checksum");
  const std::string stated = header.substr(lead + checksum_lead.size(), blank_checksum.size());
  const Index offset = std::ssize(header);
  header.replace(lead + checksum_lead.size(), blank_checksum.size(), blank_checksum);

  Checksum checksum;
  checksum.add(header);
  checksum.add(file_, offset, file_.size().value_or(0));
  if (checksum.digits() != stated) throw_damaged("its checksum does not match");
}

const std::string& TensorFile::metadata(const std::string& key) const {
  const auto found = metadata_.find(prefix_ + key);
  if (found == metadata_.end()) throw_damaged(fmt::format("it lacks '{}'", key));
  return found->second;
}

Index TensorFile::offset_of(const std::string& name, const std::vector<Index>& shape) const {
  const auto found = entries_.find(prefix_ + name);
  if (found == entries_.end() || found->second.shape != shape) {
    throw_damaged(fmt::format("'{}' is missing or has the wrong shape", name));
  }
  return found->second.offset;
}

std::vector<double> TensorFile::read_values(Index offset, Index count) {
  std::vector<double> values(count);
  file_.read_at(offset, values.data(), count * value_bytes);
  if (!all_finite(values)) {
    throw_damaged("it holds a value that is not finite");
  }
  return values;
}

std::vector<double> TensorFile::read(const std::string& name, const std::vector<Index>& shape) {
  const Index offset = offset_of(name, shape);
  Index count = 1;
  for (const Index extent : shape) count *= extent;
  return read_values(offset, count);
}

std::vector<std::vector<double>> TensorFile::read_rows(const std::string& name, Index rows,
                                                       Index columns) {
  const Index offset = offset_of(name, {rows, columns});
  std::vector<std::vector<double>> values;
  values.reserve(rows);
  for (Index row = 0; row < rows; ++row) {
    values.push_back(read_values(offset + row * columns * value_bytes, columns));
  }
  return values;
}

std::vector<std::vector<double>> TensorFile::read_blocks(const std::string& name,
                                                         std::span<const Index> block_rows,
                                                         Index columns) {
  Index rows = 0;
  for (const Index count : block_rows) {
    if (count < 0 || __builtin_add_overflow(rows, count, &rows))
      throw_damaged("its description contradicts itself");
  }
  std::vector<std::vector<double>> blocks(block_rows.size());
  if (rows == 0) return blocks;
  Index offset = offset_of(name, {rows, columns});
  for (std::size_t i = 0; i < blocks.size(); offset += block_rows[i++] * columns * value_bytes)
    blocks[i] = read_values(offset, block_rows[i] * columns);
  return blocks;
}

void TensorFile::throw_damaged(std::string_view reason) const {
  throw FileError(fmt::format("{} is damaged: {}; restore it from a copy, or make it again",
                              file_.name(), reason));
}

void TensorFile::throw_other_format() const {
  throw FileError(
      fmt::format("{} is not a {}, or its start is damaged; check the name and the "
                  "order of the arguments",
                  file_.name(), format_));
}

}  // namespace batchbayes::detail
