#include "bench/gpu_variants.hpp"

#include <fmt/core.h>

#include <cmath>

#include "bench/gpu_jobs.hpp"
#include "bench/host_jobs.hpp"

namespace batchbayes::bench {
namespace {

/// Two variants of a job. "resident" is the default, which is timed anyway.
struct Contest {
  const char* arithmetic;
  Precision precision;
  const char* by_fma;
  const char* by_tensor;
};

std::vector<Contest> contests_for(const Job& job) {
  if (job.step == Step::fit && (job.model == ModelKind::qda || job.model == ModelKind::lda))
    return {{"float64", Precision::automatic, "resident", "tensor"}};
  if (job.model != ModelKind::qda) return {};
  return {{"float32", Precision::automatic, "resident", "tensor"},
          {"tf32", Precision::tf32, "resident", "tensor-tf32"},
          {"float64", Precision::f64, "fma-float64", "tensor-float64"}};
}

void register_variant(const Job& job, const char* name, Precision precision, GpuKernels kernels) {
  register_job(job, name, [=](auto& state) { time_resident(state, job, precision, kernels); });
}

std::string_view winner(double fma, double tensor) {
  // Less than this is within the noise of a few repetitions.
  constexpr double margin = 1.05;
  if (std::isnan(fma + tensor)) return "not measured";
  return fma > margin * tensor ? "tensor" : tensor > margin * fma ? "fma" : "neither";
}

}  // namespace

void register_variants() {
  for (const Job& job : all_jobs()) {
    for (const Contest& contest : contests_for(job)) {
      if (contest.precision == Precision::f64)
        register_variant(job, contest.by_fma, contest.precision, GpuKernels::fma);
      register_variant(job, contest.by_tensor, contest.precision, GpuKernels::tensor);
    }
  }
}

std::string variant_table(const std::function<double(const std::string&)>& seconds) {
  std::string table = fmt::format("\n{:<26}{:>10}{:>10}{:>10}{:>10}  winner\n",
                                  "resident, milliseconds", "in", "fma", "tensor", "TFLOP/s");
  for (const Job& job : all_jobs()) {
    for (const Contest& contest : contests_for(job)) {
      const double fma = seconds(job.name() + "/" + contest.by_fma);
      const double tensor = seconds(job.name() + "/" + contest.by_tensor);
      table +=
          fmt::format("{:<26}{:>10}{}{}{}  {}\n", job.name(), contest.arithmetic, cell(1000 * fma),
                      cell(1000 * tensor), cell(job.operations() / std::fmin(fma, tensor) / 1e12),
                      winner(fma, tensor));
    }
  }
  return table;
}

}  // namespace batchbayes::bench
