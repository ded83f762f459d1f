// One GPU as this process knows it: which kernel variants work on it, and how fast.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>

#include <batchbayes/gpu_profile.hpp>

#include "dispatch/cuda_module.hpp"
#include "dispatch/profile_cache.hpp"
#include "dispatch/trial_job.hpp"

namespace batchbayes::detail {

/// An assumed rate, and a low one, for where the CPU has not been timed.
inline constexpr double operations_a_core = 20e9;

/// None if the card is to choose. It throws for options that contradict each other.
std::optional<KernelVariant> named_variant(const Execution& execution);

/// What cards are reached through and timed against. Tests put others in their place.
struct Surroundings {
  const CudaProvider* provider = nullptr;          ///< Null for the CUDA module.
  Clock clock = {};                                ///< Empty for the one on the wall.
  std::shared_ptr<const ComputeBackend> cpu = {};  ///< Null for the `cpu` backend.
};

/// Safe to use from several threads. Each call throws `BackendError` if no variant that `execution`
/// allows can do the job, and `MemoryError` if the card is too full to tell.
class Card {
 public:
  /// It creates no context on the card. No member of `surroundings` is empty.
  Card(Surroundings surroundings, GpuInfo gpu);

  /// The variant for the job. A large one has those timed that have no timing yet.
  std::shared_ptr<const ComputeBackend> backend_for(const Execution& execution, const JobSize& job);

  /// Whether the job would take less time here than on the CPU. Without `may_time`, that needs
  /// timings from before.
  bool beats_cpu(const Execution& execution, const JobSize& job, bool may_time);

  GpuProfile tune(const Execution& execution);

  /// Whether its start-up has been paid for.
  [[nodiscard]] bool has_started() const { return has_started_; }

 private:
  using Variants = std::vector<KernelVariant>;

  struct Checked {
    std::shared_ptr<const ComputeBackend> backend;  ///< Null if it failed.
    std::string problem;
  };

  template <class Work>
  auto alone(const Execution& execution, Work work);

  [[nodiscard]] Variants allowed(const Execution& execution, Step step) const;
  [[nodiscard]] Variants fastest_first(Variants variants, const Workload& shape);
  [[nodiscard]] bool pruning_beats(KernelVariant fastest, const JobSize& job);
  void note_start_up(double seconds);
  const Checked& check(KernelVariant variant, const Workload& work);
  std::shared_ptr<const ComputeBackend> first_working(const Variants& variants,
                                                      const Workload& work);
  bool fill_timings(const Variants& variants, const Workload& shape,
                    std::optional<int> cpu_threads);
  void share_timings();

  Surroundings surroundings_;
  GpuInfo gpu_;
  ProfileCache cache_;
  std::mutex mutex_;
  Timings timings_;
  std::map<std::pair<KernelVariant, bool>, Checked> checked_;  ///< For scoring, and for fits.
  std::set<Workload> untimeable_;  ///< The card had no room for their trials.
  std::vector<std::string> left_out_;
  std::size_t reported_ = 0;  ///< Of `left_out_`.
  std::atomic<bool> has_started_ = false;
  double own_start_up_seconds_ = 0;
};

}  // namespace batchbayes::detail
