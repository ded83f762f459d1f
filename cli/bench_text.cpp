#include "bench_text.hpp"

#include <fmt/core.h>

#include "versions_text.hpp"

namespace batchbayes::cli {
namespace {

using Step = Measurement::Step;

int threads_of(const BenchResults& results) {
  return results.threads > 0 ? results.threads : results.devices.cpu_threads;
}

/// Whether that one is a GPU's, and was timed at several sizes beside the CPU, which comes first.
bool races_cpu(const BenchResults& results, std::size_t i) {
  const BackendBenchmark& own = results.backends[i];
  return own.backend == Backend::cuda && !own.by_size.empty() &&
         results.backends[0].backend == Backend::cpu;
}

std::optional<Index> wins_from(const BenchResults& results, std::size_t i, Step step) {
  if (i >= results.backends.size() || !races_cpu(results, i)) return std::nullopt;
  return rows_from_which_faster(results.backends[i], results.backends[0], step);
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json wins_json(const BenchResults& results, std::size_t i) {
  return {{"fit", or_null(wins_from(results, i, Step::fit))},
          {"score", or_null(wins_from(results, i, Step::score))}};
}

Json to_json(const Measurement& job, const std::string& backend) {
  return {{"step", to_string(job.step)},
          {"backend", backend},
          {"gpu_kernels", job.gpu_kernels ? Json(to_string(*job.gpu_kernels)) : Json()},
          {"arithmetic", to_string(job.arithmetic)},
          {"rows", job.rows},
          {"seconds", job.seconds},
          {"rows_per_second", job.rows_a_second()},
          {"resident_seconds", or_null(job.resident_seconds)},
          {"transfer_seconds", or_null(job.transfer_seconds)},
          {"share_of_floor", or_null(job.share_of_floor())},
          {"error", or_null(job.error)}};
}

}  // namespace

std::vector<std::string> notes_on(const BenchResults& results) {
  std::vector<std::string> notes{
      fmt::format("{} on {} rows, {} features and {} classes; batchbayes {}",
                  to_string(results.model), results.rows, results.features, results.classes,
                  version()),
      fmt::format("CPU: {}, {} threads, {}", results.devices.processor, threads_of(results),
                  results.devices.instruction_sets[0])};
  for (const GpuInfo& gpu : results.devices.gpus)
    notes.push_back(fmt::format("GPU {}: {}, sm_{}", gpu.index, gpu.name, gpu.compute_capability));
  notes.push_back("Versions: " + versions_text(results.devices));
  for (const auto& [kernels, problem] : results.kernel_problems)
    notes.push_back(
        fmt::format("Not all {} kernels were measured: {}", to_string(kernels), problem));
  if (!results.cuda_problem.empty())
    notes.push_back("No GPU was measured, so this compares the CPU backends: " +
                    results.cuda_problem);
  for (const BackendBenchmark& backend : results.backends) {
    if (const auto& ceilings = backend.ceilings) {
      notes.push_back(fmt::format(
          "The floor on {}: {:.0f} GFLOP/s in float32, {:.0f} in float64, and {:.1f} GB/s",
          backend.name(), ceilings->float32_operations / 1e9, ceilings->float64_operations / 1e9,
          ceilings->memory_bytes / 1e9));
    }
  }
  for (std::size_t i = 0; i < results.backends.size(); ++i) {
    if (results.backends[i].name() == "cuda-tf32")
      notes.emplace_back("cuda-tf32 waives the accuracy bound");
    if (!races_cpu(results, i)) continue;
    for (const Step step : {Step::fit, Step::score}) {
      const auto rows = wins_from(results, i, step);
      notes.push_back(fmt::format(
          "To {} host rows, {} {}", to_string(step), results.backends[i].name(),
          rows
              ? fmt::format("is faster than cpu from {} rows, once the GPU has started in {:.2f} s",
                            *rows, results.backends[1].start_up_seconds)
              : "is not faster than cpu at this size"));
    }
  }
  return notes;
}

Json to_json(const BenchResults& results) {
  Json json{{"version", version()},
            {"model", to_string(results.model)},
            {"rows", results.rows},
            {"features", results.features},
            {"classes", results.classes},
            {"cpu",
             {{"name", results.devices.processor},
              {"threads", threads_of(results)},
              {"instruction_set", results.devices.instruction_sets[0]}}},
            {"gpus", Json::array()},
            {"cuda_problem", results.cuda_problem.empty() ? Json() : Json(results.cuda_problem)},
            {"fma_problem", nullptr},
            {"tensor_problem", nullptr},
            {"library_problem", nullptr},
            {"pruned_problem", nullptr},
            {"versions", versions_json(results.devices)},
            {"gpu_wins_from", wins_json(results, 1)},
            {"backends", Json::object()},
            {"jobs", Json::array()},
            {"by_size", Json::array()}};
  for (const auto& [kernels, problem] : results.kernel_problems)
    json[fmt::format("{}_problem", to_string(kernels))] = problem;
  for (const GpuInfo& gpu : results.devices.gpus)
    json["gpus"].push_back(
        {{"index", gpu.index}, {"name", gpu.name}, {"compute_capability", gpu.compute_capability}});
  for (std::size_t i = 0; i < results.backends.size(); ++i) {
    const BackendBenchmark& backend = results.backends[i];
    const std::string name = backend.name();
    for (const Measurement& job : backend.jobs) json["jobs"].push_back(to_json(job, name));
    for (const Measurement& job : backend.by_size) json["by_size"].push_back(to_json(job, name));
    Json& own = json["backends"][name];
    if (races_cpu(results, i)) own["wins_from"] = wins_json(results, i);
    own["start_up_seconds"] = backend.start_up_seconds;
    if (const auto& ceilings = backend.ceilings) {
      own["float32_operations_per_second"] = ceilings->float32_operations;
      own["float64_operations_per_second"] = ceilings->float64_operations;
      own["memory_bytes_per_second"] = ceilings->memory_bytes;
    }
  }
  return json;
}

void print_summary(const BenchResults& results) {
  for (const std::string& note : notes_on(results)) fmt::print("{}\n", note);
  fmt::print("\n");
  print_table(benchmark_table(results.backends));
}

}  // namespace batchbayes::cli
