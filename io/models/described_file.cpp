#include "io/models/described_file.hpp"

#include <fmt/core.h>

#include <batchbayes/execution.hpp>
#include <batchbayes/limits.hpp>
#include <batchbayes/preparation.hpp>

#include "core/rows/checks.hpp"
#include "io/files/output_file.hpp"
#include "io/files/text.hpp"
#include "io/models/shallow_json.hpp"

namespace batchbayes::detail {

using nlohmann::json;

namespace {

/// Beyond this many features, a list that follows a rule is written as that rule.
constexpr Index most_listed = 100'000;

json features_to_json(const std::vector<std::string>& features) {
  if (std::ssize(features) <= most_listed) return features;
  json runs = json::array();
  for (std::size_t j = 0, end = 0; j < features.size(); j = end) {
    const auto first = column_number(features[j]);
    if (!first) return features;
    for (end = j; end < features.size() && column_number(features[end]) == *first + (end - j);)
      ++end;
    runs.push_back({*first, end - j});
  }
  return runs;
}

std::vector<std::string> features_from_json(const json& stored) {
  if (stored.empty() || !stored.front().is_array()) return stored.get<std::vector<std::string>>();
  std::vector<std::string> features;
  for (const auto& [first, count] :
       stored.get<std::vector<std::pair<std::uint32_t, std::uint32_t>>>()) {
    if (std::ssize(features) + count > limits::sparse_index + 1)
      throw UsageError("it has too many features");
    features.reserve(features.empty() ? count : 0);
    std::ranges::move(numbered_columns(first, count), std::back_inserter(features));
  }
  return features;
}

}  // namespace

json families_to_json(const std::vector<Family>& families) {
  json names = json::array();
  for (auto first = families.begin(), end = first; first != families.end(); first = end) {
    const bool in_runs = std::ssize(families) > most_listed;
    end = in_runs
              ? std::find_if(first, families.end(), [&](Family other) { return other != *first; })
              : first + 1;
    names.push_back(end - first > 1 ? json::array({to_string(*first), end - first})
                                    : json(to_string(*first)));
  }
  return names;
}

std::vector<Family> families_from_json(const json& names, const Schema& schema) {
  std::vector<Family> families;
  for (const json& entry : names) {
    const std::size_t count = entry.is_array() ? entry.at(1).get<std::uint32_t>() : 1;
    if (families.size() + count > schema.features.size())
      throw UsageError("it has too many families");
    families.insert(families.end(), count,
                    parse_family((entry.is_array() ? entry.at(0) : entry).get<std::string>()));
  }
  return families;
}

json index_base_to_json(std::optional<Index> base) { return base ? json(*base) : json(); }

std::optional<Index> index_base_from_json(const json& base) {
  return base.is_null() ? std::nullopt : std::optional<Index>(base == 0 ? 0 : 1);
}

void save_to_file(const std::filesystem::path& path, FileFormat format,
                  const Serialiser& serialise) {
  if (path.empty())
    throw UsageError(fmt::format("the path for the {} is empty; name a file", format.name));
  OutputFile file(path);
  serialise([&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

std::string save_to_bytes(const Serialiser& serialise) {
  std::string all;
  serialise([&](std::string_view bytes) { all += bytes; });
  return all;
}

Contents::Contents(FileFormat format, const Description& description, const JsonFields& fields,
                   std::vector<TensorParts> parts)
    : tensors(std::move(parts)) {
  const Schema& schema = description.schema;
  try {
    metadata = {{"format", format.name},
                {"format_version", std::to_string(format.version)},
                {"written_by", fmt::format("batchbayes {}", batchbayes::version())},
                {"model", std::string(to_string(description.model))},
                {"features", features_to_json(schema.features).dump()},
                {"label", json(schema.label).dump()},
                {"unnamed_columns", json(schema.unnamed_columns).dump()},
                {"families", families_to_json(schema.families).dump()},
                {"missing", json(schema.missing).dump()},
                {"listed_out_of_order", json(schema.listed_out_of_order).dump()},
                {"text_labels", json(schema.text_labels).dump()},
                {"index_base", index_base_to_json(schema.index_base).dump()},
                {"classes", json(description.classes).dump()}};
    if (schema.preparation) metadata["preparation"] = preparation_to_json(*schema.preparation);
    for (const auto& [key, value] : fields) metadata[key] = value.dump();
  } catch (const json::type_error&) {
    throw UsageError("a class or feature name is not UTF-8 text; convert the names to UTF-8");
  }
}

void Contents::embed(const std::string& prefix, Contents other) {
  for (auto& [key, value] : other.metadata) metadata[prefix + key] = std::move(value);
  for (TensorParts& tensor : other.tensors)
    tensors.emplace_back(std::move(tensor)).name.insert(0, prefix);
}

DescribedFile::DescribedFile(InputFile file, FileFormat format)
    : TensorFile(std::move(file), format.name) {
  read_description(format);
}

void DescribedFile::enter(std::string prefix, FileFormat format) {
  set_prefix(std::move(prefix));
  version_ = 0;
  description_ = {};
  read_description(format);
}

void DescribedFile::read_description(FileFormat format) {
  const std::string& stated = metadata("format_version");
  for (int known = 1; known <= format.version; ++known)
    version_ = stated == std::to_string(known) ? known : version_;
  if (version_ == 0) {
    throw FileError(fmt::format(
        "{} has format version {}, which batchbayes {} does not know; upgrade batchbayes",
        file_name(), excerpt(stated), batchbayes::version()));
  }
  Schema& schema = description_.schema;
  parsing([&] {
    description_.model = parse_model_kind(metadata("model"));
    schema.features = features_from_json(field("features"));
    field("label").get_to(schema.label);
    field("unnamed_columns").get_to(schema.unnamed_columns);
    schema.families = families_from_json(field("families"), schema);
    field("classes").get_to(description_.classes);
    check_schema(schema);
    if (version_ < 3) return infer_what_older_files_lack();
    field("missing").get_to(schema.missing);
    field("listed_out_of_order").get_to(schema.listed_out_of_order);
    schema.listed_out_of_order &= schema.features.size() > 1;
    field("text_labels").get_to(schema.text_labels);
    schema.index_base = index_base_from_json(field("index_base"));
    if (!has_metadata("preparation")) return;
    Schema prepared = prepared_schema(preparation_from_json(metadata("preparation")));
    prepared.families = schema.families;
    if (prepared.features != schema.features ||
        std::ranges::count(schema.families, Family::categorical) > 0)
      throw UsageError("its features are not those of its preparation");
    schema = std::move(prepared);
  });
  if (schema.unnamed_columns < 0 || schema.unnamed_columns > limits::sparse_index + 1 ||
      (!schema.families.empty() && schema.families.size() != schema.features.size()) ||
      Dictionary(description_.classes).size() != std::ssize(description_.classes)) {
    throw_damaged("its description contradicts itself");
  }
}

void DescribedFile::infer_what_older_files_lack() {
  Schema& schema = description_.schema;
  schema.text_labels = type_of_names(description_.classes) == NameType::text;
  // Only in LIBSVM has the label a name while the features have none, or is there an x0.
  if (schema.unnamed_columns > 0 && schema.label == "label") schema.index_base = 1;
  if (schema.unnamed_columns > 0 && schema.features[0] == "x0") schema.index_base = 0;
}

json DescribedFile::field(const std::string& key) const {
  return parse_shallow_json(metadata(key));
}

}  // namespace batchbayes::detail
