#include "conversions.hpp"

#include <algorithm>
#include <utility>

#include <batchbayes/json.hpp>

#include "core/base/memory.hpp"
#include "core/statistics/statistics_data.hpp"

namespace batchbayes::python {
namespace {

/// Plain values, so that it can be pickled.
nb::tuple to_tuple(const RowQuery& query) {
  return nb::make_tuple(static_cast<int>(query.kind), query.classes, to_numpy(query.centres),
                        to_numpy(query.factors), query.intercept, query.class_weights,
                        query.unit_length);
}

RowQuery query_of(const nb::tuple& fields) {
  return {static_cast<RowQuery::Kind>(nb::cast<int>(fields[0])),
          nb::cast<Names>(fields[1]),
          values_of(fields[2]),
          values_of(fields[3]),
          nb::cast<std::vector<double>>(fields[4]),
          nb::cast<std::vector<double>>(fields[5]),
          nb::cast<bool>(fields[6])};
}

/// Binds a function of a batch, a schema, options and an execution.
template <class Work>
auto on_batch(Work work) {
  return [work](const Batch& batch, const nb::dict& schema, const nb::dict& options,
                const Placement& placement) {
    const auto arguments =
        std::tuple(batch.rows->x, batch.labels(), batch.weights(), schema_of(schema),
                   options_of(options, parameters_of(placement)), execution_of(placement));
    return on_behalf_of(parameters_of(placement), [&] { return std::apply(work, arguments); });
  };
}

/// `watch` is called after each iteration, with a function that only lasts for that call.
Model fit_watched(const Batch& batch, const nb::dict& columns, const nb::dict& given,
                  const Placement& placement, const nb::callable& watch) {
  const Schema schema = schema_of(columns);
  const FitOptions options = options_of(given, parameters_of(placement));
  Execution execution = execution_of(placement);
  execution.on_iteration = [&watch](const std::function<Model()>& so_far) {
    const nb::gil_scoped_acquire held;
    return nb::cast<bool>(watch(nb::cpp_function([&so_far] { return so_far(); })));
  };
  return on_behalf_of(parameters_of(placement), [&] {
    return fit(batch.rows->x, batch.labels(), batch.weights(), schema, options, execution);
  });
}

/// Unless it may `take` the statistics' memory, it works on a copy.
Model fit_statistics(Statistics& statistics, bool take, const nb::callable& ask,
                     const nb::dict& given, const Placement& placement) {
  const FitOptions options = options_of(given, parameters_of(placement));
  const Execution execution = execution_of(placement);
  const Answerer answerer = [&ask](const RowQuery& query) {
    const nb::gil_scoped_acquire held;
    return values_of(ask(to_tuple(query)));
  };
  return on_behalf_of(parameters_of(placement), [&] {
    Statistics used =
        take ? std::exchange(statistics,
                             Accumulator(ModelKind::gaussian_nb, Schema::numbered(1)).statistics())
             : Statistics(statistics, execution);
    Model model = fit(std::move(used), answerer, options, execution);
    // An estimator that keeps its statistics should not keep GPU memory for them.
    statistics.leave_device();
    return model;
  });
}

/// Whether there is room for them beside a model of their size, and for the fit's own work.
bool can_be_kept(Statistics& statistics) {
  const detail::Moments& moments = statistics.data_in_place().moments;
  if (moments.shape == detail::ScatterShape::diagonal) return true;
  std::vector<Index> rows(moments.classes.size());
  std::ranges::transform(moments.classes, rows.begin(), &detail::ClassMoments::rows);
  return 4 * detail::size_of_moments(moments.shape, moments.features, rows).bytes <=
         detail::host_memory_bytes();
}

/// The best model, and the JSON of `tune`.
nb::tuple tune_batch(const Batch& batch, const nb::dict& columns, const nb::dict& given,
                     std::vector<double> poolings, std::vector<double> shrinkages, Index folds,
                     const Placement& placement) {
  const Schema schema = schema_of(columns);
  const FitOptions options = options_of(given, parameters_of(placement));
  const Execution execution = execution_of(placement);
  const Tuning tuning = on_behalf_of(parameters_of(placement), [&] {
    return tune(
        [&](const BatchSink& sink) { sink(batch.rows->x, batch.labels(), batch.weights()); },
        schema, options, {std::move(poolings), std::move(shrinkages), folds}, execution);
  });
  return nb::make_tuple(tuning.model, jobs::to_json(tuning).dump());
}

}  // namespace

void bind_fitting(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<Statistics>(module, "Statistics")
      .def_static("from_bytes", from_bytes<statistics_from_bytes>)
      .def("to_bytes", to_bytes<Statistics, statistics_to_bytes>)
      .def(
          "merged",
          [](const Statistics& self, const std::vector<const Statistics*>& others) {
            Statistics sum = self;
            for (const Statistics* other : others) sum.merge(*other);
            return sum;
          },
          released)
      .def_prop_ro("classes", &Statistics::classes)
      .def_prop_ro("schema", [](const Statistics& self) { return to_dict(self.schema()); })
      .def_prop_ro("readable_rows", &Statistics::readable_rows)
      .def_prop_ro("can_be_kept", can_be_kept)
      .def("mean", [](const Statistics& self, Index k) { return copy_to_numpy(self.mean(k)); })
      .def("scatter", [](const Statistics& self,
                         Index k) { return to_numpy(self.scatter(k), std::ssize(self.mean(k))); })
      .def("categories", &Statistics::categories)
      .def("add_categories", &Statistics::add_categories)
      .def("counts",
           [](const Statistics& self, Index feature) { return to_numpy(self.counts(feature)); })
      .def("fit", fit_statistics);
  module.def("gather", on_batch([](const auto&... arguments) { return gather(arguments...); }));
  module.def("fit", on_batch([](const auto&... arguments) { return fit(arguments...); }));
  module.def("fit_watched", fit_watched);
  module.def("tune", tune_batch);
  module.def("calibrate", [](const Model& model, const Batch& batch, const Placement& placement) {
    const Execution execution = execution_of(placement);
    return on_behalf_of(parameters_of(placement), [&] {
      return calibrate(model, batch.rows->x, batch.labels(), batch.weights(), execution);
    });
  });
  module.def("answer", [](const nb::tuple& fields, const Batch& batch, const Placement& placement) {
    const RowQuery query = query_of(fields);
    const Execution execution = execution_of(placement);
    return to_numpy(on_behalf_of(parameters_of(placement), [&] {
      return answer(query, batch.rows->x, batch.labels(), batch.weights(), execution);
    }));
  });
}

}  // namespace batchbayes::python
