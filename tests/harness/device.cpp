// The devices and their memory. New memory holds NaN, and ends at a page that is not mapped.
#include <cuda.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>

#include "tests/harness/internals.hpp"

namespace simt {
namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t alignment = 256;
constexpr std::size_t gap = std::size_t{64} << 10;
constexpr int poison = 0xFF;

/// Small, so that small tests fill the card.
constexpr int multiprocessors = 1;
constexpr int multiprocessor_shared_bytes = 228 << 10;

int device_count = 1;
int current_device = 0;
unsigned devices_with_context = 0;

CUresult context_state(CUdevice device, unsigned* /*flags*/, int* active) {
  *active = has_context(device) ? 1 : 0;
  return CUDA_SUCCESS;
}

struct Allocation {
  std::size_t bytes;
  char* pages = nullptr;
  std::size_t page_bytes = 0;
};

using Allocations = std::map<const char*, Allocation>;

struct Memory {
  Allocations device;
  Allocations pinned;
  std::size_t top = gap;
  std::size_t used = 0;
  std::size_t capacity = std::size_t{4} << 30;
  std::size_t overstated = 0;
};

Memory& memory() {
  static auto* state = new Memory;
  return *state;
}

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

bool contains(const Allocations& allocations, const void* pointer, std::size_t bytes) {
  const auto* first = static_cast<const char*>(pointer);
  auto after = allocations.upper_bound(first);
  if (after == allocations.begin()) return false;
  --after;
  return first + bytes <= after->first + after->second.bytes;
}

char* reserve(void* address, std::size_t bytes) {
  const int flags =
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != nullptr ? MAP_FIXED : 0);
  void* pages = mmap(address, bytes, PROT_NONE, flags, -1, 0);
  if (pages == MAP_FAILED) report_fault("no address space for device memory");
  return static_cast<char*>(pages);
}

void count_transfer(const void* host, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const bool upload = kind == cudaMemcpyHostToDevice;
  (upload ? counters().bytes_to_device : counters().bytes_to_host) += bytes;
  if (!is_pinned(host)) counters().pageable_bytes += bytes;
  if (upload && kernel_queued_outside(stream)) ++counters().overlapped_uploads;
}

}  // namespace

char* arena() {
  static char* const first = reserve(nullptr, arena_bytes);
  return first;
}

bool is_device(const void* pointer, std::size_t bytes) {
  return contains(memory().device, pointer, bytes);
}

bool is_pinned(const void* pointer) { return contains(memory().pinned, pointer, 1); }

void require_device(const void* pointer, std::size_t bytes, const char* what) {
  if (bytes > 0 && !is_device(pointer, bytes)) {
    report_fault("%s: %zu bytes are not inside one device allocation", what, bytes);
  }
}

void map_device_memory(bool mapped) {
  for (const auto& [first, allocation] : memory().device) {
    mprotect(allocation.pages, allocation.page_bytes, mapped ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

void set_device_capacity(std::size_t bytes) { memory().capacity = bytes; }
void overstate_free_memory(std::size_t bytes) { memory().overstated = bytes; }

void set_device_count(int count) {
  device_count = count;
  current_device = 0;
  devices_with_context = 0;
}

bool has_context(int device) { return (devices_with_context >> device & 1) != 0; }

Counters& counters() {
  static Counters all;
  all.live_allocations = memory().device.size() + memory().pinned.size();
  return all;
}

}  // namespace simt

using simt::memory;

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  if (memory().used + bytes > memory().capacity) return cudaErrorMemoryAllocation;
  const std::size_t aligned = simt::round_up(bytes, simt::alignment);
  const simt::Allocation allocation{bytes, simt::arena() + memory().top,
                                    simt::round_up(aligned, simt::page)};
  memory().top += allocation.page_bytes + simt::gap;
  if (memory().top > simt::arena_bytes) simt::report_fault("the device's addresses are used up");
  char* first = allocation.pages + allocation.page_bytes - aligned;
  mprotect(allocation.pages, allocation.page_bytes, PROT_READ | PROT_WRITE);
  std::memset(allocation.pages, simt::poison, allocation.page_bytes);
  ASAN_POISON_MEMORY_REGION(allocation.pages, allocation.page_bytes);
  ASAN_UNPOISON_MEMORY_REGION(first, bytes);
  mprotect(allocation.pages, allocation.page_bytes, PROT_NONE);
  memory().device[first] = allocation;
  memory().used += bytes;
  *pointer = first;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  simt::drain_all_streams();
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  simt::drain_all_streams();
  const auto found = memory().device.find(static_cast<char*>(pointer));
  if (found == memory().device.end()) simt::report_fault("cudaFree of what is not allocated");
  simt::reserve(found->second.pages, found->second.page_bytes);
  memory().used -= found->second.bytes;
  memory().device.erase(found);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  *pointer = std::memset(std::malloc(bytes), simt::poison, bytes);
  memory().pinned[static_cast<char*>(*pointer)] = {bytes};
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* pointer) {
  simt::drain_all_streams();
  if (memory().pinned.erase(static_cast<char*>(pointer)) == 0) {
    simt::report_fault("cudaFreeHost of what is not allocated");
  }
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (simt::is_device(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      simt::is_device(from, bytes) != (kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  if (kind != cudaMemcpyDeviceToDevice) {
    simt::count_transfer(kind == cudaMemcpyHostToDevice ? from : to, bytes, kind, stream);
  }
  simt::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  if (!simt::is_device(to, bytes)) return cudaErrorInvalidValue;
  simt::enqueue(stream, [=] { std::memset(to, byte, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = memory().capacity;
  *free = memory().overstated + memory().capacity - std::min(memory().used, memory().capacity);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {};
  attributes->type = simt::is_device(pointer, 1) ? cudaMemoryTypeDevice
                     : simt::is_pinned(pointer)  ? cudaMemoryTypeHost
                                                 : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = simt::device_count;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = simt::current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device >= simt::device_count) return cudaErrorInvalidDevice;
  simt::current_device = device;
  simt::devices_with_context |= 1U << device;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
  if (std::string_view(symbol) != "cuDevicePrimaryCtxGetState") return cudaErrorInvalidValue;
  *function = reinterpret_cast<void*>(&simt::context_state);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  if (attribute == cudaDevAttrMultiProcessorCount) {
    *value = simt::multiprocessors;
  } else if (attribute == cudaDevAttrMaxSharedMemoryPerMultiprocessor) {
    *value = simt::multiprocessor_shared_bytes;
  } else {
    return cudaErrorInvalidValue;
  }
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = 0;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "host harness (not a GPU)");
  properties->totalGlobalMem = memory().capacity;
  properties->major = 9;
  properties->multiProcessorCount = simt::multiprocessors;
  return device < simt::device_count ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorInvalidConfiguration) return "invalid configuration argument";
  return error == cudaErrorInvalidValue ? "invalid argument" : "another error";
}

}  // extern "C"
