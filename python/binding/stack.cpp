#include "conversions.hpp"

namespace batchbayes::python {
namespace {

std::vector<Index> indices_of(nb::handle array) {
  const auto values = nb::cast<HostVector<Index>>(array);
  return {values.data(), values.data() + values.size()};
}

/// The keys are the fields' names. Neighbourhoods come as the starts and the indices of a CSR
/// matrix.
StackOptions stack_options(const nb::dict& given) {
  StackOptions how{.metric = static_cast<StackMetric>(nb::cast<int>(given["metric"])),
                   .generalise = nb::cast<bool>(given["generalise"]),
                   .permutations = nb::cast<Index>(given["permutations"]),
                   .seed = nb::cast<std::uint64_t>(given["seed"]),
                   .groups = indices_of(given["groups"])};
  for (const nb::handle split : given["splits"])
    how.splits.push_back({indices_of(split[0]), indices_of(split[1])});
  const std::vector<Index> starts = indices_of(given["neighbourhood_starts"]);
  const std::vector<Index> features = indices_of(given["neighbourhood_features"]);
  for (std::size_t i = 1; i < starts.size(); ++i)
    how.neighbourhoods.emplace_back(features.begin() + starts[i - 1], features.begin() + starts[i]);
  return how;
}

/// The batch's rows are the first slice.
nb::tuple cross_validate(const Batch& batch, Index slices, Index slice_stride,
                         const nb::dict& options, const nb::dict& given,
                         const nb::callable& on_progress, const Placement& placement) {
  const FitOptions fit = options_of(options, parameters_of(placement));
  const Execution execution = execution_of(placement);
  StackOptions how = stack_options(given);
  how.on_progress = [&on_progress](double share) {
    const nb::gil_scoped_acquire held;
    on_progress(share);
  };
  StackScores result = on_behalf_of(parameters_of(placement), [&] {
    return cross_validate_stack({batch.rows->x, slices, slice_stride}, batch.labels(), fit, how,
                                execution);
  });
  const nb::dict failures;
  for (const auto& [slice, problem] : result.failures) failures[nb::int_(slice)] = problem;
  return nb::make_tuple(to_numpy(std::move(result.scores)), to_numpy(std::move(result.null)),
                        to_numpy(std::move(result.p_values)), failures);
}

}  // namespace

void bind_stack(nb::module_& module) {
  module.def("cross_validate_stack", cross_validate);
  module.def("stack_permutation",
             [](const HostVector<std::int32_t>& codes, const nb::dict& given, Index number) {
               return to_numpy(stack_permutation(std::span(codes.data(), codes.size()),
                                                 stack_options(given), number));
             });
}

}  // namespace batchbayes::python
