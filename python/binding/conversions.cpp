#include "conversions.hpp"
#include <bit>

#include "core/base/say.hpp"

namespace batchbayes::python {
namespace {

DataType value_type_of(nb::dlpack::dtype type) {
  if (type == nb::dtype<float>()) return DataType::float32;
  if (type == nb::dtype<double>()) return DataType::float64;
  using Code = nb::dlpack::dtype_code;
  const auto is = [&](Code code) {
    return type == nb::dlpack::dtype{static_cast<std::uint8_t>(code), 16, 1};
  };
  if (is(Code::Float)) return DataType::float16;
  if (is(Code::Bfloat)) return DataType::bfloat16;
  if (type == nb::dtype<bool>()) return DataType::uint8;
  const bool is_signed = type.code == static_cast<std::uint8_t>(Code::Int);
  if (!is_signed && type.code != static_cast<std::uint8_t>(Code::UInt))
    throw UsageError("an array has to hold floats of 16 to 64 bits, or integers; convert it");
  const int pair = std::countr_zero(static_cast<unsigned>(type.bits / 8));
  return static_cast<DataType>(static_cast<int>(DataType::int8) + 2 * pair + (is_signed ? 0 : 1));
}

}  // namespace

Rows::Rows(const nb::ndarray<nb::ro, nb::ndim<2>>& values,
           const std::vector<std::optional<Names>>& category_names)
    : owners{nb::ndarray<nb::ro>(values)} {
  for (const std::optional<Names>& names : category_names) {
    if (names) text_columns.push_back(std::ssize(categories));
    categories.push_back(names.value_or(Names()));
  }
  x.data = values.data();
  x.type = value_type_of(values.dtype());
  x.rows = static_cast<Index>(values.shape(0));
  x.columns = static_cast<Index>(values.shape(1));
  x.row_stride = stride_of(values, 0);
  x.column_stride = stride_of(values, 1);
  x.categories = categories;
  if (values.device_type() == nb::device::cpu::value) return;
  if (is_integer(x.type))
    throw UsageError(
        "an array on a device has to be float16, bfloat16, float32 or float64; convert it");
  // The array was exported for the legacy default stream, which is the null one here.
  x = x.on_device();
  device = values.device_id();
}

Rows::Rows(const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& values,
           const HostVector<std::int32_t>& indices, const HostVector<Index>& starts, Index columns)
    : owners{nb::ndarray<nb::ro>(values), nb::ndarray<nb::ro>(indices),
             nb::ndarray<nb::ro>(starts)} {
  const auto rows = static_cast<Index>(starts.size()) - 1;
  const auto stored = static_cast<Index>(std::min(values.size(), indices.size()));
  if (rows < 0 || std::any_of(starts.data(), starts.data() + rows + 1,
                              [&](Index start) { return start > stored; }))
    throw UsageError("the sparse matrix's indptr points past its data; build it again");
  x = MatrixView::sparse(static_cast<const double*>(values.data()), indices.data(), starts.data(),
                         rows, columns);
  x.type = value_type_of(values.dtype());
}

LabelView Batch::labels() const {
  if (codes.dtype() == nb::dtype<std::int64_t>() && !names)
    return std::span(static_cast<const std::int64_t*>(codes.data()), codes.size());
  if (codes.dtype() != nb::dtype<std::int32_t>()) throw UsageError("label codes have to be int32");
  const std::span values(static_cast<const std::int32_t*>(codes.data()), codes.size());
  const bool on_host = codes.device_type() == nb::device::cpu::value;
  if (!names && !on_host) throw UsageError("label codes on a device need names");
  return names ? LabelView(EncodedLabels{values, *names,
                                         on_host ? MemorySpace::host : MemorySpace::device})
               : LabelView(values);
}

WeightView Batch::weights() const {
  return row_weights ? WeightView(std::span(row_weights->data(), row_weights->size()))
                     : WeightView();
}

void check_signals() {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

SharedObject share(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* shared) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire held;
            delete shared;
          }};
}

Execution execution_of(const Placement& placement) {
  const auto& [backend, precision, threads, device, parameters] = placement;
  constexpr std::string_view with_kernels = "cuda-";
  const bool names_kernels = backend.starts_with(with_kernels);
  return {.backend = names_kernels ? Backend::cuda : parse_backend(backend),
          .device = device,
          .threads = threads,
          .precision = parse_precision(precision),
          .on_warning =
              [offered = parameters](const Diagnostic& message) { give_warning(message, offered); },
          .poll = check_signals,
          .gpu_kernels = names_kernels ? parse_gpu_kernels(backend.substr(with_kernels.size()))
                                       : GpuKernels::automatic};
}

OptionValue option_value(std::string_view name, nb::handle value) {
  if (nb::hasattr(value, "tolist")) return option_value(name, value.attr("tolist")());
  if (nb::hasattr(value, "__fspath__")) return option_value(name, value.attr("__fspath__")());
  if (OptionValue plain; nb::try_cast(value, plain, false)) return plain;
  if (double number = 0; nb::try_cast(value, number)) return number;
  if (!nb::hasattr(value, "__iter__") || nb::isinstance<nb::dict>(value) ||
      nb::isinstance<nb::bytes>(value) || nb::isinstance<nb::str>(value))
    throw UsageError(
        say("[[{}]] cannot be {}; give a number, text or a list", name, nb::repr(value).c_str()));
  Names items;
  for (const nb::handle item : value)
    items.push_back(option_as<std::string>(name, option_value(name, item)));
  return items;
}

FitOptions options_of(const nb::dict& given, const std::string& parameters) {
  FitOptions options;
  const Options table = fit_option_table(options);
  try {
    for (const auto [key, value] : given) {
      const auto name = nb::cast<std::string_view>(key);
      if (name == "start") {
        options.start = values_of(value);
        continue;
      }
      const Option* option = find_option(table, name);
      if (option == nullptr) throw UsageError(say("there is no option {}", name));
      option->set(option_value(name, value));
    }
    options.validate();
  } catch (const Error& error) {
    set_error(error, parameters);
    throw nb::python_error();
  }
  return options;
}

nb::dict to_dict(FitOptions options) {
  const nb::dict result;
  for (const Option& option : fit_option_table(options))
    result[nb::cast(option.name)] = option.field.get();
  return result;
}

Schema schema_of(const nb::dict& given) {
  Schema schema = given["features"].is_none() ? Schema::numbered(nb::cast<Index>(given["width"]))
                                              : Schema{nb::cast<Names>(given["features"])};
  schema.label = nb::cast<std::string>(given["label"]);
  // Older pickles lack it.
  schema.text_labels = given.contains("text_labels") && nb::cast<bool>(given["text_labels"]);
  for (const std::string& family : nb::cast<Names>(given["families"]))
    schema.families.push_back(parse_family(family));
  if (given.contains("preparation"))
    return prepared_schema(preparation_from_json(nb::cast<std::string>(given["preparation"])));
  return schema;
}

nb::dict to_dict(const Schema& schema) {
  nb::list families;
  for (const Family family : schema.families) families.append(to_string(family));
  const nb::dict result;
  result["features"] = schema.unnamed_columns > 0 ? nb::none() : nb::cast(schema.features);
  result["width"] = schema.features.size();
  result["label"] = schema.label;
  result["families"] = families;
  result["missing"] = schema.missing;
  result["text_labels"] = schema.text_labels;
  return result;
}

std::vector<double> values_of(nb::handle array) {
  const auto values = nb::cast<HostVector<double>>(array);
  return {values.data(), values.data() + values.size()};
}

}  // namespace batchbayes::python
