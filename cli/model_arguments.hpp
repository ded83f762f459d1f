// The options of a fit that `fit` and `tune` share.
#pragma once

#include "arguments.hpp"

namespace batchbayes::cli {

/// All for the Gaussian models but pooling and shrinkage.
Arguments gaussian_arguments(FitOptions& options);

/// Sets the rule if the text names one, and otherwise gives the number.
std::optional<double> parse_shrinkage(const std::string& text, FitOptions& options);

/// With commas between them.
std::vector<double> parse_numbers(std::string_view option, std::string_view text);

/// What the data decided: the shrinkage that a rule chose, and the features that centroids keep.
std::vector<std::string> describe_choices(const Model& model, std::size_t most_names);

}  // namespace batchbayes::cli
