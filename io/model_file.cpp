// docs/model-file.md describes this format. Every later release has to open what this one writes.

#include <algorithm>

#include <batchbayes/model.hpp>

#include "core/model_data.hpp"
#include "io/described_file.hpp"

namespace batchbayes {
namespace {

using detail::ModelData;
using nlohmann::json;

constexpr detail::FileFormat format{"batchbayes model", 2};

json options_to_json(const FitOptions& options) {
  return {{"priors", options.priors},
          {"uniform_priors", options.uniform_priors},
          {"prior_smoothing", options.prior_smoothing},
          {"divisor", to_string(options.divisor)},
          {"pooling", options.pooling},
          {"shrinkage", options.shrinkage},
          {"shrinkage_target", to_string(options.shrinkage_target)},
          {"ridge", options.ridge},
          {"var_smoothing", options.var_smoothing ? json(*options.var_smoothing) : json()},
          {"components", options.components},
          {"alpha", options.alpha},
          {"binarize", options.binarize},
          {"l2", options.l2},
          {"class_weights", options.class_weights},
          {"balanced_classes", options.balanced_classes},
          {"tolerance", options.tolerance},
          {"max_iterations", options.max_iterations},
          {"shrinkage_rule", to_string(options.shrinkage_rule)},
          {"rank", options.rank},
          {"centroid_shrinkage",
           options.centroid_shrinkage ? json(*options.centroid_shrinkage) : json()},
          {"unit_length", options.unit_length}};
}

FitOptions options_from_json(ModelKind model, const json& stored, int version) {
  FitOptions options{
      .model = model,
      .priors = stored.at("priors").get<std::vector<double>>(),
      .uniform_priors = stored.at("uniform_priors").get<bool>(),
      .prior_smoothing = stored.at("prior_smoothing").get<double>(),
      .divisor = parse_divisor(stored.at("divisor").get<std::string>()),
      .pooling = stored.at("pooling").get<double>(),
      .shrinkage = stored.at("shrinkage").get<double>(),
      .shrinkage_target = parse_shrinkage_target(stored.at("shrinkage_target").get<std::string>()),
      .ridge = stored.at("ridge").get<double>(),
      .components = stored.at("components").get<Index>(),
      .alpha = stored.at("alpha").get<double>(),
      .binarize = stored.at("binarize").get<double>(),
      .l2 = stored.at("l2").get<double>(),
      .class_weights = stored.at("class_weights").get<std::vector<double>>(),
      .balanced_classes = stored.at("balanced_classes").get<bool>(),
      .tolerance = stored.at("tolerance").get<double>(),
      .max_iterations = stored.at("max_iterations").get<int>()};
  if (!stored.at("var_smoothing").is_null()) {
    options.var_smoothing = stored.at("var_smoothing").get<double>();
  }
  if (version >= 2) {
    options.shrinkage_rule = parse_shrinkage_rule(stored.at("shrinkage_rule").get<std::string>());
    options.rank = stored.at("rank").get<Index>();
    options.unit_length = stored.at("unit_length").get<bool>();
    if (const json& threshold = stored.at("centroid_shrinkage"); !threshold.is_null())
      options.centroid_shrinkage = threshold.get<double>();
  }
  options.validate();
  return options;
}

Index covariance_count(const ModelData& model) {
  return model.covariance_of(model.class_count() - 1) + 1;
}

bool has_whitening(const ModelData& model) {
  return model.options.model == ModelKind::qda || model.options.model == ModelKind::lda;
}

bool has_family(const ModelData& model, Family family) {
  const std::vector<Family>& families = model.schema.families;
  return families.empty() ? family == Family::gaussian
                          : std::count(families.begin(), families.end(), family) > 0;
}

/// Calls `visit(name, shape, values)` for each tensor but the covariances that the description
/// calls for.
template <class Data, class Visit>
void for_each_tensor(Data& model, bool has_standard_errors, Visit visit) {
  const Index classes = model.class_count();
  const Index features = model.feature_count();
  const auto when = [&](bool present, const char* name, const std::vector<Index>& shape,
                        auto& values) {
    if (present) visit(name, shape, values);
  };
  const bool logistic = model.options.model == ModelKind::logistic;
  const bool words = has_family(model, Family::multinomial);
  when(true, "priors", {classes}, model.priors);
  when(true, "class_weights", {classes}, model.class_weights);
  when(has_family(model, Family::gaussian), "means", {classes, features}, model.means);
  when(has_family(model, Family::gaussian), "variances", {covariance_count(model), features},
       model.variances);
  when(words || has_family(model, Family::bernoulli), "probabilities", {classes, features},
       model.probabilities);
  when(has_family(model, Family::bernoulli), "complements", {classes, features}, model.complements);
  when(words, "row_totals", {classes}, model.row_totals);
  when(has_family(model, Family::categorical), "category_probabilities",
       {classes, model.category_starts().back()}, model.category_probabilities);
  when(logistic, "centre", {features}, model.centre);
  when(logistic, "coefficients", {classes, features}, model.coefficients);
  when(logistic, "intercept", {classes}, model.intercept);
  when(logistic && has_standard_errors, "standard_errors", {classes, 1 + features},
       model.standard_errors);
}

json convergence_to_json(const std::optional<Convergence>& convergence) {
  if (!convergence) return {};
  return {{"status", to_string(convergence->status)},
          {"iterations", convergence->iterations},
          {"log_loss", convergence->log_loss}};
}

std::optional<Convergence> convergence_from_json(const json& stored) {
  if (stored.is_null()) return std::nullopt;
  Convergence convergence{FitStatus::not_converged, stored.at("iterations").get<int>(),
                          stored.at("log_loss").get<double>()};
  for (const FitStatus status : {FitStatus::converged, FitStatus::separated}) {
    if (stored.at("status") == to_string(status)) convergence.status = status;
  }
  return convergence;
}

/// Whether the families and categories are ones that this kind of model can have.
bool has_sound_families(const ModelData& model) {
  const std::vector<Family>& families = model.schema.families;
  const ModelKind kind = model.options.model;
  const bool plain =
      has_whitening(model) || kind == ModelKind::gaussian_nb || kind == ModelKind::logistic;
  if (plain) return families.empty() && model.categories.empty();
  const bool categorical = has_family(model, Family::categorical);
  if (std::ssize(families) != model.feature_count() ||
      model.categories.size() != (categorical ? families.size() : 0))
    return false;
  for (std::size_t j = 0; j < families.size(); ++j) {
    if (families[j] == Family::automatic ||
        (families[j] == Family::multinomial) != (kind == ModelKind::multinomial_nb))
      return false;
    if (categorical && families[j] != Family::categorical && !model.categories[j].empty())
      return false;
  }
  return true;
}

/// For each covariance its rank, or null for a triangle; empty if all are triangles.
json ranks_to_json(const ModelData& model) {
  json ranks = json::array();
  for (Index index = 0; index < std::ssize(model.low_rank); ++index)
    ranks.push_back(model.is_low_rank(index) ? json(model.low_rank[index].axes().count) : json());
  return ranks;
}

void add_covariances(const ModelData& model, std::vector<detail::TensorParts>& tensors) {
  std::vector<std::span<const double>> noise;
  std::vector<std::span<const double>> loadings;
  for (const detail::LowRank& covariance : model.low_rank) {
    noise.emplace_back(covariance.noise);
    loadings.emplace_back(covariance.loadings);
  }
  detail::add_blocks(tensors, "whitening", {model.whitening.begin(), model.whitening.end()},
                     detail::packed_size(model.feature_count()));
  detail::add_blocks(tensors, "noise", std::move(noise), model.feature_count());
  detail::add_blocks(tensors, "loadings", std::move(loadings), model.feature_count());
}

void read_covariances(detail::DescribedFile& file, ModelData& model) {
  const Index count = covariance_count(model);
  std::vector<Index> triangles(count, 1);
  std::vector<Index> diagonals(count);
  std::vector<Index> ranks(count);
  file.parsing([&] {
    const json stored = file.version() >= 2 ? file.field("ranks") : json();
    for (Index index = 0; index < count && !stored.empty(); ++index) {
      if (stored.at(index).is_null()) continue;
      stored.at(index).get_to(ranks[index]);
      std::swap(triangles[index], diagonals[index]);
    }
  });
  model.whitening =
      file.read_blocks("whitening", triangles, detail::packed_size(model.feature_count()));
  if (std::count(triangles.begin(), triangles.end(), 1) == count) return;
  auto noise = file.read_blocks("noise", diagonals, model.feature_count());
  auto loadings = file.read_blocks("loadings", ranks, model.feature_count());
  for (Index index = 0; index < count; ++index)
    model.low_rank.push_back({std::move(noise[index]), std::move(loadings[index])});
}

detail::JsonFields fields_of(const ModelData& model) {
  return {{"ranks", ranks_to_json(model)},
          {"chosen_shrinkage", model.chosen_shrinkage},
          {"options", options_to_json(model.options)},
          {"categories", model.categories},
          {"convergence", convergence_to_json(model.convergence)},
          {"dropped_features", model.dropped},
          {"warnings", model.warnings}};
}

ModelData read_description(const detail::DescribedFile& file) {
  ModelData model{.schema = file.description().schema, .classes = file.description().classes};
  file.parsing([&] {
    model.options =
        options_from_json(file.description().model, file.field("options"), file.version());
    if (file.version() >= 2) file.field("chosen_shrinkage").get_to(model.chosen_shrinkage);
    file.field("categories").get_to(model.categories);
    model.convergence = convergence_from_json(file.field("convergence"));
    file.field("dropped_features").get_to(model.dropped);
    file.field("warnings").get_to(model.warnings);
  });
  if (model.classes.empty()) file.throw_damaged("it has no classes");
  if (!has_sound_families(model)) file.throw_damaged("its families contradict its kind");
  return model;
}

/// A checksum shows that a file is as it was written, not that another program wrote it well.
bool is_consistent(const ModelData& model) {
  const auto non_negative = [](const std::vector<double>& values) {
    return values.empty() || *std::min_element(values.begin(), values.end()) >= 0;
  };
  bool any_class = false;
  for (Index k = 0; k < model.class_count(); ++k) {
    if (model.priors[k] > 0 && model.class_weights[k] == 0) return false;
    any_class = any_class || model.priors[k] > 0;
  }
  for (const detail::PackedMatrix& whitening : model.whitening) {
    if (!whitening.empty() &&
        !non_negative(detail::packed_diagonal(whitening, model.feature_count())))
      return false;
  }
  for (const detail::LowRank& covariance : model.low_rank) {
    if (!non_negative(covariance.noise)) return false;
  }
  const Index chosen = model.options.shrinkage_rule == ShrinkageRule::by_class
                           ? model.class_count()
                           : covariance_count(model);
  if (std::ssize(model.chosen_shrinkage) !=
      (model.options.shrinkage_rule == ShrinkageRule::fixed ? 0 : chosen))
    return false;
  return any_class && non_negative(model.priors) && non_negative(model.class_weights) &&
         non_negative(model.variances) && non_negative(model.probabilities) &&
         non_negative(model.complements) && non_negative(model.row_totals) &&
         non_negative(model.category_probabilities) &&
         std::all_of(model.dropped.begin(), model.dropped.end(),
                     [&](Index j) { return j >= 0 && j < model.feature_count(); });
}

}  // namespace

void save_model(const Model& model, const std::filesystem::path& path) {
  const ModelData& data = model.data();
  std::vector<detail::TensorParts> tensors;
  for_each_tensor(
      data, !data.standard_errors.empty(),
      [&](const char* name, const std::vector<Index>& shape, const std::vector<double>& values) {
        tensors.push_back({name, shape, {values}});
      });
  add_covariances(data, tensors);
  detail::save_described(path, format, {data.options.model, data.schema, data.classes},
                         fields_of(data), tensors);
}

Model load_model(const std::filesystem::path& path) {
  detail::DescribedFile file(path, format);
  ModelData model = read_description(file);
  for_each_tensor(model, file.has("standard_errors"),
                  [&](const char* name, const std::vector<Index>& shape,
                      std::vector<double>& values) { values = file.read(name, shape); });
  if (has_whitening(model)) read_covariances(file, model);
  if (!is_consistent(model)) file.throw_damaged("its parameters contradict each other");
  return Model(std::move(model));
}

}  // namespace batchbayes
