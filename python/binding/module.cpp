// python/batchbayes/_core.pyi describes this module. It is private to the package.
#include "conversions.hpp"
#include "core/rows/value_names.hpp"
#include "io/files/output_file.hpp"

namespace batchbayes::python {
namespace {

const char* numpy_type_of_names(const Names& names) {
  // In the order of `NameType`.
  constexpr std::array types{"int64", "uint64", "float64", "bool", "object"};
  return types.at(static_cast<std::size_t>(detail::type_of_values(names)));
}

std::vector<std::optional<std::int32_t>> find_classes(const Names& classes, const Names& labels) {
  const detail::Vocabulary known(classes);
  std::vector<std::optional<std::int32_t>> places;
  for (const std::string& label : labels) places.push_back(detail::find_class(known, label));
  return places;
}

void write_file(const std::string& path, const nb::bytes& content) {
  detail::OutputFile file(path);
  file.write({content.c_str(), content.size()});
  file.commit();
}

std::vector<int> usable_gpus() {
  std::vector<int> usable;
  for (const GpuInfo& gpu : list_devices().gpus) {
    if (gpu.problem.empty()) usable.push_back(gpu.index);
  }
  return usable;
}

}  // namespace

void bind_rows(nb::module_& module) {
  using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
  nb::class_<Rows>(module, "Rows")
      .def(nb::init<const nb::ndarray<nb::ro, nb::ndim<2>>&,
                    const std::vector<std::optional<Names>>&>())
      .def(nb::init<const HostArray&, const HostVector<std::int32_t>&, const HostVector<Index>&,
                    Index>())
      .def_ro("text_columns", &Rows::text_columns)
      .def_prop_ro("is_host_float16", &Rows::is_host_float16)
      .def_prop_ro("shape",
                   [](const Rows& rows) { return std::tuple(rows.x.rows, rows.x.columns); });
  nb::class_<Batch>(module, "Batch")
      .def(
          "__init__",
          [](Batch* place, const Rows& rows, const decltype(Batch::codes)& codes,
             std::optional<Names> names, std::optional<HostVector<double>> weights) {
            new (place) Batch{&rows, codes, std::move(names), std::move(weights)};
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::keep_alive<1, 2>())
      .def_ro("rows", &Batch::rows);
}

}  // namespace batchbayes::python

NB_MODULE(_core, module) {
  namespace python = batchbayes::python;
  // Dask's workers and daemon threads end with estimators still alive, which is no leak.
  nanobind::set_leak_warnings(false);
  python::bind_messages(module);
  module.def("version", batchbayes::version);
  module.def("usable_gpus", python::usable_gpus,
             nanobind::call_guard<nanobind::gil_scoped_release>());
  module.def("class_order", batchbayes::class_order);
  module.def("type_of_values", python::numpy_type_of_names);
  module.def("default_options", [] { return python::to_dict(batchbayes::FitOptions()); });
  module.def("value_key", batchbayes::detail::value_key);
  module.def("find_classes", python::find_classes);
  module.def("default_threads", batchbayes::default_threads);
  module.def("set_default_threads", batchbayes::set_default_threads);
  module.def("write_file", python::write_file);
  python::bind_rows(module);
  python::bind_model(module);
  python::bind_device_arrays(module);
  python::bind_fitting(module);
  python::bind_preparation(module);
  python::bind_scoring(module);
  python::bind_stack(module);
  python::bind_tables(module);
  python::bind_jobs(module);
  python::bind_pyarrow(module);
  python::bind_program(module);
}
