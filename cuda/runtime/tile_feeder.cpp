#include "cuda/runtime/tile_feeder.hpp"

#include <algorithm>
#include <limits>

#include "core/base/say.hpp"
#include "core/rows/sparse.hpp"
#include "cuda/kernels/widen_rows.hpp"
#include "cuda/runtime/host_threads.hpp"

namespace batchbayes::cuda {
namespace {

/// Copies `lines` strided lines of `length` values into adjacent memory, as T.
template <Real T>
void pack_lines(const MatrixView& x, Index lines, Index line_stride, Index length, Index step,
                std::byte* packed) {
  constexpr Index grain_values = 1 << 16;
  in_parallel(lines, ceil_div(grain_values, length), [&](Index first, Index end) {
    for (Index line = first; line < end; ++line)
      detail::read_values(x, line * line_stride, step,
                          std::span(reinterpret_cast<T*>(packed) + line * length, length));
  });
}

}  // namespace

Index TileFeeder::transfer_bytes(const detail::LabelledBatch& batch) {
  const auto if_on_host = [](MemorySpace space, bool present, Index bytes) {
    return present && space == MemorySpace::host ? bytes : 0;
  };
  const MatrixView& x = batch.x;
  const Index entry_bytes = size_of(x.type) + Index{sizeof(std::int32_t)};
  const Index row_bytes = x.is_sparse() ? ceil_div(detail::stored_values(x) * entry_bytes, x.rows) +
                                              Index{sizeof(Index)}
                                        : x.columns * size_of(widened(x.type));
  return (is_half(x.type) ? row_bytes : if_on_host(x.space, true, row_bytes)) +
         if_on_host(batch.code_space, !batch.codes.empty(), sizeof(std::int32_t)) +
         if_on_host(batch.weights.space, !batch.weights.values.empty(), sizeof(double));
}

void TileFeeder::begin(const detail::LabelledBatch& batch) {
  require_space(batch.x.data, batch.x.space, "the rows");
  require_space(batch.codes.data(), batch.code_space, "the labels");
  require_space(batch.weights.values.data(), batch.weights.space, "the weights");
  produced_.record(static_cast<cudaStream_t>(batch.x.stream));
  produced_.hold_back(compute_);
  if (is_half(batch.x.type)) produced_.hold_back(copies_);
}

void TileFeeder::send(const detail::LabelledBatch& batch, Index index, Index tile_rows) {
  Slot& slot = slot_of(index);
  const Index first = index * tile_rows;
  const Index count = std::min(tile_rows, batch.x.rows - first);
  // The pinned buffers are free once their last copy is over, the device ones once released.
  slot.copied.synchronise();
  slot.released.hold_back(copies_);
  const MatrixView x = batch.x.slice(first, count);
  slot.tile = {x.is_sparse() ? send_sparse(x, slot) : send_rows(x, slot.values),
               send_part(batch.codes, batch.code_space, first, count, slot.codes),
               send_part(batch.weights.values, batch.weights.space, first, count, slot.weights)};
  slot.copied.record(copies_);
}

DeviceTile TileFeeder::acquire(Index index) {
  slot_of(index).copied.hold_back(compute_);
  return slot_of(index).tile;
}

void TileFeeder::release(Index index) { slot_of(index).released.record(compute_); }

KeptTile TileFeeder::keep(Index index) {
  Slot& slot = slot_of(index);
  KeptTile kept{slot.tile, {}};
  for (Channel* channel :
       {&slot.values, &slot.row_starts, &slot.column_indices, &slot.codes, &slot.weights}) {
    kept.memory.push_back(std::exchange(channel->device, {}));
  }
  return kept;
}

DeviceRows TileFeeder::send_sparse(const MatrixView& x, Slot& slot) {
  const Index first = x.row_starts[0];
  const Index entries = detail::stored_values(x);
  if (entries > std::numeric_limits<int>::max())
    throw UsageError(say("a tile has over 2^31 entries; lower [[batch_rows]]"));
  const auto send = [&]<class T>(const T* values, Index count, Channel& channel) {
    return count == 0 ? nullptr
                      : reinterpret_cast<const T*>(send_bytes(values, count * sizeof(T), channel));
  };
  return {.data = send(static_cast<const std::byte*>(x.data) + first * size_of(x.type),
                       entries * size_of(x.type), slot.values),
          .type = x.type,
          .count = static_cast<int>(x.rows),
          .features = static_cast<int>(x.columns),
          .row_starts = send(x.row_starts, x.rows + 1, slot.row_starts),
          .column_indices = send(x.column_indices + first, entries, slot.column_indices),
          .first_entry = first,
          .entries = static_cast<int>(entries)};
}

DeviceRows TileFeeder::send_rows(const MatrixView& x, Channel& channel) {
  DeviceRows rows{
      x.data,       x.type,         static_cast<int>(x.rows), static_cast<int>(x.columns),
      x.row_stride, x.column_stride};
  const Index bytes = x.rows * x.columns * size_of(widened(x.type));
  if (is_half(x.type) && x.space == MemorySpace::device) {
    auto* wide = reinterpret_cast<float*>(channel.device.reserve(bytes));
    widen_rows(rows, wide, copies_);
    return {wide, DataType::float32, rows.count, rows.features, x.columns};
  }
  if (x.space == MemorySpace::device) return rows;
  if (x.column_stride == 1 && x.row_stride == x.columns && !detail::needs_widening(x.type)) {
    rows.data = send_bytes(x.data, bytes, channel);
    return rows;
  }
  std::byte* packed = channel.pinned.reserve(bytes);
  rows.type = widened(x.type);
  const auto pack = rows.type == DataType::float32 ? pack_lines<float> : pack_lines<double>;
  if (x.row_stride == 1) {
    pack(x, x.columns, x.column_stride, x.rows, 1, packed);
    rows.column_stride = x.rows;
  } else {
    pack(x, x.rows, x.row_stride, x.columns, x.column_stride, packed);
    rows.row_stride = x.columns;
    rows.column_stride = 1;
  }
  rows.data = send_bytes(packed, bytes, channel);
  return rows;
}

const std::byte* TileFeeder::send_bytes(const void* bytes, Index count, Channel& channel) {
  const auto* from = static_cast<const std::byte*>(bytes);
  if (!is_pinned(from)) {
    copy_in_parallel(channel.pinned.reserve(count), from, count);
    from = channel.pinned.data();
  }
  copy_async(channel.device.reserve(count), from, count, cudaMemcpyHostToDevice, copies_);
  return channel.device.data();
}

template <class T>
const T* TileFeeder::send_part(std::span<const T> values, MemorySpace space, Index first,
                               Index count, Channel& channel) {
  if (values.empty()) return nullptr;
  const T* part = values.data() + first;
  if (space == MemorySpace::device) return part;
  return reinterpret_cast<const T*>(send_bytes(part, count * sizeof(T), channel));
}

}  // namespace batchbayes::cuda
