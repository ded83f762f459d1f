#include "dispatch/selection.hpp"

#include <fmt/core.h>
#include <tbb/task_arena.h>

#include <map>
#include <mutex>

#include "cpu/reference/reference_backend.hpp"
#include "cpu/simd/simd_backend.hpp"
#include "dispatch/self_check.hpp"

namespace batchbayes {
namespace detail {
namespace {

/// The outcome of trying one variant on one card, which is done once in a process.
struct Card {
  std::shared_ptr<const ComputeBackend> backend;
  std::string problem;
  double memory_bytes = 0;
  bool is_unfit = false;  ///< It is there, but cannot run the variant.
  bool warned = false;
};

/// The tensor kernels have not run on a card, so nothing chooses them unasked.
KernelVariant variant_for(const Execution& execution) {
  if (execution.precision != Precision::tf32)
    return execution.gpu_kernels == GpuKernels::tensor ? KernelVariant::tensor : KernelVariant::fma;
  if (execution.gpu_kernels == GpuKernels::fma)
    throw UsageError(
        "--precision tf32 needs the tensor kernels; leave out --gpu-kernels fma, or use "
        "--precision f32");
  return KernelVariant::tf32;
}

std::string_view plainer(KernelVariant variant) {
  return variant == KernelVariant::tf32 ? "use --precision f32 with --gpu-kernels fma"
                                        : "use --gpu-kernels fma";
}

class CudaRegistry {
 public:
  /// Never destroyed: the driver may be gone by the time that statics are.
  static CudaRegistry& instance() {
    static auto* registry = new CudaRegistry;
    return *registry;
  }

  void substitute(const CudaProvider* provider) {
    const std::scoped_lock lock(mutex_);
    substitute_ = provider;
    cards_.clear();
  }

  [[nodiscard]] bool worth_trying() const {
    return substitute_ != nullptr || cuda_driver_present();
  }

  [[nodiscard]] const CudaProvider& provider() const {
    return substitute_ != nullptr ? *substitute_ : load_cuda_module();
  }

  /// `warned` comes back false only once.
  Card card(int device, KernelVariant variant, bool will_warn = false) {
    const std::scoped_lock lock(mutex_);
    const std::pair key{device, variant};
    if (!cards_.contains(key)) {
      cards_[key] = tbb::this_task_arena::isolate([&] { return open(device, variant); });
    }
    Card found = cards_[key];
    cards_[key].warned |= will_warn;
    return found;
  }

 private:
  [[nodiscard]] Card open(int device, KernelVariant variant) const {
    Card card;
    try {
      const std::vector<GpuInfo> gpus = provider().gpus();
      if (device >= std::ssize(gpus)) {
        throw BackendError(
            fmt::format("there is no device {}; `batchbayes devices` lists the {} "
                        "that there are",
                        device, gpus.size()));
      }
      const int capability = gpus[device].compute_capability;
      if (variant != KernelVariant::fma && capability < least_tensor_capability) {
        card.is_unfit = true;
        throw BackendError(fmt::format(
            "device {} has compute capability {}.{}, and the tensor kernels need {}.0; {}", device,
            capability / 10, capability % 10, least_tensor_capability / 10, plainer(variant)));
      }
      card.memory_bytes = static_cast<double>(gpus[device].memory_bytes);
    } catch (const Error& error) {
      card.problem = error.what();
      return card;
    }
    try {
      const auto backend = provider().open(device, variant);
      check_against_reference(*backend, variant);
      card.backend = backend;
    } catch (const Error& error) {
      card.is_unfit = true;
      card.problem = fmt::format("device {} failed its self-check: {}", device, error.what());
      if (variant != KernelVariant::fma) card.problem += fmt::format("; {}", plainer(variant));
    }
    return card;
  }

  std::mutex mutex_;
  const CudaProvider* substitute_ = nullptr;
  std::map<std::pair<int, KernelVariant>, Card> cards_;
};

/// The rates are rough assumptions, on the side that favours the CPU.
bool repays_gpu(const Execution& execution, const JobSize& job) {
  constexpr double operations_a_core = 60e9;
  constexpr double transfer_rate = 10e9;
  constexpr double start_up_seconds = 1;
  const int threads =
      execution.threads > 0 ? execution.threads : tbb::this_task_arena::max_concurrency();
  return job.operations / (operations_a_core * threads) >
         2 * (start_up_seconds + job.transferred_bytes / transfer_rate);
}

}  // namespace

void substitute_cuda_provider(const CudaProvider* provider) {
  CudaRegistry::instance().substitute(provider);
}

std::shared_ptr<const ComputeBackend> select_backend(const Execution& execution,
                                                     const JobSize& job) {
  const KernelVariant variant = variant_for(execution);
  if (execution.backend == Backend::reference) return reference_backend();
  if (execution.backend == Backend::cpu) return simd_backend();
  CudaRegistry& registry = CudaRegistry::instance();
  if (execution.backend == Backend::cuda || job.uses_device_memory) {
    const Card card = registry.card(execution.device, variant);
    if (card.backend) return card.backend;
    throw BackendError(fmt::format(
        "the cuda backend is unavailable: {}. --backend cpu needs no GPU", card.problem));
  }
  if (!repays_gpu(execution, job) || !registry.worth_trying()) return simd_backend();
  const Card card = registry.card(execution.device, variant, true);
  if (card.is_unfit && execution.gpu_kernels == GpuKernels::tensor)
    throw BackendError(card.problem);
  if (card.is_unfit && !card.warned)
    warn(execution.on_warning, card.problem + "; using the CPU instead");
  return card.backend && job.resident_bytes < card.memory_bytes / 2 ? card.backend : simd_backend();
}

}  // namespace detail

Devices list_devices() {
  Devices devices;
  devices.cpu_threads = tbb::this_task_arena::max_concurrency();
  devices.instruction_sets = detail::usable_instruction_sets();
  devices.versions = detail::host_versions();
  auto& registry = detail::CudaRegistry::instance();
  try {
    const detail::CudaProvider& provider = registry.provider();
    for (const auto& version : provider.versions()) devices.versions.push_back(version);
    devices.gpus = provider.gpus();
  } catch (const Error& error) {
    devices.cuda_problem = error.what();
  }
  for (GpuInfo& gpu : devices.gpus)
    gpu.problem = registry.card(gpu.index, detail::KernelVariant::fma).problem;
  return devices;
}

}  // namespace batchbayes
