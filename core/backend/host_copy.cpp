#include "core/backend/host_copy.hpp"

#include "core/rows/bad_rows.hpp"

namespace batchbayes::detail {

MatrixView HostCopy::rows(const MatrixView& x) {
  if (x.space == MemorySpace::host || x.rows == 0) return x;
  const Index down = (x.rows - 1) * x.row_stride;
  const Index across = (x.columns - 1) * x.column_stride;
  const Index before = -(std::min<Index>(down, 0) + std::min<Index>(across, 0)) * size_of(x.type);
  values_.resize((std::abs(down) + std::abs(across) + 1) * size_of(x.type));
  backend_.download(values_.data(), static_cast<const std::byte*>(x.data) - before,
                    std::ssize(values_), x.stream);
  MatrixView copy = x;
  copy.data = values_.data() + before;
  copy.space = MemorySpace::host;
  copy.stream = nullptr;
  return copy;
}

LabelledBatch HostCopy::labels(const LabelledBatch& batch) {
  LabelledBatch copy = batch;
  const auto fetch = [&](auto& into, auto from) {
    into.resize(from.size());
    backend_.download(into.data(), from.data(), static_cast<Index>(from.size_bytes()),
                      batch.x.stream);
  };
  if (batch.code_space == MemorySpace::device) {
    fetch(codes_, batch.codes);
    for (Index row = 0; row < batch.x.rows; ++row)
      check_label_code(row, codes_[row], std::ssize(batch.class_of_code));
    copy.codes = codes_;
    copy.code_space = MemorySpace::host;
  }
  if (batch.weights.space == MemorySpace::device && !batch.weights.values.empty()) {
    fetch(weights_, batch.weights.values);
    for (Index row = 0; row < batch.x.rows; ++row) check_weight(row, weights_[row]);
    copy.weights = std::span<const double>(weights_);
  }
  return copy;
}

}  // namespace batchbayes::detail
