// Between Python's objects and the library's. All of it needs the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <batchbayes/batchbayes.hpp>

namespace batchbayes::detail {
class ObjectStore;
}

namespace batchbayes::python {

namespace nb = nanobind;

using Names = std::vector<std::string>;
template <class T>
using HostVector = nb::ndarray<const T, nb::c_contig, nb::device::cpu>;

/// A view that keeps its arrays alive.
struct Rows {
  MatrixView x;
  int device = 0;
  std::vector<Names> categories;
  std::vector<Index> text_columns;
  std::vector<nb::ndarray<nb::ro>> owners;

  /// Each column of text has the names that its values are indices of.
  Rows(const nb::ndarray<nb::ro, nb::ndim<2>>& values,
       const std::vector<std::optional<Names>>& category_names);
  Rows(const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& values,
       const HostVector<std::int32_t>& indices, const HostVector<Index>& starts, Index columns);
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  /// Their results are float64, as in scikit-learn.
  [[nodiscard]] bool is_host_float16() const {
    return x.type == DataType::float16 && x.space == MemorySpace::host;
  }
};

/// Without names, the labels are the classes themselves.
struct Batch {
  const Rows* rows;
  nb::ndarray<nb::ro, nb::c_contig> codes;
  std::optional<Names> names;
  std::optional<HostVector<double>> row_weights;

  [[nodiscard]] LabelView labels() const;
  [[nodiscard]] WeightView weights() const;
};

/// The backend, precision, threads and device; and the estimator's parameters, with spaces between
/// them, which are all that messages to it may suggest.
using Placement = std::tuple<std::string, std::string, int, int, std::string>;

inline const std::string& parameters_of(const Placement& placement) {
  return std::get<4>(placement);
}

/// Its warnings become Python's, and Ctrl-C stops it.
Execution execution_of(const Placement& placement);
/// Throws if Ctrl-C was pressed. It takes the GIL itself.
void check_signals();

/// Also of NumPy's numbers and arrays, and of paths.
OptionValue option_value(std::string_view name, nb::handle value);
/// The keys are the names in `fit_option_table`, and "start".
FitOptions options_of(const nb::dict& given, const std::string& parameters = {});
nb::dict to_dict(FitOptions options);
Schema schema_of(const nb::dict& given);
nb::dict to_dict(const Schema& schema);

/// None without losses. They have a column for each class, and then for each further action.
inline std::optional<LossTable> loss_table_of(const Model& model, const std::vector<double>& losses,
                                              const Names& actions) {
  if (losses.empty()) return std::nullopt;
  LossTable table{model.classes(), model.classes(), losses};
  table.decisions.insert(table.decisions.end(), actions.begin(), actions.end());
  return table;
}

std::vector<double> values_of(nb::handle array);

/// A capsule that holds `owner` for as long as an array needs it.
template <class Owner>
nb::capsule keeping(Owner* owner) {
  return nb::capsule(owner, [](void* held) noexcept { delete static_cast<Owner*>(held); });
}

/// A capsule of Arrow's PyCapsule interface, and the empty struct in it, which is to be filled.
template <class Struct>
std::pair<nb::capsule, Struct*> arrow_capsule(const char* name) {
  auto* place = new Struct{};
  const auto release = [](void* held) noexcept {
    const std::unique_ptr<Struct> own(static_cast<Struct*>(held));
    if (own->release != nullptr) own->release(own.get());
  };
  return {nb::capsule(place, name, release), place};
}

/// Without a copy; with 0 columns, it has one dimension.
template <class Values>
nb::object to_numpy(Values values, Index columns = 0) {
  auto* owner = new Values(std::move(values));
  const nb::capsule capsule = keeping(owner);
  const auto width = static_cast<std::size_t>(columns);
  const std::size_t shape[]{owner->size() / std::max<std::size_t>(width, 1), width};
  return nb::cast(nb::ndarray<nb::numpy, typename Values::value_type>(
      owner->data(), columns > 0 ? 2 : 1, shape, capsule));
}

inline nb::object copy_to_numpy(std::span<const double> values, Index columns = 0) {
  return to_numpy(std::vector(values.begin(), values.end()), columns);
}

/// In elements. Older CuPy divides a negative stride in bytes by an unsigned item size; multiplying
/// back restores the sign.
Index stride_of(const auto& array, std::size_t axis) {
  return static_cast<Index>(static_cast<std::uint64_t>(array.stride(axis)) * array.itemsize()) /
         static_cast<Index>(array.itemsize());
}

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

/// These two take the GIL themselves. `parameters` are as in `Placement`; without any, options are
/// spelled as the keywords of the jobs.
void give_warning(const Diagnostic& message, const std::string& parameters);
void set_error(const Error& error, const std::string& parameters);

/// Runs `work` without the GIL, and words its errors for the estimator that asked for it.
template <class Work>
auto on_behalf_of(const std::string& parameters, Work work) {
  try {
    return without_gil(work);
  } catch (const Error& error) {
    set_error(error, parameters);
    throw nb::python_error();
  }
}

template <auto parse>
auto from_bytes(const nb::bytes& bytes) {
  const std::string_view content(bytes.c_str(), bytes.size());
  return without_gil([&] { return parse(content); });
}

template <class Value, auto serialise>
nb::bytes to_bytes(const Value& value) {
  const std::string content = without_gil([&] { return serialise(value); });
  return nb::bytes(content.data(), content.size());
}

/// An object that any thread may let go of.
using SharedObject = std::shared_ptr<const nb::object>;
SharedObject share(nb::object object);

/// Of a `batchbayes._tables.Stream`.
TableStream stream_of(nb::handle described);

using DeviceArray = nb::ndarray<nb::array_api>;

/// Row-major, with its values unset.
DeviceArray new_device_array(int device, const std::vector<std::size_t>& shape,
                             nb::dlpack::dtype type);

void bind_rows(nb::module_& module);
void bind_device_arrays(nb::module_& module);
void bind_fitting(nb::module_& module);
void bind_preparation(nb::module_& module);
void bind_model(nb::module_& module);
void bind_scoring(nb::module_& module);
void bind_stack(nb::module_& module);
void bind_messages(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_jobs(nb::module_& module);
void bind_pyarrow(nb::module_& module);
void bind_program(nb::module_& module);

const detail::ObjectStore& pyarrow_store();

}  // namespace batchbayes::python
