// How the program spells the library's options: as flags, in its help and in messages.
#pragma once

#include <batchbayes/diagnostic.hpp>
#include <batchbayes/option_table.hpp>

namespace batchbayes::cli {

/// "--top-k" for "top_k", and "-o" for "o".
std::string flag_of(std::string_view name);

/// With the models that the option is for, its range and its default.
std::string help_of(const Option& option);

std::string with_flags(const Diagnostic& message);

/// Splits at commas, except within double quotes around an item.
std::vector<std::string> items_of(std::string_view list);

}  // namespace batchbayes::cli
