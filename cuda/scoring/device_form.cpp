#include "cuda/scoring/device_form.hpp"

#include <tbb/task_arena.h>

#include <array>

#include "core/model/forms.hpp"
#include "core/model/pruning_plan.hpp"
#include "cuda/kernels/centre_rows.hpp"
#include "cuda/kernels/class_sums.hpp"
#include "cuda/kernels/panels.hpp"
#include "cuda/kernels/table_terms.hpp"

namespace batchbayes::cuda {
namespace {

using detail::FormKind;
using detail::KernelVariant;
using detail::ScoreForm;
using detail::SplitMean;
using detail::transposed;

/// cuBLAS needs a centred copy of the rows, which pays only where arithmetic is the limit. There it
/// also stands in for a linear kernel on tensor cores.
bool uses_cublas(const ScoreForm& form, KernelVariant variant) {
  const bool is_large = form.classes >= 64 && form.features >= 64;
  return form.kind == FormKind::linear &&
         (variant == KernelVariant::library || (detail::uses_tensor_cores(variant) && is_large));
}

template <Real T>
std::vector<T> converted(std::span<const double> values) {
  return {values.begin(), values.end()};
}

/// `parameters_at(index)` gives those of one class and feature, by their row-major index.
template <Real T, class ParametersAt>
std::vector<T> pack_class_panels(const ScoreForm& form, ParametersAt parameters_at) {
  const Index count = std::ssize(parameters_at(0));
  const Index width = panel_width(form.classes);
  const Index stages = ceil_div(form.features, stage_features);
  std::vector<T> packed(round_up(form.classes, width) * stages * stage_features * count);
  for (Index k = 0; k < form.classes; ++k) {
    for (Index j = 0; j < form.features; ++j) {
      const Index stage = k / width * stages + j / stage_features;
      const auto parameters = parameters_at(k * form.features + j);
      for (Index p = 0; p < count; ++p) {
        packed[((stage * count + p) * stage_features + j % stage_features) * width + k % width] =
            static_cast<T>(parameters[p]);
      }
    }
  }
  return packed;
}

template <Real T>
std::vector<T> pack_factors(const ScoreForm& form, const std::vector<double>& factors) {
  return pack_class_panels<T>(form, [&](Index at) { return std::array{factors[at]}; });
}

template <Real T>
std::vector<T> pack_diagonals(const ScoreForm& form) {
  return pack_class_panels<T>(form, [&](Index at) {
    const SplitMean<T> mean(form.means[at]);
    return std::array<double, 3>{mean.rounded, form.scales[at], -form.scales[at] * mean.remainder};
  });
}

}  // namespace

template <Real T>
DeviceForm<T>::DeviceForm(std::shared_ptr<const ScoreForm> form, KernelVariant variant,
                          RawCovariances& raw, const Stream& stream)
    : form_(std::move(form)), variant_(variant), raw_(raw), stream_(stream), libraries_(stream) {
  const ScoreForm& host = *form_;
  const Index values = host.classes * host.features * (host.kind == FormKind::diagonal ? 3 : 1);
  require_device_memory(static_cast<double>(values * sizeof(T)), "the model");
  offsets_.assign(converted<T>(host.offsets), stream_);
  bias_.assign(converted<T>(host.bias), stream_);
  losses_.assign(transposed<T>(host.losses, host.classes), stream_);
  category_table_.assign(host.category_table, stream_);
  categorical_columns_.assign(host.categorical_columns, stream_);
  if (host.kind == FormKind::quadratic) {
    covariances_ = std::make_unique<DeviceCovariances<T>>(*form_, variant, raw_, stream_);
  } else if (host.kind == FormKind::diagonal) {
    parameters_.assign(pack_diagonals<T>(host), stream_);
  } else if (host.kind == FormKind::linear) {
    parameters_.assign(uses_cublas(host, variant) ? converted<T>(host.coefficients)
                                                  : pack_factors<T>(host, host.coefficients),
                       stream_);
    centre_.assign(converted<T>(host.centre), stream_);
    wide_centre_.assign(host.centre, stream_);
    scales_.assign(converted<T>(host.scales), stream_);
  }
}

template <Real T>
Index DeviceForm<T>::row_bytes(const ScoreForm& form, KernelVariant variant,
                               const detail::ResultPointers& results) {
  const bool centres =
      uses_cublas(form, variant) || (form.kind == FormKind::linear && results.needs_distance());
  const bool prunes = variant == KernelVariant::pruned && detail::NeededClasses::of(form, results);
  return (prunes ? DeviceFilter<T>::row_bytes(form) : 0) +
         Index{sizeof(T)} *
             (form.classes * (form.losses.empty() ? 2 : 3) + (centres ? form.features : 0) + 3);
}

template <Real T>
void DeviceForm<T>::score(const DeviceRows& rows, const detail::ResultPointers& results,
                          HardRows hard, bool careful) {
  const ScoreForm& form = *form_;
  const int classes = static_cast<int>(form.classes);
  T* distances =
      form.kind == FormKind::none ? nullptr : distances_.reserve(rows.count * form.classes);
  Epilogue<T> epilogue{
      .rows = rows,
      .classes = classes,
      .distances = distances,
      .bias = bias_.data(),
      .offsets = offsets_.data(),
      .common_offset = form.common_offset,
      .extent_limit = static_cast<T>(form.extent_limit),
      .losses = losses_.data(),
      .posteriors = form.losses.empty() ? nullptr : posteriors_.reserve(rows.count * form.classes),
      .results = results,
      .hard = hard};
  if (form.kind == FormKind::quadratic) return score_quadratic(epilogue, distances);
  if (form.kind == FormKind::linear) return score_linear(epilogue, distances);
  if (form.kind == FormKind::diagonal && !careful) {
    const ClassSums<T> sums{rows, classes, parameters_.data(), distances};
    if (!form.has_discrete_terms())
      return score_by_class_sums<Term::diagonal>(sums, epilogue, stream_);
    class_sums<Term::diagonal>(sums, stream_);
  }
  if (form.has_discrete_terms() || (careful && form.skips_missing()))
    add_terms(epilogue, distances, careful);
  write_results(epilogue, stream_);
  if (form.counts_orderings && results.log_density != nullptr)
    add_log_orderings(rows, results, stream_);
}

template <Real T>
void DeviceForm<T>::score_quadratic(const Epilogue<T>& epilogue, T* distances) {
  // Hard rows come as a list, and are few.
  const auto needed = epilogue.rows.list == nullptr
                          ? detail::NeededClasses::of(*form_, epilogue.results)
                          : std::nullopt;
  if (needed && wants_filter_) {
    const Index depth = detail::PruningPlan(*form_, data_type_of<T>, true).deepest();
    // Isolated, so that this thread takes on no outside task that would want the model's lock.
    const auto filter = tbb::this_task_arena::isolate([&] {
      return depth > 0 ? detail::make_class_filter(*form_, data_type_of<T>, depth) : nullptr;
    });
    if (filter) filter_ = std::make_unique<DeviceFilter<T>>(*filter, stream_);
    wants_filter_ = false;
  }
  if (!needed || !filter_) return covariances_->score(epilogue, distances);
  filter_->measure_needed(epilogue, *needed, distances, [&](ClassLists lists) {
    covariances_->measure(epilogue.rows, distances, lists);
  });
  write_results(epilogue, stream_);
}

template <Real T>
void DeviceForm<T>::score_linear(Epilogue<T>& epilogue, T* distances) {
  const DeviceRows& rows = epilogue.rows;
  T* extents = extents_.reserve(rows.count);
  epilogue.linear_extents = extents;
  const bool needs_distance = epilogue.results.needs_distance();
  if (uses_cublas(*form_, variant_)) {
    T* centred = centred_.reserve(Index{rows.count} * rows.features);
    centre_rows<T>({.rows = rows,
                    .centres = wide_centre_.data(),
                    .centred = centred,
                    .scales = scales_.data(),
                    .extents = extents},
                   stream_);
    libraries_.multiply_rows(centred, rows.count, parameters_.data(), epilogue.classes,
                             rows.features, distances);
  } else {
    const ClassSums<T> sums{rows,      epilogue.classes, parameters_.data(),
                            distances, centre_.data(),   scales_.data(),
                            extents};
    if (!needs_distance) return score_by_class_sums<Term::linear>(sums, epilogue, stream_);
    class_sums<Term::linear>(sums, stream_);
  }
  if (needs_distance) measure_to_nearest(epilogue);
  write_results(epilogue, stream_);
}

template <Real T>
void DeviceForm<T>::measure_to_nearest(Epilogue<T>& epilogue) {
  if (means_.capacity() == 0) {
    covariances_ = std::make_unique<DeviceCovariances<T>>(
        *form_, variant_ == KernelVariant::library ? variant_ : KernelVariant::fma, raw_, stream_);
    means_.assign(converted<double>(form_->means), stream_);
  }
  const DeviceRows& rows = epilogue.rows;
  T* centred = centred_.reserve(Index{rows.count} * rows.features);
  find_nearest_classes(epilogue, nearest_.reserve(rows.count), stream_);
  centre_rows<T>(
      {.rows = rows, .centres = means_.data(), .centre_of = nearest_.data(), .centred = centred},
      stream_);
  covariances_->measure({centred, data_type_of<T>, rows.count, rows.features, rows.features},
                        full_distances_.reserve(rows.count));
  epilogue.full_distances = full_distances_.data();
}

template <Real T>
void DeviceForm<T>::add_terms([[maybe_unused]] Epilogue<T>& epilogue, [[maybe_unused]] T* distances,
                              [[maybe_unused]] bool careful) {
  if constexpr (std::same_as<T, double>) {
    const DeviceRows& rows = epilogue.rows;
    double* added = added_.reserve(rows.count * form_->classes);
    epilogue.added = added;
    fill_bytes(added, 0, rows.count * form_->classes, stream_);
    add_discrete_terms(rows, added);
    if (!careful) return;
    if (missing_terms_.capacity() == 0)
      missing_terms_.assign(pack_factors<T>(*form_, form_->missing_terms), stream_);
    class_sums<Term::diagonal_with_gaps, T>({rows, epilogue.classes, parameters_.data(), distances},
                                            stream_);
    class_sums<Term::transformed, T>({.rows = rows,
                                      .classes = epilogue.classes,
                                      .parameters = missing_terms_.data(),
                                      .sums = added,
                                      .transform = detail::Transform::missing},
                                     stream_);
  }
}

template <Real T>
void DeviceForm<T>::add_discrete_terms(const DeviceRows& rows, double* added) {
  const ScoreForm& form = *form_;
  const int classes = static_cast<int>(form.classes);
  for (std::size_t p = 0; p < form.term_tables.size(); ++p) {
    const detail::TermTable& term_table = form.term_tables[p];
    // A scorer sees either sparse rows or dense ones, never both.
    if (p == term_tables_.size()) {
      term_tables_.emplace_back().assign(rows.is_sparse()
                                             ? transposed<double>(term_table.weights, form.features)
                                             : pack_factors<double>(form, term_table.weights),
                                         stream_);
    }
    if (rows.is_sparse()) {
      add_entry_terms({rows, classes, term_tables_[p].data(), added}, term_table.transform,
                      form.threshold, stream_);
    } else {
      class_sums<Term::transformed, double>({.rows = rows,
                                             .classes = classes,
                                             .parameters = term_tables_[p].data(),
                                             .sums = added,
                                             .transform = term_table.transform,
                                             .threshold = form.threshold},
                                            stream_);
    }
  }
  if (form.categorical_columns.empty()) return;
  add_category_terms({rows, classes, category_table_.data(), added}, categorical_columns_.data(),
                     static_cast<int>(form.categorical_columns.size()), stream_);
}

template class DeviceForm<float>;
template class DeviceForm<double>;

}  // namespace batchbayes::cuda
