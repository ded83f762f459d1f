#include <fmt/format.h>

#include <numeric>

#include <batchbayes/projection.hpp>
#include <batchbayes/statistics.hpp>

#include "command.hpp"
#include "inspect_columns.hpp"
#include "printing.hpp"
#include "result_text.hpp"

namespace batchbayes::cli {
namespace {

/// As they would be given: a word such as "uniform" stands in the place of its option's numbers.
Json options_to_json(FitOptions options) {
  Json json;
  for (const Option& option : fit_option_table(options)) {
    if (option.name == "model" || !option.part_of.empty()) continue;
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (!std::same_as<T, std::monostate>) json[std::string(option.name)] = value;
        },
        option.field.get());
  }
  if (options.priors.empty()) json["priors"] = options.uniform_priors ? "uniform" : "frequencies";
  if (!options.feature_alphas.empty()) json["alpha"] = options.feature_alphas;
  json.erase("keep_statistics");
  if (options.balanced_classes) json["class_weights"] = "balanced";
  if (options.shrinkage_rule != ShrinkageRule::fixed)
    json["shrinkage"] = to_string(options.shrinkage_rule);
  return json;
}

bool has_low_rank(const Model& model) {
  for (Index k = 0; k < model.class_count() && model.has_gaussian_features(); ++k) {
    if (model.low_rank(k)) return true;
  }
  return false;
}

TextTable class_table(const Model& model) {
  const auto chosen = model.chosen_shrinkage();
  const bool lists_shrinkage = chosen.size() > 1;
  const bool lists_rank = has_low_rank(model);
  TextTable table{{"class", "rows", "prior"}};
  if (lists_shrinkage) table[0].emplace_back("shrinkage");
  if (lists_rank) table[0].emplace_back("rank");
  for (Index k = 0; k < model.class_count(); ++k) {
    table.push_back({model.classes()[k], fmt::format("{:.12g}", model.class_weights()[k]),
                     fmt::format("{:.4f}", model.priors()[k])});
    if (lists_shrinkage) table.back().push_back(fmt::format("{:.6g}", chosen[k]));
    if (!lists_rank) continue;
    const auto rank = model.low_rank(k);
    table.back().push_back(rank ? std::to_string(*rank) : "full");
  }
  return table;
}

std::vector<double> all_variances(const Model& model) {
  std::vector<double> variances;
  for (Index k = 0; k < model.class_count(); ++k) {
    variances.insert(variances.end(), model.variances(k).begin(), model.variances(k).end());
  }
  return variances;
}

/// Those of its features. Prepared ones have none.
std::span<const Family> families_of(const Model& model) {
  return std::span(model.schema().families)
      .first(model.preparation() ? 0 : model.schema().families.size());
}

std::vector<std::string> outcomes_of(const Model& model, Index feature) {
  const Family family = model.schema().families[feature];
  if (family == Family::categorical) return model.categories()[feature];
  if (family == Family::bernoulli) return {"0", "1"};
  return family == Family::multinomial ? std::vector<std::string>{""} : std::vector<std::string>();
}

void add_discrete_features(const Model& model, Json& json) {
  for (Index j = 0; j < std::ssize(families_of(model)); ++j) {
    const std::vector<std::string> outcomes = outcomes_of(model, j);
    json["families"].push_back(to_string(model.schema().families[j]));
    json["probabilities"].push_back(
        outcomes.empty() ? Json() : json_rows(model.probabilities(j), std::ssize(outcomes)));
  }
  if (!model.categories().empty()) json["categories"] = model.categories();
}

/// None unless it is LDA and the class means differ.
std::vector<double> variance_explained(const Model& model) {
  try {
    return fisher_projection(model).variance_explained;
  } catch (const UsageError&) {
    return {};
  }
}

