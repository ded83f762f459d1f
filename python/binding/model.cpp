#include "conversions.hpp"

namespace batchbayes::python {
namespace {

Model from_parameters(const nb::dict& options, const nb::dict& schema, Names classes,
                      std::vector<Names> categories, const nb::dict& arrays) {
  const auto array = [&](const char* name) {
    return arrays.contains(name) ? values_of(arrays[name]) : std::vector<double>();
  };
  return make_model({options_of(options), schema_of(schema), std::move(classes), array("priors"),
                     array("class_weights"), array("means"), array("covariances"),
                     array("probabilities"), array("row_totals"), std::move(categories),
                     array("coefficients"), array("intercept")});
}

}  // namespace

void bind_model(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<Model>(module, "Model")
      .def_static(
          "load", [](const std::string& path) { return load_model(path); }, released)
      .def_static("from_bytes", from_bytes<model_from_bytes>)
      .def("to_bytes", to_bytes<Model, model_to_bytes>)
      .def_static("from_parameters", from_parameters)
      .def(
          "save", [](const Model& self, const std::string& path) { save_model(self, path); },
          released)
      .def_prop_ro("options", [](const Model& self) { return to_dict(self.options()); })
      .def_prop_ro("schema", [](const Model& self) { return to_dict(self.schema()); })
      .def_prop_ro("is_linear", &Model::is_linear)
      .def_prop_ro("note", &Model::note)
      .def("with_note", &Model::with_note)
      .def_prop_ro("statistics",
                   [](const Model& self) {
                     return self.statistics() ? std::optional(*self.statistics()) : std::nullopt;
                   })
      .def(
          "with_statistics",
          [](const Model& self, const Statistics* statistics) {
            return self.with_statistics(
                statistics != nullptr ? std::make_shared<const Statistics>(*statistics) : nullptr);
          },
          nb::arg().none())
      .def_prop_ro("selected_features", &Model::selected_features)
      .def("with_priors", &Model::with_priors, released)
      .def_prop_ro("features", &Model::features)
      .def(
          "with_preparation",
          [](const Model& self, const std::string& json) {
            return with_preparation(self, preparation_from_json(json));
          },
          released)
      .def_prop_ro("prepares_columns",
                   [](const Model& self) { return self.preparation() != nullptr; })
      .def_prop_ro("preparation",
                   [](const Model& self) {
                     return self.preparation() ? preparation_to_json(*self.preparation()) : "";
                   })
      .def_prop_ro("calibration",
                   [](const Model& self) {
                     const Calibration* own = self.calibration();
                     return own != nullptr
                                ? std::optional(std::tuple(own->temperature, own->offsets))
                                : std::nullopt;
                   })
      .def_prop_ro("missing", [](const Model& self) { return self.schema().missing; })
      .def_prop_ro("classes", &Model::classes)
      .def_prop_ro("categories", &Model::categories)
      .def_prop_ro("dropped_features", &Model::dropped_features)
      .def_prop_ro("priors", [](const Model& self) { return copy_to_numpy(self.priors()); })
      .def_prop_ro("class_weights",
                   [](const Model& self) { return copy_to_numpy(self.class_weights()); })
      .def_prop_ro("chosen_shrinkage",
                   [](const Model& self) { return copy_to_numpy(self.chosen_shrinkage()); })
      .def_prop_ro(
          "means",
          [](const Model& self) { return copy_to_numpy(self.means(), self.feature_count()); })
      .def_prop_ro(
          "iterations",
          [](const Model& self) { return self.convergence().value_or(Convergence()).iterations; })
      .def("variances", [](const Model& self, Index k) { return copy_to_numpy(self.variances(k)); })
      .def("covariance",
           [](const Model& self, Index k) {
             return to_numpy(without_gil([&] { return self.covariance(k); }), self.feature_count());
           })
      .def("probabilities",
           [](const Model& self, Index feature) { return to_numpy(self.probabilities(feature)); })
      .def("factors",
           [](const Model& self, Index k) {
             CovarianceFactors factors = covariance_factors(self, k);
             return nb::make_tuple(to_numpy(std::move(factors.whitening), self.feature_count()),
                                   to_numpy(std::move(factors.noise)),
                                   to_numpy(std::move(factors.loadings), self.feature_count()));
           })
      .def("linear",
           [](const Model& self) {
             LinearCoefficients linear = without_gil([&] { return self.linear_coefficients(); });
             return nb::make_tuple(to_numpy(std::move(linear.coefficients), self.feature_count()),
                                   to_numpy(std::move(linear.intercept)));
           })
      .def("fisher", [](const Model& self) {
        FisherProjection fisher = without_gil([&] { return fisher_projection(self); });
        return nb::make_tuple(to_numpy(std::move(fisher.centre)),
                              to_numpy(std::move(fisher.directions), self.feature_count()),
                              to_numpy(std::move(fisher.variance_explained)));
      });
}

}  // namespace batchbayes::python
