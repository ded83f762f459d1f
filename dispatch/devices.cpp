#include <tbb/task_arena.h>

#include "cpu/simd/simd_backend.hpp"
#include "dispatch/selection.hpp"

namespace batchbayes {
namespace {

Devices devices_with(std::optional<int> only) {
  Devices devices;
  devices.processor = detail::processor_name();
  devices.cpu_threads = default_threads();
  devices.instruction_sets = detail::usable_instruction_sets();
  devices.versions = detail::host_versions();
  try {
    const detail::CudaProvider& provider = detail::cuda_provider();
    for (const auto& version : provider.versions()) devices.versions.push_back(version);
    if (only) std::ignore = detail::card_numbered(*only);
    devices.gpus = provider.gpus();
  } catch (const Error& error) {
    devices.cuda_problem = error.what();
  }
  std::erase_if(devices.gpus, [&](const GpuInfo& gpu) { return only && gpu.index != *only; });
  for (GpuInfo& gpu : devices.gpus) {
    try {
      detail::card_numbered(gpu.index)->backend_for({}, {});
    } catch (const Error& error) {
      gpu.problem = error.what();
    }
  }
  return devices;
}

}  // namespace

Devices list_devices() { return devices_with({}); }
Devices list_one_device(int device) { return devices_with(device); }

GpuProfile tune_gpu(const Execution& execution) {
  return detail::card_numbered(execution.device)->tune(execution);
}

}  // namespace batchbayes
