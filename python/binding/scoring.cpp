#include "conversions.hpp"

namespace batchbayes::python {
namespace {

/// Its calls may wait for the device, so they do without the GIL.
struct DeviceMemory {
  std::shared_ptr<void> memory;

  DeviceMemory(int device, Index bytes)
      : memory(without_gil([&] { return allocate_on_device(device, bytes); })) {}
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory() {
    without_gil([&] { memory.reset(); });
  }
};

/// Memory in the rows' own space, as a NumPy array or as an object with `__dlpack__`.
template <class T>
nb::object new_array(const Rows& rows, Index columns, std::span<T>& memory) {
  const Index size = rows.x.rows * std::max<Index>(columns, 1);
  if (rows.x.space == MemorySpace::host) {
    Array<T> values(size);
    memory = values;
    return to_numpy(std::move(values), columns);
  }
  auto* owner = new DeviceMemory(rows.device, size * Index{sizeof(T)});
  const nb::capsule capsule = keeping(owner);
  memory = std::span(static_cast<T*>(owner->memory.get()), size);
  const std::size_t shape[]{static_cast<std::size_t>(rows.x.rows),
                            static_cast<std::size_t>(columns)};
  return nb::cast(nb::ndarray<nb::array_api, T>(memory.data(), columns > 0 ? 2 : 1, shape, capsule,
                                                nullptr, nb::dtype<T>(), nb::device::cuda::value,
                                                rows.device));
}

template <Real T>
nb::list score_as(const Scorer& scorer, const Rows& rows, const Names& wanted, int top_k,
                  bool marginalise) {
  const Index classes = scorer.model().class_count();
  OutputBuffers<T> buffers{.top_k = top_k, .space = rows.x.space, .marginalise = marginalise};
  nb::list results;
  for (const std::string& name : wanted) {
    const auto offer = [&](std::string_view known, auto& memory, Index columns) {
      if (name == known) results.append(new_array(rows, columns, memory));
    };
    offer("labels", buffers.labels, 0);
    offer("proba", buffers.proba, classes);
    offer("log_proba", buffers.log_proba, classes);
    offer("top_classes", buffers.top_classes, top_k);
    offer("top_proba", buffers.top_proba, top_k);
    offer("log_density", buffers.log_density, 0);
    offer("mahalanobis", buffers.mahalanobis, 0);
    offer("relative_mahalanobis", buffers.relative_mahalanobis, 0);
  }
  without_gil([&] { scorer.predict_into(rows.x, buffers); });
  return results;
}

nb::list score(const Scorer& scorer, const Rows& rows, const Names& wanted, int top_k,
               bool marginalise) {
  return (rows.x.type == DataType::float32 ? score_as<float> : score_as<double>)(scorer, rows,
                                                                                 wanted, top_k,
                                                                                 marginalise);
}

Scorer make_scorer(const Model& model, const Placement& placement,
                   const std::vector<double>& losses) {
  const Execution execution = execution_of(placement);
  return without_gil([&] {
    return losses.empty() ? Scorer(model, execution)
                          : Scorer(model, {model.classes(), model.classes(), losses}, execution);
  });
}

nb::object project(const Rows& rows, nb::handle centre, nb::handle directions, bool unit_length,
                   const Placement& placement) {
  const Projector projector({values_of(centre), values_of(directions), {}}, unit_length,
                            execution_of(placement));
  return to_numpy(without_gil([&] { return projector.project(rows.x); }),
                  projector.projection().components());
}

nb::tuple sample(const Model& model, Index rows, std::uint64_t seed,
                 const std::optional<std::string>& only_class, const Placement& placement) {
  const Execution execution = execution_of(placement);
  Sample drawn =
      without_gil([&] { return Sampler(model, seed, only_class, execution).rows(0, rows); });
  return nb::make_tuple(to_numpy(std::move(drawn.values), drawn.features),
                        to_numpy(std::move(drawn.labels)));
}

std::vector<std::size_t> shape_of(const auto& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

nb::object to_device(const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& values, int device) {
  const auto bytes = static_cast<Index>(values.nbytes());
  auto* owner = new DeviceMemory(device, bytes);
  const nb::capsule capsule = keeping(owner);
  without_gil([&] { copy_to_device(device, owner->memory.get(), values.data(), bytes); });
  return nb::cast(nb::ndarray<nb::array_api>(owner->memory.get(), values.ndim(),
                                             shape_of(values).data(), capsule, nullptr,
                                             values.dtype(), nb::device::cuda::value, device));
}

nb::object to_host(const nb::ndarray<nb::ro>& values) {
  std::vector<std::int64_t> strides(values.ndim());
  Index extent = values.size() == 0 ? 0 : 1;
  Index before = 0;
  for (std::size_t axis = 0; axis < values.ndim() && extent > 0; ++axis) {
    strides[axis] = stride_of(values, axis);
    const Index reach = static_cast<Index>(values.shape(axis) - 1) * strides[axis];
    extent += std::abs(reach);
    before -= std::min<Index>(reach, 0) * static_cast<Index>(values.itemsize());
  }
  auto* owner = new Array<std::byte>(extent * values.itemsize());
  const nb::capsule capsule = keeping(owner);
  without_gil([&] {
    copy_from_device(values.device_id(), owner->data(),
                     static_cast<const std::byte*>(values.data()) - before, std::ssize(*owner));
  });
  return nb::cast(nb::ndarray<nb::numpy>(owner->data() + before, values.ndim(),
                                         shape_of(values).data(), capsule, strides.data(),
                                         values.dtype()));
}

}  // namespace

void bind_scoring(nb::module_& module) {
  nb::class_<Scorer>(module, "Scorer").def("score", score);
  module.def("make_scorer", make_scorer);
  module.def("project", project);
  module.def("sample", sample, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("to_device", to_device);
  module.def("to_host", to_host);
}

}  // namespace batchbayes::python
