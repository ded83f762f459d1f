// docs/model-file.md describes this format. Every later release has to open what this one writes.

#include <algorithm>
#include <cmath>

#include <batchbayes/model.hpp>
#include <batchbayes/model_traits.hpp>
#include <batchbayes/option_table.hpp>

#include "core/model/model_data.hpp"
#include "io/models/described_file.hpp"

namespace batchbayes {
namespace {

using detail::ModelData;
using nlohmann::json;

constexpr detail::FileFormat format{"batchbayes model", 6};
constexpr const char* statistics_prefix = "statistics.";

json options_to_json(FitOptions options) {
  json stored;
  for (const Option& option : fit_option_table(options)) {
    std::visit(
        [&]<class T>(const T& value) {
          json& entry = stored[std::string(option.name)];
          if constexpr (!std::same_as<T, std::monostate>) entry = value;
        },
        option.field.get());
  }
  stored.erase("model");
  return stored;
}

OptionValue option_value(const json& stored) {
  if (stored.is_null()) return {};
  if (stored.is_boolean()) return stored.get<bool>();
  if (stored.is_number_integer()) return stored.get<Index>();
  if (stored.is_number()) return stored.get<double>();
  if (stored.is_string()) return stored.get<std::string>();
  if (stored.empty() || stored.front().is_number()) return stored.get<std::vector<double>>();
  return stored.get<std::vector<std::string>>();
}

/// An option that is younger than the file keeps its default.
FitOptions options_from_json(ModelKind model, const json::object_t& stored) {
  FitOptions options;
  const Options table = fit_option_table(options);
  for (const auto& [name, value] : stored) {
    if (const Option* option = find_option(table, name)) option->set(option_value(value));
  }
  options.model = model;
  options.validate();
  return options;
}

Index covariance_count(const ModelData& model) {
  return model.covariance_of(model.class_count() - 1) + 1;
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
  const bool logistic = traits_of(model.options.model).is_discriminative();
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
  if (!traits_of(kind).has_counts()) return families.empty() && model.categories.empty();
  const bool categorical = has_family(model, Family::categorical);
  if (std::ssize(families) != model.feature_count() ||
      model.categories.size() != (categorical ? families.size() : 0))
    return false;
  for (std::size_t j = 0; j < families.size(); ++j) {
    if (families[j] == Family::automatic ||
        (families[j] == Family::multinomial) != (traits_of(kind).family == Family::multinomial))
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

/// Calls `visit(name, values)` for each tensor that may be absent, and otherwise has one value a
/// feature.
template <class Profile>
void for_each_of_profile(Profile& profile, auto visit) {
  visit("training_means", profile.means);
  visit("training_deviations", profile.deviations);
  visit("training_missing", profile.missing);
}

/// JSON writes an offset of -inf as null.
json calibration_to_json(const Calibration* calibration) {
  if (calibration == nullptr) return {};
  return {{"temperature", calibration->temperature},
          {"offsets", calibration->offsets},
          {"priors", calibration->priors},
          {"held_out", calibration->held_out.size()}};
}

std::optional<Calibration> read_calibration(detail::DescribedFile& file) {
  const json stored = file.version() >= 5 ? file.field("calibration") : json();
  if (stored.is_null()) return std::nullopt;
  Calibration calibration{.temperature = stored.at("temperature"), .priors = stored.at("priors")};
  for (const json& offset : stored.at("offsets"))
    calibration.offsets.push_back(offset.is_null() ? -std::numeric_limits<double>::infinity()
                                                   : offset.get<double>());
  if (const auto count = stored.at("held_out").get<Index>(); count != 0) {
    calibration.held_out = file.read("held_out", {count});
    calibration.held_out_weights = file.read("held_out_weights", {count});
  }
  return calibration;
}

detail::JsonFields fields_of(const Model& whole) {
  const ModelData& model = whole.data();
  return {{"note", whole.note()},
          {"calibration", calibration_to_json(whole.calibration())},
          {"shares_covariance", model.shares_covariance},
          {"ranks", ranks_to_json(model)},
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
        options_from_json(file.description().model, file.field("options").get<json::object_t>());
    if (file.version() >= 2) file.field("chosen_shrinkage").get_to(model.chosen_shrinkage);
    if (file.version() >= 4) file.field("shares_covariance").get_to(model.shares_covariance);
    file.field("categories").get_to(model.categories);
    model.convergence = convergence_from_json(file.field("convergence"));
    file.field("dropped_features").get_to(model.dropped);
    file.field("warnings").get_to(model.warnings);
  });
  if (model.classes.empty()) file.throw_damaged("it has no classes");
  if (!has_sound_families(model)) file.throw_damaged("its families contradict its kind");
  if (model.shares_covariance && !traits_of(model.options.model).has_class_matrices())
    file.throw_damaged("its covariances contradict its kind");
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
  if (traits_of(model.options.model).of_complements &&
      std::ranges::count(model.probabilities, 0) > 0)
    return false;
  for (const detail::LowRank& covariance : model.low_rank) {
    if (!non_negative(covariance.noise)) return false;
  }
  const Index chosen = model.options.shrinkage_rule == ShrinkageRule::by_class
                           ? model.class_count()
                           : covariance_count(model);
  if (std::ssize(model.chosen_shrinkage) !=
      (model.options.shrinkage_rule == ShrinkageRule::fixed ? 0 : chosen))
    return false;
  return any_class && model.profile.means.size() == model.profile.deviations.size() &&
         non_negative(model.priors) && non_negative(model.class_weights) &&
         non_negative(model.variances) && non_negative(model.probabilities) &&
         non_negative(model.complements) && non_negative(model.row_totals) &&
         non_negative(model.category_probabilities) &&
         std::all_of(model.dropped.begin(), model.dropped.end(),
                     [&](Index j) { return j >= 0 && j < model.feature_count(); });
}

void serialise(const Model& model, const detail::ByteSink& write) {
  const ModelData& data = model.data();
  std::vector<detail::TensorParts> tensors;
  for_each_tensor(
      data, !data.standard_errors.empty(),
      [&](const char* name, const std::vector<Index>& shape, const std::vector<double>& values) {
        tensors.push_back({name, shape, {values}});
      });
  add_covariances(data, tensors);
  const auto add = [&](const char* name, const std::vector<double>& values) {
    if (!values.empty()) tensors.push_back({name, {std::ssize(values)}, {values}});
  };
  for_each_of_profile(data.profile, add);
  if (const Calibration* calibration = model.calibration()) {
    add("held_out", calibration->held_out);
    add("held_out_weights", calibration->held_out_weights);
  }
  detail::Contents contents(format, {data.options.model, data.schema, data.classes},
                            fields_of(model), std::move(tensors));
  if (!model.statistics()) return contents.write_to(write);
  detail::with_contents_of(*model.statistics(), [&](detail::Contents statistics) {
    contents.embed(statistics_prefix, std::move(statistics));
    contents.write_to(write);
  });
}

Model deserialise(detail::InputFile input, std::string* checksum = nullptr) {
  detail::DescribedFile file(std::move(input), format);
  ModelData model = read_description(file);
  for_each_tensor(model, file.has("standard_errors"),
                  [&](const char* name, const std::vector<Index>& shape,
                      std::vector<double>& values) { values = file.read(name, shape); });
  if (traits_of(model.options.model).has_matrices()) read_covariances(file, model);
  for_each_of_profile(model.profile, [&](const char* name, std::vector<double>& values) {
    if (file.has(name)) values = file.read(name, {model.feature_count()});
  });
  if (!is_consistent(model)) file.throw_damaged("its parameters contradict each other");
  if (checksum != nullptr) *checksum = file.metadata("checksum");
  std::string note;
  if (file.version() >= 3) file.parsing([&] { file.field("note").get_to(note); });
  Model whole = Model(std::move(model)).with_note(std::move(note));
  file.parsing([&] { whole = whole.with_calibration(read_calibration(file)); });
  if (!file.has_metadata(std::string(statistics_prefix) + "format")) return whole;
  const auto statistics =
      std::make_shared<const Statistics>(detail::read_embedded_statistics(file, statistics_prefix));
  file.parsing([&] { whole = whole.with_statistics(statistics); });
  return whole;
}

}  // namespace

void save_model(const Model& model, const std::filesystem::path& path) {
  detail::save_to_file(path, format, [&](const auto& write) { serialise(model, write); });
}

std::string model_to_bytes(const Model& model) {
  return detail::save_to_bytes([&](const auto& write) { serialise(model, write); });
}

Model load_model(const std::filesystem::path& path) { return deserialise(detail::InputFile(path)); }

Model detail::load_model(InputFile file) { return deserialise(std::move(file)); }

bool detail::is_model_file(InputFile& file) { return has_format(file, format.name); }

Model load_model_and_checksum(const std::filesystem::path& path, std::string& checksum) {
  return deserialise(detail::InputFile(path), &checksum);
}

std::string checksum_of(const Model& model) {
  std::string checksum;
  serialise(model, [&](std::string_view piece) {
    if (checksum.empty()) checksum = detail::checksum_in_header(piece);
  });
  return checksum;
}

Model model_from_bytes(std::string_view bytes) {
  return deserialise(detail::InputFile::in_memory(bytes, "the saved model"));
}

}  // namespace batchbayes
