#include <cudaTypedefs.h>

#include "cuda/runtime/streams.hpp"

namespace batchbayes::cuda {
namespace {

/// The runtime cannot tell this, and the module does not link to the driver.
bool has_context(int device) {
  static const auto get_state = [] {
    constexpr int first_version = 7000;
    void* function = nullptr;
    ignore(cudaGetDriverEntryPointByVersion("cuDevicePrimaryCtxGetState", &function, first_version,
                                            cudaEnableDefault));
    return reinterpret_cast<PFN_cuDevicePrimaryCtxGetState_v7000>(function);
  }();
  unsigned flags = 0;
  int active = 0;
  return get_state == nullptr || get_state(device, &flags, &active) != CUDA_SUCCESS || active != 0;
}

}  // namespace

DeviceScope::DeviceScope(int device) : device_(device) {
  check(cudaGetDevice(&previous_), "finding the current device");
  check(cudaSetDevice(device), "selecting the device");
}

DeviceScope::~DeviceScope() {
  // Selecting a device creates a context on it, which takes its memory.
  if (previous_ != device_ && has_context(previous_)) ignore(cudaSetDevice(previous_));
}

}  // namespace batchbayes::cuda