void add_choices(const Model& model, Json& json) {
  if (const auto chosen = model.chosen_shrinkage(); !chosen.empty())
    json["chosen_shrinkage"] = json_rows(chosen, std::ssize(chosen))[0];
  if (model.options().centroid_shrinkage) {
    json["selected_features"] = Json::array();
    for (const Index j : model.selected_features())
      json["selected_features"].push_back(model.features()[j]);
  }
  if (!has_low_rank(model)) return;
  for (Index k = 0; k < model.class_count(); ++k) {
    const auto rank = model.low_rank(k);
    json["low_rank"].push_back(rank ? Json(*rank) : Json());
  }
}

Json to_json(const Model& model) {
  const Index features = model.feature_count();
  Json json{{"model", to_string(model.kind())},
            {"classes", model.classes()},
            {"features", model.features()},
            {"label", model.schema().label.empty() ? Json() : Json(model.schema().label)},
            {"options", options_to_json(model.options())},
            {"class_weights", json_rows(model.class_weights(), model.class_count(), json_count)[0]},
            {"priors", json_rows(model.priors(), model.class_count())[0]}};
  if (!model.schema().missing.empty()) json["missing"] = model.schema().missing;
  if (model.statistics())
    json["statistics"] = {{"readable_rows", model.statistics()->readable_rows()}};
  if (model.preparation()) json["columns"] = columns_to_json(*model.preparation());
  if (const Calibration* calibration = model.calibration()) {
    const std::vector<double>& weights = calibration->held_out_weights;
    json["calibration"] = {
        {"temperature", calibration->temperature},
        {"offsets", calibration->offsets},
        {"rows", json_count(std::accumulate(weights.begin(), weights.end(), 0.0))}};
  }
  if (!model.means().empty()) json["means"] = json_rows(model.means(), features);
  if (model.has_gaussian_features()) json["variances"] = json_rows(all_variances(model), features);
  add_discrete_features(model, json);
  add_choices(model, json);
  if (traits_of(model.kind()).has_pooled_matrix())
    json["variance_explained"] = variance_explained(model);
  if (const auto& convergence = model.convergence()) {
    json["convergence"] = {{"status", to_string(convergence->status)},
                           {"iterations", convergence->iterations},
                           {"log_loss", convergence->log_loss}};
  }
  if (model.is_linear()) {
    const LinearCoefficients linear = model.linear_coefficients();
    json["coefficients"] = json_rows(linear.coefficients, features);
    json["intercept"] = linear.intercept;
    if (!linear.intercept_errors.empty()) {
      json["standard_errors"] = {{"coefficients", json_rows(linear.coefficient_errors, features)},
                                 {"intercept", linear.intercept_errors}};
    }
  }
  json["dropped_features"] = Json::array();
  for (const Index j : model.dropped_features())
    json["dropped_features"].push_back(model.features()[j]);
  json["warnings"] = model.warnings();
  return json;
}

/// A table with a column for each class, cut to what a screen shows.
class ByClass {
 public:
  ByClass(const std::string& title, std::span<const std::string> classes)
      : table_{{title}}, cut_(classes.size() > most_classes) {
    table_[0].insert(table_[0].end(), classes.begin(),
                     classes.begin() + std::min<Index>(std::ssize(classes), most_classes));
  }

  void add(const std::string& name, const double* first, Index stride) {
    if (table_.size() > most_rows) {
      cut_ = true;
      return;
    }
    table_.emplace_back(1, name);
    for (Index k = 0; k + 1 < std::ssize(table_[0]); ++k)
      table_.back().push_back(fmt::format("{:.6g}", first[k * stride]));
  }

  void print() const {
    if (table_.size() == 1) return;
    fmt::print("\n");
    print_table(table_);
    if (cut_) fmt::print("... --json has the rest\n");
  }

 private:
  static constexpr std::size_t most_classes = 12;
  static constexpr std::size_t most_rows = 40;
  TextTable table_;
  bool cut_;
};

