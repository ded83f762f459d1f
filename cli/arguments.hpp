// Arguments that several verbs take.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <vector>

#include <batchbayes/batchbayes.hpp>

#include "command.hpp"

namespace batchbayes::cli {

using Paths = std::vector<std::filesystem::path>;

Arguments joined(std::initializer_list<Arguments> groups);

Argument model_argument(std::filesystem::path& model);
Argument data_argument(Paths& files);
Argument keep_argument(ReadOptions& options);
Argument json_argument(bool& json);
Argument shard_argument(Shard& shard, const std::string& help);
Arguments label_arguments(ReadOptions& options);
/// These two also send warnings to the terminal.
Arguments input_arguments(ReadOptions& options);
Arguments execution_arguments(Execution& execution);

double parse_number(std::string_view option, std::string_view text);

/// An input may be a folder, whose files are all inputs.
void check_output_is_no_input(const std::filesystem::path& output, const Paths& inputs);

}  // namespace batchbayes::cli
