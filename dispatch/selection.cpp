// Chooses between the CPU and a card.
#include "dispatch/selection.hpp"

#include <fmt/core.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "core/base/say.hpp"
#include "cpu/reference/reference_backend.hpp"
#include "cpu/simd/simd_backend.hpp"

namespace batchbayes::detail {
namespace {

struct Registry {
  std::mutex mutex;
  Surroundings substitutes;
  std::map<int, std::shared_ptr<Card>> cards;
  std::set<int> warned_of;
  std::atomic<pid_t> first_user = 0;  ///< The process that made the first of `cards`.
};

/// Never destroyed: the driver may be gone by the time that statics are.
Registry& registry() {
  static auto* one = new Registry;
  return *one;
}

double wall_clock() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Whether the job may take the CPU so long that starting and timing a card can pay. Only this
/// rests on an assumed rate, a low one, since finding the cached timings needs CUDA too.
bool repays_looking(const Execution& execution, const JobSize& job) {
  constexpr double least_seconds = 1;
  const int threads = execution.threads > 0 ? execution.threads : default_threads();
  return job.operations() / (operations_a_core * threads) > least_seconds;
}

std::shared_ptr<const ComputeBackend> card_if_faster(const Execution& execution,
                                                     const JobSize& job) {
  // CUDA does not work in the child of a process that has used it.
  if (const pid_t user = registry().first_user; user != 0 && user != getpid()) return nullptr;
  const bool may_time = repays_looking(execution, job);
  if (!may_time && std::ranges::count(started_devices(), execution.device) == 0) return nullptr;
  if (registry().substitutes.provider == nullptr && !cuda_card_present()) return nullptr;
  std::shared_ptr<Card> card;
  try {
    card = card_numbered(execution.device);
    if (!card->beats_cpu(execution, job, may_time)) return nullptr;
    const auto backend = card->backend_for(execution, job);
    // So short a job is not worth failing for on a card that others have filled.
    constexpr double least_room = 32e6;
    return may_time || backend->room_for_rows() > job.resident_bytes() + least_room ? backend
                                                                                    : nullptr;
  } catch (const Error& error) {
    const GpuKernels kernels = execution.gpu_kernels;
    // Whoever names these wants to know that they fail.
    const bool is_named = kernels != GpuKernels::automatic && kernels != GpuKernels::fma;
    if (card && is_named && dynamic_cast<const BackendError*>(&error) != nullptr) throw;
    std::unique_lock lock(registry().mutex);
    if (!registry().warned_of.insert(execution.device).second) return nullptr;
    lock.unlock();
    warn(execution.on_warning, say("{}; using the CPU instead", error.diagnostic()));
    return nullptr;
  }
}

}  // namespace

const CudaProvider& cuda_provider() {
  const CudaProvider* substitute = registry().substitutes.provider;
  return substitute != nullptr ? *substitute : load_cuda_module();
}

std::shared_ptr<Card> card_numbered(int device) {
  Registry& all = registry();
  const std::scoped_lock lock(all.mutex);
  if (const auto found = all.cards.find(device); found != all.cards.end()) return found->second;
  const CudaProvider& provider = cuda_provider();
  const std::vector<GpuInfo> gpus = provider.gpus();
  if (device < 0 || device >= std::ssize(gpus)) {
    throw BackendError(fmt::format("there is no device {}; there are {}, which count from 0",
                                   device, gpus.size()));
  }
  if (all.cards.empty()) all.first_user = getpid();
  const auto& [ignored, clock, cpu] = all.substitutes;
  return all.cards[device] = std::make_shared<Card>(
             Surroundings{&provider, clock ? clock : wall_clock, cpu ? cpu : simd_backend()},
             gpus[device]);
}

std::vector<int> started_devices() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<int> devices;
  for (const auto& [device, card] : registry().cards) {
    if (card->has_started()) devices.push_back(device);
  }
  return devices;
}

void substitute(Surroundings surroundings) {
  Registry& all = registry();
  const std::scoped_lock lock(all.mutex);
  all.substitutes = std::move(surroundings);
  all.cards.clear();
  all.warned_of.clear();
}

std::unique_ptr<Evaluator> make_evaluator(Backend backend, TallyLayout layout) {
  return (backend == Backend::reference ? make_reference_evaluator : make_simd_evaluator)(layout);
}

std::unique_ptr<RowGenerator> make_generator(Backend backend, DrawTables tables) {
  return (backend == Backend::reference ? make_reference_generator
                                        : make_simd_generator)(std::move(tables));
}

std::shared_ptr<const ComputeBackend> select_backend(const Execution& execution,
                                                     const JobSize& job) {
  std::ignore = named_variant(execution);  // It throws for options that contradict each other.
  if (execution.backend == Backend::reference) return reference_backend();
  if (execution.backend == Backend::cpu) return simd_backend();
  if (execution.backend == Backend::automatic && !job.uses_device_memory) {
    const auto card = card_if_faster(execution, job);
    return card ? card : simd_backend();
  }
  try {
    return card_numbered(execution.device)->backend_for(execution, job);
  } catch (const BackendError& error) {
    throw BackendError(say("the cuda backend is unavailable: {}. [[backend=cpu]] needs no GPU",
                           error.diagnostic()));
  }
}

}  // namespace batchbayes::detail
