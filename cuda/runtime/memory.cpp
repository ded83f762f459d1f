#include "cuda/runtime/memory.hpp"

#include <fmt/core.h>

#include "core/memory.hpp"

namespace batchbayes::cuda {
namespace {

cudaPointerAttributes attributes_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "inspecting a pointer");
  return attributes;
}

}  // namespace

double free_device_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  return static_cast<double>(free);
}

void require_device_memory(double bytes, std::string_view what) {
  const double free = free_device_bytes();
  if (bytes <= free) return;
  throw MemoryError(fmt::format(
      "{} would take {} on the GPU, which has {} free; use --backend cpu, or a smaller model (lda "
      "keeps one covariance, gaussian-nb only diagonals)",
      what, detail::format_bytes(bytes), detail::format_bytes(free)));
}

void require_space(const void* pointer, MemorySpace space, std::string_view what) {
  if (pointer == nullptr) return;
  int device = 0;
  check(cudaGetDevice(&device), "finding the current device");
  const cudaPointerAttributes attributes = attributes_of(pointer);
  if (attributes.type == cudaMemoryTypeManaged) return;
  const bool on_device = attributes.type == cudaMemoryTypeDevice;
  if (space == MemorySpace::host ? !on_device : on_device && attributes.device == device) return;
  throw UsageError(fmt::format(
      "{} are said to be in the memory of {}, but are not; correct their MemorySpace, or "
      "Execution::device",
      what, space == MemorySpace::host ? "the host" : fmt::format("device {}", device)));
}

bool is_pinned(const void* pointer) { return attributes_of(pointer).type == cudaMemoryTypeHost; }

}  // namespace batchbayes::cuda
