#include "io/tables/binding/unnamed_columns.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/say.hpp"

namespace batchbayes::detail {
namespace {

/// Empty unless the table is as wide as a training table without names.
std::vector<Index> places_in_training(const Schema& schema, Index width) {
  std::vector<Index> places;
  for (const std::string& name : schema.features) {
    const Index place = column_number(name).value_or(-1) - schema.index_base.value_or(1);
    if (width != schema.unnamed_columns || place < 0 || place >= width) return {};
    places.push_back(place);
  }
  return places;
}

/// A kept column counts only if the features need it.
std::vector<Index> columns_without_a_role(const ColumnPositions& others, Index width,
                                          std::size_t features) {
  std::vector<Index> columns(width);
  std::iota(columns.begin(), columns.end(), 0);
  std::erase_if(columns, [&](Index j) { return j == others.label || j == others.weight; });
  if (columns.size() > features)
    std::erase_if(columns, [&](Index j) { return std::ranges::count(others.keep, j) > 0; });
  return columns;
}

bool has_classes_where_training_had(const TableSource& source, const Schema& schema,
                                    const ReadOptions& options) {
  const Index label = column_number(schema.label).value_or(0) - 1;
  if (label < 0 || label >= std::ssize(source.column_names())) return false;
  const Vocabulary classes(options.classes);
  return std::ranges::all_of(source.first_cells(label), [&](const std::string& cell) {
    return cell.empty() || find_class(classes, cell);
  });
}

}  // namespace

std::vector<Index> match_unnamed(const TableSource& source, const Schema& schema,
                                 const ColumnPositions& others, const ReadOptions& options) {
  const Index width = std::ssize(source.column_names());
  std::vector<Index> as_trained = places_in_training(schema, width);
  std::vector<Index> rest = columns_without_a_role(others, width, schema.features.size());
  const bool rest_fits = rest.size() == schema.features.size();
  if (as_trained.empty() && !rest_fits) {
    throw DataError(say(
        "{} has no header of names, and {} columns for the {} features; give it one for each, in "
        "the model's order, or choose them as in [[features=x1,x2]]",
        source.name(), rest.size(), schema.features.size()));
  }
  if (as_trained.empty()) {
    if (schema.listed_out_of_order)
      warn(options.on_warning, say("{}: its columns are taken in the order of the training table, "
                                   "as {}, {}, ..., and not in that of the fit's [[features]]",
                                   source.name(), schema.features[0], schema.features[1]));
    return rest;
  }
  if (!rest_fits ||
      std::ranges::all_of(as_trained, [&](Index j) { return std::ranges::binary_search(rest, j); }))
    return as_trained;
  if (others.label && std::ranges::count(as_trained, *others.label) > 0) return rest;
  // What is kept or weighs the rows may be a feature of a table like the training one, or an id
  // before the features.
  const bool is_like_training = has_classes_where_training_had(source, schema, options);
  std::vector<Index>& chosen = is_like_training ? as_trained : rest;
  warn(options.on_warning, say("{} is as wide as the training table, and is taken to be laid out "
                               "{}, with the features from x{} to x{}; [[features]] settles it",
                               source.name(), is_like_training ? "like it" : "differently",
                               chosen.front() + 1, chosen.back() + 1));
  return chosen;
}

}  // namespace batchbayes::detail
