#include "dispatch/cuda_module.hpp"

#include <dlfcn.h>

#include "core/modules.hpp"

namespace batchbayes::detail {

const CudaProvider& load_cuda_module() {
  const LoadedModule module = load_module("cuda", "CUDA", "the CUDA 13 toolkit");
  if (module.provider == nullptr) throw BackendError(module.problem);
  return *static_cast<const CudaProvider*>(module.provider);
}

bool cuda_driver_present() {
  static const bool present = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr;
  return present;
}

}  // namespace batchbayes::detail
