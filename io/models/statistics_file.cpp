// docs/model-file.md describes this format. Every later release has to open what this one writes.
#include <algorithm>

#include <batchbayes/data_files.hpp>
#include <batchbayes/model_traits.hpp>
#include <batchbayes/statistics.hpp>

#include "core/base/unicode.hpp"
#include "core/statistics/statistics_data.hpp"
#include "core/statistics/survey.hpp"
#include "io/files/format.hpp"
#include "io/models/described_file.hpp"

namespace batchbayes {
namespace {

using detail::ClassMoments;
using detail::ScatterShape;
using detail::StatisticsData;
using nlohmann::json;

constexpr detail::FileFormat format{"batchbayes statistics", 4};

/// Calls `visit(name, width, member)` for each tensor that has a row for each class.
template <class Visit>
void for_each_class_tensor(const StatisticsData& data, Visit visit) {
  const Index features = data.moments.features;
  if (features > 0) visit("means", features, &ClassMoments::mean);
  if (data.moments.shape == ScatterShape::diagonal && features > 0) {
    visit("scatter", features, &ClassMoments::scatter);
    visit("present", features, &ClassMoments::present);
  }
  if (data.slots.layout().slots() > 0)
    visit("counts", data.slots.layout().slots(), &ClassMoments::counts);
}

json counting_to_json(const detail::Slots& slots) {
  if (slots.layout().features == 0) return {};
  json categories = json::array();
  for (const auto& category : slots.categories().all())
    categories.push_back({category.feature, category.name});
  return {{"binarize", slots.layout().threshold},
          {"families", detail::families_to_json(slots.families())},
          {"categories", categories}};
}

detail::Slots counting_from_json(const json& stored, const StatisticsData& data) {
  if (stored.is_null() && data.classes.empty()) return {};
  const FitOptions options{.model = data.kind, .binarize = stored.at("binarize").get<double>()};
  detail::Slots slots(
      options,
      {data.schema.features, {}, 0, detail::families_from_json(stored.at("families"), data.schema)},
      {});
  for (const json& category : stored.at("categories")) {
    const auto feature = category.at(0).get<Index>();
    const Index next_slot = slots.layout().slots();
    if (feature < 0 || feature >= std::ssize(slots.families()) ||
        slots.families()[feature] != Family::categorical ||
        slots.add_category(feature, category.at(1).get<std::string>(), true) != next_slot) {
      throw UsageError("a category is there twice, or has no feature");
    }
  }
  return slots;
}

json provenance_to_json(const std::vector<Provenance>& all) {
  json stored = json::array();
  for (const Provenance& one : all) {
    json inputs = json::array();
    for (const auto& [name, fingerprint] : one.inputs)
      inputs.push_back(json::array({detail::printable(name), fingerprint}));
    stored.push_back({{"inputs", inputs},
                      {"label", one.label},
                      {"weight", one.weight},
                      {"missing", one.missing},
                      {"index_base", detail::index_base_to_json(one.index_base)},
                      {"shard", one.shard},
                      {"shards", one.shards}});
  }
  return stored;
}

Provenance provenance_from_json(const json& stored) {
  Provenance one{{},
                 stored.at("label"),
                 stored.at("weight"),
                 stored.at("missing"),
                 detail::index_base_from_json(stored.at("index_base")),
                 stored.at("shard"),
                 stored.at("shards")};
  for (const json& input : stored.at("inputs")) one.inputs.push_back({input.at(0), input.at(1)});
  if (one.shard < 0 || one.shard >= one.shards) throw UsageError("a shard is out of range");
  return one;
}

/// For each class, whether its rows stand in for a matrix.
std::vector<bool> keeping_classes(const detail::Moments& moments) {
  std::vector<bool> keeps;
  keeps.reserve(moments.classes.size());
  for (const ClassMoments& one : moments.classes)
    keeps.push_back(one.scatter.empty() && moments.pooled_scatter.empty() &&
                    moments.shape != ScatterShape::diagonal);
  return keeps;
}

void add_full_scatter(const detail::Moments& moments, std::vector<detail::TensorParts>& tensors) {
  std::vector<std::span<const double>> matrices{moments.pooled_scatter};
  std::vector<std::span<const double>> rows;
  std::vector<std::span<const double>> weights;
  for (const ClassMoments& one : moments.classes) {
    matrices.emplace_back(one.scatter);
    rows.emplace_back(one.kept_rows);
    weights.emplace_back(one.kept_weights);
  }
  detail::add_blocks(tensors, "scatter", std::move(matrices),
                     detail::packed_size(moments.features));
  detail::add_blocks(tensors, "kept_rows", std::move(rows), moments.features);
  detail::add_blocks(tensors, "kept_weights", std::move(weights), 1);
}

void read_full_scatter(detail::DescribedFile& file, detail::Moments& moments) {
  std::vector<bool> keeps(moments.classes.size());
  if (file.version() >= 2) file.parsing([&] { file.field("keeps_rows").get_to(keeps); });
  if (keeps.size() != moments.classes.size())
    file.throw_damaged("its description contradicts itself");
  moments.starts_with_rows = detail::keeps_rows(0, moments.features);
  const bool pooled = moments.shape == ScatterShape::pooled;
  const Index size = detail::packed_size(moments.features);
  if (pooled && (file.has("scatter") || !moments.starts_with_rows))
    moments.pooled_scatter = file.read("scatter", {1, size});

  std::vector<Index> matrices(keeps.size());
  std::vector<Index> kept(keeps.size());
  for (std::size_t k = 0; k < keeps.size(); ++k) {
    if ((pooled && keeps[k] != moments.pooled_scatter.empty()) ||
        (keeps[k] && !detail::keeps_rows(moments.classes[k].rows, moments.features)))
      file.throw_damaged("its description contradicts itself");
    matrices[k] = keeps[k] || pooled ? 0 : 1;
    kept[k] = keeps[k] ? moments.classes[k].rows : 0;
  }
  auto scatter = file.read_blocks("scatter", matrices, size);
  auto rows = file.read_blocks("kept_rows", kept, moments.features);
  auto weights = file.read_blocks("kept_weights", kept, 1);
  for (std::size_t k = 0; k < keeps.size(); ++k) {
    moments.classes[k].scatter = std::move(scatter[k]);
    moments.classes[k].kept_rows = std::move(rows[k]);
    moments.classes[k].kept_weights = std::move(weights[k]);
  }
}

/// A checksum shows that a file is as it was written, not that another program wrote it well.
bool is_consistent(const detail::Moments& moments) {
  const auto non_negative = [](const std::vector<double>& values) {
    return std::all_of(values.begin(), values.end(), [](double value) { return value >= 0; });
  };
  const auto sound_scatter = [&](const std::vector<double>& scatter) {
    return non_negative(scatter.empty() || moments.shape == ScatterShape::diagonal
                            ? scatter
                            : detail::packed_diagonal(scatter, moments.features));
  };
  constexpr Index most_rows = Index{1} << 44;
  return sound_scatter(moments.pooled_scatter) &&
         std::all_of(moments.classes.begin(), moments.classes.end(), [&](const ClassMoments& one) {
           return one.rows >= 0 && one.rows < most_rows &&
                  (one.rows > 0 ? one.weight > 0 : one.weight == 0) && sound_scatter(one.scatter) &&
                  non_negative(one.present) && non_negative(one.kept_weights) &&
                  non_negative(one.counts);
         });
}

}  // namespace

void detail::with_contents_of(const Statistics& statistics,
                              const std::function<void(Contents)>& use) {
  const StatisticsData& data = statistics.data();
  const Index classes = std::ssize(data.classes);
  std::vector<Index> rows;
  std::vector<double> weights;
  for (const ClassMoments& one : data.moments.classes) {
    rows.push_back(one.rows);
    weights.push_back(one.weight);
  }
  std::vector<detail::TensorParts> tensors{{"class_weights", {classes}, {weights}}};
  if (data.moments.shape != ScatterShape::diagonal) add_full_scatter(data.moments, tensors);
  // A class has no counts for the categories that came after its last rows.
  const std::vector<double> zeros(data.slots.layout().slots());
  for_each_class_tensor(data, [&](const char* name, Index width, auto member) {
    auto& parts = tensors.emplace_back(detail::TensorParts{name, {classes, width}, {}}).parts;
    for (const ClassMoments& one : data.moments.classes) {
      parts.emplace_back(one.*member);
      parts.push_back(std::span(zeros).first(width - (one.*member).size()));
    }
  });
  if (!data.moments.is_finite()) detail::throw_statistics_overflow();
  use(Contents(format, {data.kind, data.schema, data.classes},
               {{"rows", rows},
                {"survey", data.survey ? json::parse(survey_to_json(*data.survey)) : json()},
                {"provenance", provenance_to_json(data.provenance)},
                {"keeps_rows", keeping_classes(data.moments)},
                {"unit_length", data.unit_length},
                {"input_type", to_string(data.input_type)},
                {"counting", counting_to_json(data.slots)}},
               std::move(tensors)));
}

namespace {

void serialise(const Statistics& statistics, const detail::ByteSink& write) {
  detail::with_contents_of(statistics,
                           [&](const detail::Contents& contents) { contents.write_to(write); });
}

Statistics read_from(detail::DescribedFile& file) {
  const auto& [kind, schema, names] = file.description();
  if (traits_of(kind).is_discriminative())
    file.throw_damaged("logistic regression has no statistics");
  StatisticsData data{.kind = kind, .schema = schema, .classes = names};
  std::vector<Index> rows;
  file.parsing([&] {
    file.field("rows").get_to(rows);
    data.input_type = file.field("input_type") == "float32" ? DataType::float32 : DataType::float64;
    data.slots = counting_from_json(file.field("counting"), data);
    data.unit_length = file.version() >= 2 && file.field("unit_length").get<bool>();
    for (const json& one : file.version() >= 3 ? file.field("provenance") : json())
      data.provenance.push_back(provenance_from_json(one));
    if (file.version() < 4 || file.field("survey").is_null()) return;
    // The features follow from the survey.
    data.schema = detail::lossless_schema(
        data.survey.emplace(survey_from_json(file.metadata("survey"))).data());
    if (data.schema.features != file.description().schema.features ||
        !traits_of(data.kind).has_matrices())
      throw UsageError("its features are not those of its survey");
  });
  const Index classes = std::ssize(names);
  const std::vector<double> weights = file.read("class_weights", {classes});
  if (std::ssize(rows) != classes) file.throw_damaged("its description contradicts itself");

  // Memory is taken only for tensors that the file has been seen to hold.
  detail::Moments& moments = data.moments;
  moments.shape = detail::scatter_shape_for(kind);
  moments.features = traits_of(kind).has_gaussians() ? std::ssize(schema.features) : 0;
  for (Index k = 0; k < classes; ++k)
    moments.classes.push_back({.rows = rows[k], .weight = weights[k]});
  if (moments.shape != ScatterShape::diagonal) read_full_scatter(file, moments);
  for_each_class_tensor(data, [&](const char* name, Index width, auto member) {
    auto values = file.read_rows(name, classes, width);
    for (Index k = 0; k < classes; ++k) moments.classes[k].*member = std::move(values[k]);
  });
  if (!is_consistent(moments)) file.throw_damaged("its sums contradict each other");
  return Statistics(std::move(data));
}

Statistics deserialise(detail::InputFile input) {
  detail::DescribedFile file(std::move(input), format);
  return read_from(file);
}

}  // namespace

void save_statistics(const Statistics& statistics, const std::filesystem::path& path) {
  detail::save_to_file(path, format, [&](const auto& write) { serialise(statistics, write); });
}

std::string statistics_to_bytes(const Statistics& statistics) {
  return detail::save_to_bytes([&](const auto& write) { serialise(statistics, write); });
}

Statistics load_statistics(const std::filesystem::path& path) {
  return deserialise(detail::InputFile(path));
}

Statistics statistics_from_bytes(std::string_view bytes) {
  return deserialise(detail::InputFile::in_memory(bytes, "the saved statistics"));
}

Statistics detail::load_statistics(InputFile file) { return deserialise(std::move(file)); }

Statistics detail::read_embedded_statistics(DescribedFile& file, std::string prefix) {
  file.enter(std::move(prefix), format);
  return read_from(file);
}

bool is_statistics_file(const std::filesystem::path& path) {
  return detail::format_by_name(path) == detail::Format::statistics ||
         (can_be_read_twice(path) &&
          detail::format_by_start(detail::InputFile(path).start()) == detail::Format::statistics);
}

}  // namespace batchbayes