/// Leaves out discrete features.
void print_by_feature(const std::string& title, const Model& model,
                      std::span<const std::string> classes, std::span<const double> values,
                      std::span<const double> intercept = {}) {
  const std::span<const Family> families = families_of(model);
  ByClass table(title, classes);
  if (!intercept.empty()) table.add("(intercept)", intercept.data(), 1);
  for (Index j = 0; j < model.feature_count() && !values.empty(); ++j) {
    if (families.empty() || families[j] == Family::gaussian)
      table.add(model.features()[j], &values[j], model.feature_count());
  }
  table.print();
}

void print_probabilities(const Model& model) {
  ByClass table("probability", model.classes());
  for (Index j = 0; j < std::ssize(families_of(model)); ++j) {
    const std::vector<std::string> outcomes = outcomes_of(model, j);
    const std::vector<double> probabilities = model.probabilities(j);
    for (Index i = model.schema().families[j] == Family::bernoulli ? 1 : 0;
         i < std::ssize(outcomes); ++i) {
      table.add(model.features()[j] + (outcomes[i].empty() ? "" : " = " + outcomes[i]),
                &probabilities[i], std::ssize(outcomes));
    }
  }
  table.print();
}

void print_summary(const Model& model) {
  fmt::print("{} with {} features and {} classes\n", to_string(model.kind()), model.feature_count(),
             model.class_count());
  if (!model.schema().label.empty()) fmt::print("label: {}\n", shown(model.schema().label));
  if (!model.schema().missing.empty())
    fmt::print("missing: {}\n", shown(fmt::to_string(fmt::join(model.schema().missing, ", "))));
  const Json options = options_to_json(model.options());
  const Json defaults = options_to_json({});
  for (const auto& [name, value] : options.items()) {
    if (defaults.contains(name) && defaults[name] == value) continue;
    fmt::print("{}: {}\n", name, value.is_string() ? value.get<std::string>() : value.dump());
  }
  if (const auto& convergence = model.convergence()) {
    fmt::print("{} after {} iterations, at a log loss of {:.6g}\n", to_string(convergence->status),
               convergence->iterations, convergence->log_loss);
  }
  if (const auto shares = variance_explained(model); !shares.empty()) {
    fmt::print("variance explained: {:.4f}\n",
               fmt::join(std::span(shares).first(std::min<std::size_t>(shares.size(), 10)), ", "));
  }
  for (const std::string& line : describe_choices(model, model.features().size()))
    fmt::print("{}\n", shown(line));
  if (model.statistics())
    fmt::print("it has kept its statistics, which hold {} training rows as they are\n",
               model.statistics()->readable_rows());
  for (const std::string& warning : model.warnings()) fmt::print("warning: {}\n", shown(warning));

  fmt::print("\n");
  print_table(class_table(model));
  if (model.preparation()) print_columns(*model.preparation());
  if (model.has_gaussian_features()) {
    print_by_feature("mean", model, model.classes(), model.means());
    print_by_feature("variance", model, model.classes(), all_variances(model));
  }
  print_probabilities(model);
  if (!model.is_linear()) return;
  const LinearCoefficients linear = model.linear_coefficients();
  const auto scored = std::span(model.classes()).last(linear.intercept.size());
  print_by_feature("coefficient", model, scored, linear.coefficients, linear.intercept);
  print_by_feature("standard error", model, scored, linear.coefficient_errors,
                   linear.intercept_errors);
}

class Inspect final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {
        "inspect", "Show what a model holds", "batchbayes inspect iris.model --json", {"MODEL"}};
  }

  Options options() override {
    return {model_argument(model_file_),
            json_option(json_),
            {"checksum", &only_checksum_, "",
             "Print only the checksum, which its predictions carry too"}};
  }

  void run() override {
    std::string checksum;
    const Model model = load_model_and_checksum(model_file_, checksum);
    if (only_checksum_) {
      fmt::print("{}\n", json_ ? Json(checksum).dump() : checksum);
    } else if (json_) {
      print_json(to_json(model));
    } else {
      print_summary(model);
    }
  }

 private:
  std::filesystem::path model_file_;
  bool json_ = false;
  bool only_checksum_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace batchbayes::cli
