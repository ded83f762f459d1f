#include "core/backend/device_batch.hpp"

#include "core/rows/sparse.hpp"

namespace batchbayes::detail {

DeviceBatch::DeviceBatch(const ComputeBackend& backend, const LabelledBatch& batch, Need need)
    : batch_(batch) {
  MatrixView& x = batch_.x;
  if (backend.id() != Backend::cuda || x.is_sparse() || x.rows == 0) return;
  if (x.space == MemorySpace::host) {
    const Index bytes = x.rows * x.columns * size_of(widened(x.type));
    if (need == Need::may && static_cast<double>(bytes) >= backend.room_for_rows()) return;
    const bool has_gaps = !(x.column_stride == 1 && x.row_stride == x.columns) &&
                          !(x.row_stride == 1 && x.column_stride == x.rows);
    RowBuffer buffer;
    if (has_gaps || needs_widening(x.type)) x = buffer.copy_of(x);
    x.data = upload(backend, x.data, bytes);
    x.space = MemorySpace::device;
    x.categories = batch.x.categories;
  }
  const auto move = [&]<class T>(std::span<const T>& values, MemorySpace& space) {
    if (values.empty() || space == MemorySpace::device) return;
    const auto bytes = static_cast<Index>(values.size_bytes());
    values = {static_cast<const T*>(upload(backend, values.data(), bytes)), values.size()};
    space = MemorySpace::device;
  };
  move(batch_.codes, batch_.code_space);
  move(batch_.weights.values, batch_.weights.space);
  is_on_device_ = true;
}

const void* DeviceBatch::upload(const ComputeBackend& backend, const void* values, Index bytes) {
  void* copy = memory_.emplace_back(backend.allocate(bytes)).get();
  backend.upload(copy, values, bytes);
  return copy;
}

}  // namespace batchbayes::detail
