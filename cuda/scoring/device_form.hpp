#pragma once

#include <memory>

#include "core/backend/score_form.hpp"
#include "core/model/forms.hpp"
#include "cuda/kernels/epilogue.hpp"
#include "cuda/runtime/libraries.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/scoring/device_covariances.hpp"
#include "cuda/scoring/device_filter.hpp"

namespace batchbayes::cuda {

/// A `ScoreForm` in device memory, with the scratch memory to score tiles with it on one stream.
template <Real T>
class DeviceForm {
 public:
  DeviceForm(std::shared_ptr<const detail::ScoreForm> form, detail::KernelVariant variant,
             RawCovariances& raw, const Stream& stream);

  /// The scratch memory that each row of a tile takes, at most.
  static Index row_bytes(const detail::ScoreForm& form, detail::KernelVariant variant,
                         const detail::ResultPointers& results);

  /// Queues the work. A `careful` pass, in float64, skips missing values where the form allows.
  void score(const DeviceRows& rows, const detail::ResultPointers& results, HardRows hard,
             bool careful);

 private:
  void score_quadratic(const Epilogue<T>& epilogue, T* distances);
  void score_linear(Epilogue<T>& epilogue, T* distances);
  void measure_to_nearest(Epilogue<T>& epilogue);
  /// In float64 only.
  void add_terms(Epilogue<T>& epilogue, T* distances, bool careful);
  void add_discrete_terms(const DeviceRows& rows, double* added);

  std::shared_ptr<const detail::ScoreForm> form_;
  detail::KernelVariant variant_;
  RawCovariances& raw_;
  const Stream& stream_;
  Libraries libraries_;

  DeviceBuffer<T> offsets_;
  DeviceBuffer<T> bias_;
  std::unique_ptr<DeviceCovariances<T>> covariances_;
  bool wants_filter_ = variant_ == detail::KernelVariant::pruned;  ///< Until it is first of use.
  std::unique_ptr<DeviceFilter<T>> filter_;
  DeviceBuffer<T> parameters_;  ///< Of `class_sums`, or row-major coefficients for cuBLAS.
  DeviceBuffer<T> missing_terms_;
  DeviceBuffer<T> losses_;
  std::vector<DeviceBuffer<double>> term_tables_;
  DeviceBuffer<double> category_table_;
  DeviceBuffer<std::int32_t> categorical_columns_;
  DeviceBuffer<T> centre_;
  DeviceBuffer<T> scales_;
  DeviceBuffer<double> wide_centre_;
  DeviceBuffer<double> means_;

  DeviceBuffer<T> distances_;
  DeviceBuffer<T> added_;
  DeviceBuffer<T> posteriors_;
  DeviceBuffer<T> centred_;
  DeviceBuffer<T> extents_;
  DeviceBuffer<T> full_distances_;
  DeviceBuffer<int> nearest_;
};

}  // namespace batchbayes::cuda
