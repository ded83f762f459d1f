#include "dispatch/card.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "core/base/job_context.hpp"
#include "core/base/say.hpp"
#include "dispatch/self_check.hpp"

namespace batchbayes::detail {
namespace {

/// For all the trials of one step. A job has at most two steps, and they may add 3 s to it.
constexpr double seconds_a_step = 1;

/// On smaller jobs, no choice of kernels could win back the time that it takes to make.
bool repays_timing(const JobSize& job) {
  return job.operations() >= 1e11 || job.transferred_bytes() >= 128e6;
}

std::string machine_of(const GpuInfo& gpu, const CudaProvider& provider) {
  std::string machine =
      fmt::format("batchbayes {}; {}; {}, {} multiprocessors, {} bytes", version(),
                  processor_name(), gpu.name, gpu.multiprocessors, gpu.memory_bytes);
  for (const auto& [name, release] : provider.versions()) {
    // It is listed only once a fit has loaded it, and no trial uses it.
    if (name != "cuSOLVER") machine += fmt::format("; {} {}", name, release);
  }
  return machine;
}

Diagnostic plainer(KernelVariant variant) {
  return variant == KernelVariant::tf32 ? say("use [[precision=f32]] with [[gpu_kernels=fma]]")
                                        : say("use [[gpu_kernels=fma]]");
}

std::vector<Workload> usual_shapes() {
  std::vector<Workload> shapes;
  for (const auto& [features, classes] : {std::pair{16, 4}, {128, 16}, {512, 100}}) {
    for (const Step step : {Step::triangles, Step::linear})
      shapes.push_back({step, DataType::float32, features, classes});
  }
  for (const Step step :
       {Step::triangles, Step::linear, Step::class_scatter, Step::pooled_scatter, Step::logistic})
    shapes.push_back({step, DataType::float64, 128, 16});
  shapes.push_back({Step::spectra, DataType::float64, 512, 100, 64});
  return shapes;
}

}  // namespace

std::optional<KernelVariant> named_variant(const Execution& execution) {
  const GpuKernels kernels = execution.gpu_kernels;
  if (execution.precision == Precision::tf32) {
    if (kernels == GpuKernels::automatic || kernels == GpuKernels::tensor)
      return KernelVariant::tf32;
    throw UsageError(
        say("[[precision=tf32]] needs the tensor kernels; leave out [[gpu_kernels={}]], or use "
            "[[precision=f32]]",
            to_string(kernels)));
  }
  for (const KernelVariant variant :
       {KernelVariant::fma, KernelVariant::tensor, KernelVariant::library, KernelVariant::pruned}) {
    if (kernels_of(variant) == kernels) return variant;
  }
  return std::nullopt;
}

Card::Card(Surroundings surroundings, GpuInfo gpu)
    : surroundings_(std::move(surroundings)),
      gpu_(std::move(gpu)),
      cache_(machine_of(gpu_, *surroundings_.provider)),
      timings_(cache_.read()) {}

/// Runs `work` under the lock and on the job's threads, and then reports the variants that it left
/// out.
template <class Work>
auto Card::alone(const Execution& execution, Work work) {
  std::unique_lock lock(mutex_);
  // Isolated, so that this thread takes on no outside task that would want the lock.
  auto result = JobContext({.threads = execution.threads}).run([&] {
    return tbb::this_task_arena::isolate(work);
  });
  const std::vector<std::string> news(left_out_.begin() + static_cast<Index>(reported_),
                                      left_out_.end());
  reported_ = left_out_.size();
  lock.unlock();
  for (const std::string& problem : news) warn(execution.on_warning, problem);
  return result;
}

/// In the order in which they are tried where there are no timings.
Card::Variants Card::allowed(const Execution& execution, Step step) const {
  if (const auto named = named_variant(execution)) return {*named};
  Variants variants{KernelVariant::fma, KernelVariant::library};
  // Elsewhere the tensor variant runs the kernels of one of the others.
  const bool has_own =
      step == Step::triangles || step == Step::class_scatter || step == Step::pooled_scatter;
  if (has_own && gpu_.compute_capability >= least_tensor_capability)
    variants.push_back(KernelVariant::tensor);
  return variants;
}

Card::Variants Card::fastest_first(Variants variants, const Workload& shape) {
  const auto& rates = timings_.steps[shape].kernels;
  const auto rate = [&](KernelVariant variant) {
    return rates.contains(variant) ? rates.at(variant) : 0;
  };
  std::stable_sort(variants.begin(), variants.end(),
                   [&](KernelVariant a, KernelVariant b) { return rate(a) > rate(b); });
  return variants;
}

/// What pruning saves depends on the model, so it has no timing of its own.
bool Card::pruning_beats(KernelVariant fastest, const JobSize& job) {
  const auto& rates = timings_.steps[rough_shape(job.work)].kernels;
  if (!rates.contains(KernelVariant::fma)) return false;
  const PruningOutlook outlook = job.pruning();
  const double seconds =
      outlook.share * job.operations() / rates.at(KernelVariant::fma) +
      outlook.preparation / (operations_a_core * tbb::this_task_arena::max_concurrency());
  return seconds < job.operations() / rates.at(fastest);
}

void Card::note_start_up(double seconds) {
  own_start_up_seconds_ = seconds;
  if (timings_.start_up_seconds <= 1.25 * seconds) return;
  timings_.start_up_seconds = seconds;
  Timings shared = cache_.read();
  shared.fill_gaps_from({.start_up_seconds = seconds});
  cache_.write(shared);
}

const Card::Checked& Card::check(KernelVariant variant, const Workload& work) {
  const std::pair key{variant, work.is_fit()};
  if (const auto found = checked_.find(key); found != checked_.end()) return found->second;
  const int capability = gpu_.compute_capability;
  if (uses_tensor_cores(variant) && capability < least_tensor_capability) {
    return checked_[key] = {
               nullptr,
               fmt::format(
                   "device {} has compute capability {}.{}, and the tensor kernels need {}.0",
                   gpu_.index, capability / 10, capability % 10, least_tensor_capability / 10)};
  }
  try {
    const double start = surroundings_.clock();
    const auto backend = surroundings_.provider->open(gpu_.index, variant);
    if (std::getenv("BATCHBAYES_SKIP_SELF_CHECK") == nullptr)
      (work.is_fit() ? check_fitting : check_scoring)(*backend, variant);
    if (!has_started_.exchange(true)) note_start_up(surroundings_.clock() - start);
    return checked_[key] = {backend, {}};
  } catch (const MemoryError&) {
    throw;  // It may pass.
  } catch (const Error& error) {
    return checked_[key] = {nullptr,
                            fmt::format("device {} failed its self-check with the {} kernels: {}",
                                        gpu_.index, to_string(kernels_of(variant)), error.what())};
  }
}

std::shared_ptr<const ComputeBackend> Card::first_working(const Variants& variants,
                                                          const Workload& work) {
  const auto works = [&](KernelVariant variant) { return check(variant, work).backend != nullptr; };
  const auto found = std::find_if(variants.begin(), variants.end(), works);
  if (found == variants.end()) {
    const bool has_plainer = variants.size() == 1 && variants[0] != KernelVariant::fma;
    throw BackendError(say("{}{}", check(variants[0], work).problem,
                           has_plainer ? say("; {}", plainer(variants[0])) : Diagnostic()));
  }
  for (const KernelVariant variant : variants) {
    const auto known = checked_.find({variant, work.is_fit()});
    if (known == checked_.end() || known->second.backend) continue;
    const std::string problem = known->second.problem + "; they are left out";
    if (std::find(left_out_.begin(), left_out_.end(), problem) == left_out_.end())
      left_out_.push_back(problem);
  }
  return check(*found, work).backend;
}

/// With `cpu_threads`, also those that decide between the card and the CPU. Returns whether it made
/// any.
bool Card::fill_timings(const Variants& variants, const Workload& shape,
                        std::optional<int> cpu_threads) {
  if (untimeable_.contains(shape)) return false;
  const Clock& clock = surroundings_.clock;
  Rates& rates = timings_.steps[shape];
  Variants untimed;
  for (const KernelVariant variant : variants) {
    if (!rates.kernels.contains(variant) && check(variant, shape).backend)
      untimed.push_back(variant);
  }
  const bool lacks_cpu = cpu_threads && !rates.cpu_by_threads.contains(*cpu_threads);
  const bool lacks_bus = cpu_threads && timings_.bus_bytes_a_second == 0;
  if (untimed.empty() && !lacks_cpu && !lacks_bus) return false;

  const auto any_backend = first_working(fastest_first(variants, shape), shape);
  if (timings_.start_up_seconds == 0) timings_.start_up_seconds = own_start_up_seconds_;
  const double share = seconds_a_step / static_cast<double>(variants.size() + 1);
  try {
    if (lacks_bus) timings_.bus_bytes_a_second = time_bus(*any_backend, clock);
    TrialJob trial(shape, clock);
    for (const KernelVariant variant : untimed) {
      try {
        rates.kernels[variant] = trial.rate_on(*check(variant, shape).backend, share);
      } catch (const BackendError& error) {
        checked_[{variant, shape.is_fit()}] = {
            nullptr, fmt::format("device {} failed a trial with the {} kernels: {}", gpu_.index,
                                 to_string(kernels_of(variant)), error.what())};
      }
    }
    if (lacks_cpu) rates.cpu_by_threads[*cpu_threads] = trial.rate_on(*surroundings_.cpu, share);
  } catch (const MemoryError&) {
    untimeable_.insert(shape);
    return false;
  }
  return true;
}

/// Where another process was first, its timings hold, so that all choose alike.
void Card::share_timings() {
  Timings shared = cache_.read();
  shared.fill_gaps_from(std::move(timings_));
  timings_ = std::move(shared);
  cache_.write(timings_);
}

std::shared_ptr<const ComputeBackend> Card::backend_for(const Execution& execution,
                                                        const JobSize& job) {
  const Variants variants = allowed(execution, job.work.step);
  const Workload shape = rough_shape(job.work);
  return alone(execution, [&] {
    const bool has_products = shape.step != Step::diagonal && shape.step != Step::class_moments;
    if (variants.size() == 1 || !has_products || !repays_timing(job))
      return first_working(variants, shape);
    if (fill_timings(variants, shape, {})) share_timings();
    Variants ordered = fastest_first(variants, shape);
    if (job.pruning && pruning_beats(ordered[0], job))
      ordered.insert(ordered.begin(), KernelVariant::pruned);
    return first_working(ordered, shape);
  });
}

bool Card::beats_cpu(const Execution& execution, const JobSize& job, bool may_time) {
  if (job.resident_bytes() >= static_cast<double>(gpu_.memory_bytes) / 2) return false;
  const Variants variants = allowed(execution, job.work.step);
  const Workload shape = rough_shape(job.work);
  return alone(execution, [&] {
    const int threads = tbb::this_task_arena::max_concurrency();
    if (may_time && fill_timings(variants, shape, threads)) share_timings();
    const Rates& rates = timings_.steps[shape];
    const auto gpu =
        rates.kernels.find(repays_timing(job) ? fastest_first(variants, shape)[0] : variants[0]);
    // It throws if that is because no variant works.
    if (may_time && gpu == rates.kernels.end()) first_working(variants, shape);
    const auto cpu = rates.cpu_by_threads.find(threads);
    if (gpu == rates.kernels.end() || cpu == rates.cpu_by_threads.end() ||
        timings_.bus_bytes_a_second == 0)
      return false;
    // Transfers and kernels overlap. The margin leaves close cases with the CPU.
    constexpr double margin = 1.25;
    constexpr double seconds_a_call = 1e-3;
    const double busy = std::max(job.operations() / gpu->second,
                                 job.transferred_bytes() / timings_.bus_bytes_a_second);
    return (has_started_ ? 0 : timings_.start_up_seconds) + seconds_a_call + margin * busy <
           job.operations() / cpu->second;
  });
}

GpuProfile Card::tune(const Execution& execution) {
  return alone(execution, [&] {
    std::set<Workload> shapes;
    for (const Workload& work : usual_shapes()) shapes.insert(rough_shape(work));
    for (const auto& [shape, rates] : cache_.read().steps) shapes.insert(shape);
    timings_ = {};
    untimeable_.clear();
    const int threads = tbb::this_task_arena::max_concurrency();
    GpuProfile profile{.device = gpu_.index, .card = gpu_.name};
    for (const Workload& shape : shapes) {
      const Variants variants = allowed({}, shape.step);
      fill_timings(variants, shape, threads);
      if (untimeable_.contains(shape)) {
        profile.problems.push_back(fmt::format("the card has no room to time {}", name_of(shape)));
        continue;
      }
      first_working(variants, shape);
      const Rates& rates = timings_.steps[shape];
      StepRates& step = profile.steps.emplace_back(StepRates{.step = name_of(shape)});
      for (const KernelVariant variant : fastest_first(variants, shape)) {
        if (rates.kernels.contains(variant))
          step.kernels.emplace_back(kernels_of(variant), rates.kernels.at(variant));
      }
      step.cpu = rates.cpu_by_threads.at(threads);
    }
    profile.file = cache_.write(timings_);
    profile.start_up_seconds = timings_.start_up_seconds;
    profile.bus_bytes_a_second = timings_.bus_bytes_a_second;
    profile.problems.insert(profile.problems.end(), left_out_.begin(), left_out_.end());
    reported_ = left_out_.size();
    return profile;
  });
}

}  // namespace batchbayes::detail
