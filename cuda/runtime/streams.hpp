#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "cuda/runtime/check.hpp"

namespace batchbayes::cuda {

/// For destructors. An error that stayed pending would be blamed on the next launch.
inline void ignore(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
}

/// Makes a device current for this thread, and puts the caller's back if that is in use.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int device_;
  int previous_ = 0;
};

/// Holds what belongs to one device, and has that device current whenever it is made, used or
/// destroyed. One thread uses it at a time.
template <class State>
class OnDevice {
 public:
  template <class... Arguments>
  explicit OnDevice(int device, Arguments&&... arguments) : device_(device) {
    const DeviceScope scope(device_);
    state_.emplace(std::forward<Arguments>(arguments)...);
  }

  ~OnDevice() {
    try {
      const DeviceScope scope(device_);
      state_.reset();
    } catch (const Error&) {
      // The device is lost, and its memory with it.
    }
  }

  template <class Work>
  auto use(Work work) {
    const std::scoped_lock lock(mutex_);
    const DeviceScope scope(device_);
    return work(*state_);
  }

 private:
  int device_;
  std::mutex mutex_;
  std::optional<State> state_;
};

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle* handle) const {
    if constexpr (std::same_as<decltype(Destroy(handle)), cudaError_t>) {
      ignore(Destroy(handle));
    } else {
      Destroy(handle);
    }
  }
};

/// It does not synchronise with the default stream.
class Stream {
 public:
  Stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    stream_.reset(stream);
  }

  operator cudaStream_t() const { return stream_.get(); }
  void synchronise() const { check(cudaStreamSynchronize(*this), "running kernels"); }

 private:
  std::unique_ptr<CUstream_st, Destroyer<cudaStreamDestroy>> stream_;
};

/// Waiting for an event that was never recorded returns at once.
class Event {
 public:
  Event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    event_.reset(event);
  }

  void record(cudaStream_t stream) {
    check(cudaEventRecord(event_.get(), stream), "recording an event");
  }
  void hold_back(cudaStream_t stream) const {
    check(cudaStreamWaitEvent(stream, event_.get(), 0), "ordering streams");
  }
  void synchronise() const { check(cudaEventSynchronize(event_.get()), "running kernels"); }

 private:
  std::unique_ptr<CUevent_st, Destroyer<cudaEventDestroy>> event_;
};

/// However a call ends, no queued work is left to touch the caller's memory.
class DrainOnExit {
 public:
  explicit DrainOnExit(cudaStream_t stream) : stream_(stream) {}
  DrainOnExit(const DrainOnExit&) = delete;
  DrainOnExit& operator=(const DrainOnExit&) = delete;
  ~DrainOnExit() { ignore(cudaStreamSynchronize(stream_)); }

 private:
  cudaStream_t stream_;
};

}  // namespace batchbayes::cuda
