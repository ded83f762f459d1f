// What a job asks of a backend, in the terms in which backends and kernels are timed and chosen.
#pragma once

#include <compare>
#include <functional>

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

/// The step that takes a job's time. Those from `class_moments` on belong to fits.
enum class Step {
  triangles,  ///< QDA scores from Cholesky factors.
  spectra,    ///< QDA scores from low-rank covariances.
  linear,
  diagonal,
  class_moments,  ///< Means and variances, or counts.
  class_scatter,
  pooled_scatter,
  logistic,  ///< One pass for the loss and its gradient.
};

struct Workload {
  Step step = Step::linear;
  DataType arithmetic = DataType::float64;
  Index features = 1;
  Index classes = 1;
  Index rank = 0;  ///< Of `spectra`.

  auto operator<=>(const Workload&) const = default;

  [[nodiscard]] bool is_fit() const { return step >= Step::class_moments; }

  /// The useful ones; a multiply-add is two.
  [[nodiscard]] double operations_a_row() const {
    const auto width = static_cast<double>(features);
    const double table = width * static_cast<double>(classes);
    switch (step) {
      case Step::triangles:
        return table * (width + 1);
      case Step::spectra:
        return table * static_cast<double>(2 * rank + 4);
      case Step::linear:
        return 2 * table;
      case Step::class_moments:
        return 4 * width;
      case Step::class_scatter:
      case Step::pooled_scatter:
        return width * (width + 1);
      default:
        return 4 * table;
    }
  }

  /// Of the model that it scores with, or of the sums that it gathers, in float64.
  [[nodiscard]] double parameter_bytes() const {
    const bool sums_by_class = step == Step::class_moments || step == Step::class_scatter;
    return sizeof(double) * operations_a_row() / 2 *
           static_cast<double>(sums_by_class ? classes : 1);
  }
};

/// What pruning classes is expected to do for a job on a GPU.
struct PruningOutlook {
  double share = 1;        ///< Of the time that the `fma` kernels would take.
  double preparation = 0;  ///< Operations on the host.
};

/// The one cost model, which `Backend::automatic` and `GpuKernels::automatic` go by. The default is
/// a job of no size.
struct JobSize {
  Workload work = {};
  double rows = 0;
  DataType row_type = DataType::float64;
  bool uses_device_memory = false;
  double passes = 1;  ///< Over rows that cross the bus once.
  /// Set if classes can be pruned. It takes a moment, so only a card that is choosing asks.
  std::function<PruningOutlook()> pruning = {};

  [[nodiscard]] double operations() const { return passes * rows * work.operations_a_row(); }
  /// To and from a device, if the rows are in host memory: the rows, the results and the model.
  [[nodiscard]] double transferred_bytes() const {
    const Index values = work.features + (work.is_fit() ? 0 : work.classes);
    return rows * static_cast<double>(values * size_of(row_type)) + work.parameter_bytes();
  }
  /// What stays on a device: a model in two precisions, or sums with room to merge and factor them.
  [[nodiscard]] double resident_bytes() const {
    return (work.is_fit() ? 3 : 1.5) * work.parameter_bytes();
  }
};

}  // namespace batchbayes::detail
