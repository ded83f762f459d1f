#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "cuda/runtime/allocator.hpp"
#include "cuda/runtime/transfer.hpp"

namespace batchbayes::cuda {

template <class T>
void fill_bytes(T* to, int byte, Index count, cudaStream_t stream) {
  if (count > 0) check(cudaMemsetAsync(to, byte, count * sizeof(T), stream), "clearing memory");
}

/// Device or pinned memory that only grows.
template <class T, MemorySpace Space>
class Buffer {
 public:
  /// Growing discards the contents.
  T* reserve(Index count) {
    if (count <= capacity()) return data();
    memory_.reset();
    memory_ = allocate(Space, count * Index{sizeof(T)});
    return data();
  }

  const T* assign(const std::vector<T>& values, const Stream& stream) {
    if (values.empty()) return data();
    upload<T>(reserve(std::ssize(values)), values, stream);
    return data();
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] Index capacity() const {
    return memory_ ? memory_.get_deleter().bytes / Index{sizeof(T)} : 0;
  }

 private:
  Allocation memory_;
};

template <class T>
using DeviceBuffer = Buffer<T, MemorySpace::device>;
template <class T>
using PinnedBuffer = Buffer<T, MemorySpace::host>;

/// Throws `MemoryError`, with the sizes, unless the current device has this much free.
void require_device_memory(double bytes, std::string_view what);

/// Throws `UsageError` unless a non-null pointer is to host memory or to the current device's,
/// as `space` claims.
void require_space(const void* pointer, MemorySpace space, std::string_view what);

bool is_pinned(const void* pointer);

/// Throws `UsageError` unless the pointer is to the memory of some device.
int device_holding(const void* pointer);

/// Puts tables in device memory, for as long as it lives.
class TableStore {
 public:
  explicit TableStore(const Stream& stream) : stream_(stream) {}

  /// Null for no values.
  template <class T, class Allocator>
  const T* operator()(const std::vector<T, Allocator>& values) {
    if (used_ == buffers_.size()) buffers_.emplace_back();
    DeviceBuffer<std::byte>& buffer = buffers_[used_++];
    if (values.empty()) return nullptr;
    auto* place = reinterpret_cast<T*>(buffer.reserve(std::ssize(values) * sizeof(T)));
    upload<T>(place, values, stream_);
    return place;
  }

  /// Lets the next tables take the place of those so far.
  void reuse() { used_ = 0; }

 private:
  const Stream& stream_;
  std::vector<DeviceBuffer<std::byte>> buffers_;
  std::size_t used_ = 0;
};

}  // namespace batchbayes::cuda
