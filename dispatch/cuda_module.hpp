// The contract between the library and the CUDA module, which it loads only when a GPU is wanted.
#pragma once

#include <memory>
#include <vector>

#include "core/backend.hpp"
#include "dispatch/kernel_variant.hpp"
#include "dispatch/versions.hpp"

namespace batchbayes::detail {

/// `gpus` and `open` throw `BackendError` if there is no driver or no device.
class CudaProvider {
 public:
  virtual ~CudaProvider() = default;
  [[nodiscard]] virtual std::vector<GpuInfo> gpus() const = 0;
  [[nodiscard]] virtual std::shared_ptr<const ComputeBackend> open(int device,
                                                                   KernelVariant variant) const = 0;
  [[nodiscard]] virtual Versions versions() const = 0;
};

/// Throws `BackendError` if the module or its libraries are missing, or it is of another version.
const CudaProvider& load_cuda_module();

/// Cheap, unlike loading the module.
bool cuda_driver_present();

}  // namespace batchbayes::detail

// The module's exports. The version is checked before anything in C++ is touched.
extern "C" {
const char* batchbayes_cuda_version();
const batchbayes::detail::CudaProvider* batchbayes_cuda_provider();
}
