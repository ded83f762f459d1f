#pragma once

#include <batchbayes/json.hpp>

namespace batchbayes::cli {

using jobs::Json;
using jobs::json_count;
using jobs::json_rows;
using TextTable = std::vector<std::vector<std::string>>;

/// Prints aligned columns: the first to the left, the others to the right.
void print_table(TextTable rows);

void print_json(const Json& value);

/// Users' text, with escapes in place of the codes that would steer a terminal.
std::string shown(std::string_view text);

}  // namespace batchbayes::cli
