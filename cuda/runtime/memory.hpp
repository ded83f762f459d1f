#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "cuda/runtime/streams.hpp"

namespace batchbayes::cuda {

template <class T>
void copy_async(T* to, const T* from, Index count, cudaMemcpyKind kind, cudaStream_t stream) {
  if (count > 0) check(cudaMemcpyAsync(to, from, count * sizeof(T), kind, stream), "copying");
}

/// Returns once the values have arrived.
template <class T>
void upload(T* to, std::span<const T> values, const Stream& stream) {
  copy_async(to, values.data(), std::ssize(values), cudaMemcpyHostToDevice, stream);
  stream.synchronise();
}

template <class T>
std::vector<T> download(const T* from, Index count, const Stream& stream) {
  std::vector<T> values(count);
  copy_async(values.data(), from, count, cudaMemcpyDeviceToHost, stream);
  stream.synchronise();
  return values;
}

template <class T>
void fill_bytes(T* to, int byte, Index count, cudaStream_t stream) {
  if (count > 0) check(cudaMemsetAsync(to, byte, count * sizeof(T), stream), "clearing memory");
}

/// Device or pinned memory that only grows.
template <class T, MemorySpace Space>
class Buffer {
 public:
  /// Growing discards the contents, so no queued work may still use them.
  T* reserve(Index count) {
    if (count <= capacity_) return data();
    memory_.reset();
    capacity_ = 0;
    void* memory = nullptr;
    if constexpr (Space == MemorySpace::device) {
      check(cudaMalloc(&memory, count * sizeof(T)), "allocating device memory");
    } else {
      check(cudaMallocHost(&memory, count * sizeof(T)), "allocating pinned memory");
    }
    memory_.reset(static_cast<T*>(memory));
    capacity_ = count;
    return data();
  }

  const T* assign(const std::vector<T>& values, const Stream& stream) {
    if (values.empty()) return data();
    upload<T>(reserve(std::ssize(values)), values, stream);
    return data();
  }

  [[nodiscard]] T* data() const { return memory_.get(); }
  [[nodiscard]] Index capacity() const { return capacity_; }

 private:
  std::unique_ptr<T, Destroyer<Space == MemorySpace::device ? &cudaFree : &cudaFreeHost>> memory_;
  Index capacity_ = 0;
};

template <class T>
using DeviceBuffer = Buffer<T, MemorySpace::device>;
template <class T>
using PinnedBuffer = Buffer<T, MemorySpace::host>;

double free_device_bytes();

/// Throws `MemoryError`, with the sizes, unless the current device has this much free.
void require_device_memory(double bytes, std::string_view what);

/// Throws `UsageError` unless a non-null pointer is to host memory or to the current device's,
/// as `space` claims.
void require_space(const void* pointer, MemorySpace space, std::string_view what);

bool is_pinned(const void* pointer);

/// Puts tables in device memory, for as long as it lives.
class TableStore {
 public:
  explicit TableStore(const Stream& stream) : stream_(stream) {}

  /// Null for no values.
  template <class T>
  const T* operator()(const std::vector<T>& values) {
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
