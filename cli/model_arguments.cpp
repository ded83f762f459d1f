#include "model_arguments.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace batchbayes::cli {

Arguments gaussian_arguments(FitOptions& options) {
  const auto set_priors = [&](const std::string& text) {
    options.uniform_priors = text == "uniform";
    if (!options.uniform_priors) options.priors = parse_numbers("--priors", text);
  };
  return {
      {"--shrinkage-target",
       [&](const std::string& name) { options.shrinkage_target = parse_shrinkage_target(name); },
       "NAME", "identity (default) or diagonal"},
      {"--ridge", &options.ridge, "R", "0 to 1: toward the unit matrix"},
      {"--rank", &options.rank, "R", "qda, lda: keep R principal axes of each covariance"},
      {"--components", &options.components, "N", "lda: use only the first N Fisher components"},
      {"--centroid-shrinkage",
       [&](const std::string& text) {
         options.centroid_shrinkage = parse_number("--centroid-shrinkage", text);
       },
       "DELTA", "gaussian-nb with --pooling 1: nearest shrunken centroids"},
      {"--var-smoothing",
       [&](const std::string& text) {
         options.var_smoothing = parse_number("--var-smoothing", text);
       },
       "V", "Naive Bayes: add this share of the largest variance to all"},
      {"--priors", set_priors, "P,Q", "uniform, or one for each class; default: the frequencies"},
      {"--prior-smoothing", &options.prior_smoothing, "L", "Added to each class's count"},
      {"--divisor", [&](const std::string& name) { options.divisor = parse_divisor(name); }, "NAME",
       "mle (default) or unbiased"}};
}

std::optional<double> parse_shrinkage(const std::string& text, FitOptions& options) {
  for (const ShrinkageRule rule :
       {ShrinkageRule::ledoit_wolf, ShrinkageRule::oas, ShrinkageRule::by_class}) {
    if (text != to_string(rule)) continue;
    options.shrinkage_rule = rule;
    return std::nullopt;
  }
  try {
    return parse_number("--shrinkage", text);
  } catch (const UsageError&) {
    throw UsageError(fmt::format(
        "--shrinkage is '{}'; give a number from 0 to 1, ledoit-wolf, oas or auto", text));
  }
}

std::vector<double> parse_numbers(std::string_view option, std::string_view text) {
  std::vector<double> values;
  for (std::size_t end = 0; end != std::string_view::npos;
       text.remove_prefix(std::min(end, text.size() - 1) + 1)) {
    end = text.find(',');
    values.push_back(parse_number(option, text.substr(0, end)));
  }
  return values;
}

std::vector<std::string> describe_choices(const Model& model, std::size_t most_names) {
  std::vector<std::string> lines;
  if (const auto chosen = model.chosen_shrinkage(); !chosen.empty()) {
    const auto [least, most] = std::minmax_element(chosen.begin(), chosen.end());
    lines.push_back(
        fmt::format("--shrinkage {} chose {}", to_string(model.options().shrinkage_rule),
                    chosen.size() == 1 ? fmt::format("{:.6g}", *least)
                                       : fmt::format("{:.6g} to {:.6g}, by class", *least, *most)));
  }
  if (model.options().centroid_shrinkage) {
    const std::vector<Index> selected = model.selected_features();
    std::string line = fmt::format("the shrunken centroids keep {} of {} features", selected.size(),
                                   model.feature_count());
    for (std::size_t i = 0; i < std::min(selected.size(), most_names); ++i)
      line += (i == 0 ? ": " : ", ") + model.features()[selected[i]];
    lines.push_back(selected.size() > most_names ? line + ", ...; `batchbayes inspect` lists all"
                                                 : line);
  }
  return lines;
}

}  // namespace batchbayes::cli
