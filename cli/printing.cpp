#include "printing.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include <batchbayes/diagnostic.hpp>

namespace batchbayes::cli {
namespace {

std::size_t characters(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string shown(std::string_view text) { return Diagnostic(std::string(text)); }

void print_table(TextTable rows) {
  for (auto& row : rows) std::ranges::transform(row, row.begin(), shown);
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t j = 0; j < row.size(); ++j)
      widths[j] = std::max(widths[j], characters(row[j]));
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t j = 0; j < row.size(); ++j) {
      line += j == 0 ? fmt::format("{:<{}}", row[j], widths[j])
                     : fmt::format("  {:>{}}", row[j], widths[j]);
    }
    fmt::print("{}\n", line);
  }
}

void print_json(const Json& value) {
  // JSON escapes only some control codes, unless it keeps to ASCII.
  fmt::print("{}\n", value.dump(2, ' ', isatty(STDOUT_FILENO) != 0));
}

}  // namespace batchbayes::cli
