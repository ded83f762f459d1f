#include <batchbayes/device_memory.hpp>

#include "core/backend.hpp"

namespace batchbayes {
namespace {

std::shared_ptr<const detail::ComputeBackend> card(int device) {
  return detail::select_backend({.backend = Backend::cuda, .device = device}, {});
}

}  // namespace

std::shared_ptr<void> allocate_on_device(int device, Index bytes) {
  return card(device)->allocate(bytes);
}

void copy_to_device(int device, void* to, const void* from, Index bytes) {
  card(device)->upload(to, from, bytes);
}

void copy_from_device(int device, void* to, const void* from, Index bytes, void* stream) {
  card(device)->download(to, from, bytes, stream);
}

}  // namespace batchbayes
