// Host copies of rows, labels and weights, for steps that cannot read GPU memory.
#pragma once

#include <batchbayes/array.hpp>

#include "core/backend/backend.hpp"

namespace batchbayes::detail {

/// Brings what lies in a backend's own memory to the host. Each result is valid until the next one
/// of its kind, and is the argument itself if that is on the host already.
class HostCopy {
 public:
  explicit HostCopy(const ComputeBackend& backend) : backend_(backend) {}

  MatrixView rows(const MatrixView& x);
  /// Labels and weights that it copies are checked. The rows stay where they are.
  LabelledBatch labels(const LabelledBatch& batch);

 private:
  const ComputeBackend& backend_;
  Array<std::byte> values_;

  Array<std::int32_t> codes_;
  Array<double> weights_;
};

}  // namespace batchbayes::detail
