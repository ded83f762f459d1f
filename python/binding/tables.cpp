// Data frames on their way to the library's table reader, by Arrow's C stream interface.
#include <algorithm>
#include <cmath>

#include "conversions.hpp"
#include "core/rows/value_names.hpp"
#include "io/tables/binding/screening.hpp"

namespace batchbayes::python {
namespace {

/// Each batch numbers its categories anew, so they are numbered again for the whole table.
template <Real T>
nb::object read_rows(TableReader& reader, std::vector<detail::Dictionary>& categories) {
  const Index width = std::ssize(categories);
  Array<T> values;
  without_gil([&] {
    for (TableBatch batch; reader.read(batch, std::numeric_limits<std::int32_t>::max());) {
      Array<T>& own = std::get<Array<T>&>(std::tie(batch.float32_values, batch.float64_values));
      for (Index j = 0; j < std::ssize(batch.categories); ++j) {
        std::vector<T> codes;
        for (const std::string& name : batch.categories[j])
          codes.push_back(static_cast<T>(categories[j].add(name)));
        for (Index at = j; !codes.empty() && at < std::ssize(own); at += width) {
          if (!std::isnan(own[at])) own[at] = codes[static_cast<Index>(own[at])];
        }
      }
      if (batch.rows >= reader.estimated_rows() && values.empty()) {
        values = std::move(own);
      } else {
        values.reserve(reader.estimated_rows() * width);
        values.insert(values.end(), own.begin(), own.end());
      }
    }
  });
  return to_numpy(std::move(values), width);
}

/// The values of these columns, the features' names, and for each its categories or None.
nb::tuple read_table(nb::handle described, Names columns, bool takes_text, double binarize) {
  TableStream stream = stream_of(described);
  stream.empty_text_is_missing = false;
  const ReadOptions options{
      .features = std::move(columns),
      .model = takes_text ? ModelKind::naive_bayes : ModelKind::bernoulli_nb,
      .on_warning = [](const Diagnostic& /*about classes, of which there are none*/) {},
      .binarize = binarize};
  TableReader reader =
      without_gil([&] { return TableReader({.stream = stream}, options, nullptr); });
  const Schema& schema = reader.schema();
  std::vector<detail::Dictionary> categories(schema.features.size());
  const nb::object values = reader.value_type() == DataType::float32
                                ? read_rows<float>(reader, categories)
                                : read_rows<double>(reader, categories);
  std::vector<std::optional<Names>> names(categories.size());
  for (std::size_t j = 0; j < schema.families.size(); ++j) {
    if (schema.families[j] == Family::categorical) names[j] = categories[j].names();
  }
  return nb::make_tuple(values, schema.features, names);
}

/// The column of the table that holds each of the features.
std::vector<Index> feature_columns(nb::handle described, Names features) {
  const Tables table{.stream = stream_of(described)};
  Schema schema{std::move(features)};
  // Then text is no error.
  schema.families.assign(schema.features.size(), Family::categorical);
  return without_gil([&] { return TableReader(table, {}, &schema).feature_columns(); });
}

/// Of rows in host memory, by the rules of a job's reader.
nb::object bad_rows(const Rows& rows, const HostVector<double>& weights, const nb::dict& columns,
                    const nb::dict& given) {
  const FitOptions fit = options_of(given);
  Schema schema = schema_of(columns);
  schema.families.resize(schema.features.size(),
                         traits_of(fit.model).family.value_or(Family::gaussian));
  for (std::size_t j = 0; j < schema.features.size(); ++j) {
    if (std::ranges::count(fit.categorical, schema.features[j]) > 0)
      schema.families[j] = Family::categorical;
  }
  ReadOptions options{.model = fit.model};
  options.imputes = fit.impute != Imputation::none;
  options.log1p = fit.log1p;
  return to_numpy(without_gil([&] {
    return detail::find_bad_rows(rows.x, std::span(weights.data(), weights.size()), schema,
                                 options);
  }));
}

}  // namespace

TableStream stream_of(nb::handle described) {
  const auto open = [table = share(described.attr("table"))](ArrowArrayStream* out) {
    const nb::gil_scoped_acquire held;
    const auto capsule = nb::cast<nb::capsule>(table->attr("__arrow_c_stream__")());
    *out = std::exchange(*static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream")), {});
  };
  return {.open = open,
          .can_be_read_twice = nb::cast<bool>(described.attr("can_be_read_twice")),
          .rows = nb::cast<Index>(described.attr("rows")),

          .name = nb::cast<std::string>(described.attr("name"))};
}

void bind_tables(nb::module_& module) {
  module.def("read_table", read_table);
  module.def("bad_rows", bad_rows);
  module.def("feature_columns", feature_columns);
}

}  // namespace batchbayes::python
