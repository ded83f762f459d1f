#include "bench_text.hpp"

#include <fmt/core.h>

#include <fstream>

namespace batchbayes::cli {
namespace {

using Step = Measurement::Step;

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name") && line.find(": ") != std::string::npos)
      return line.substr(line.find(": ") + 2);
  }
  return "an unnamed processor";
}

int threads_of(const BenchResults& results) {
  return results.threads > 0 ? results.threads : results.devices.cpu_threads;
}

/// The backends are in the order cpu, cuda.
bool compares_gpu(const BenchResults& results) {
  return results.backends.size() > 1 && results.backends[1].backend == Backend::cuda;
}

std::optional<Index> gpu_wins_from(const BenchResults& results, Step step) {
  return compares_gpu(results)
             ? rows_from_which_faster(results.backends[1], results.backends[0], step)
             : std::nullopt;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json to_json(const Measurement& job) {
  return {{"step", to_string(job.step)},
          {"backend", to_string(job.backend)},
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
      fmt::format("CPU: {}, {} threads, {}", processor_name(), threads_of(results),
                  results.devices.instruction_sets[0])};
  for (const GpuInfo& gpu : results.devices.gpus)
    notes.push_back(fmt::format("GPU {}: {}, sm_{}", gpu.index, gpu.name, gpu.compute_capability));
  if (!results.cuda_problem.empty())
    notes.push_back("No GPU was measured, so this compares the CPU backends: " +
                    results.cuda_problem);
  for (const BackendBenchmark& backend : results.backends) {
    if (const auto& ceilings = backend.ceilings) {
      notes.push_back(fmt::format(
          "The floor on {}: {:.0f} GFLOP/s in float32, {:.0f} in float64, and {:.1f} GB/s",
          to_string(backend.backend), ceilings->float32_operations / 1e9,
          ceilings->float64_operations / 1e9, ceilings->memory_bytes / 1e9));
    }
  }
  if (!compares_gpu(results)) return notes;
  for (const Step step : {Step::fit, Step::score}) {
    const auto rows = gpu_wins_from(results, step);
    notes.push_back(fmt::format(
        "To {} host rows, the GPU {}", to_string(step),
        rows ? fmt::format("is the faster from {} rows, once it has started in {:.2f} s", *rows,
                           results.backends[1].start_up_seconds)
             : "is not the faster at this size"));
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
             {{"name", processor_name()},
              {"threads", threads_of(results)},
              {"instruction_set", results.devices.instruction_sets[0]}}},
            {"gpus", Json::array()},
            {"cuda_problem", results.cuda_problem.empty() ? Json() : Json(results.cuda_problem)},
            {"gpu_wins_from",
             {{"fit", or_null(gpu_wins_from(results, Step::fit))},
              {"score", or_null(gpu_wins_from(results, Step::score))}}},
            {"backends", Json::object()},
            {"jobs", Json::array()},
            {"by_size", Json::array()}};
  for (const GpuInfo& gpu : results.devices.gpus)
    json["gpus"].push_back(
        {{"index", gpu.index}, {"name", gpu.name}, {"compute_capability", gpu.compute_capability}});
  for (const BackendBenchmark& backend : results.backends) {
    for (const Measurement& job : backend.jobs) json["jobs"].push_back(to_json(job));
    for (const Measurement& job : backend.by_size) json["by_size"].push_back(to_json(job));
    Json& own = json["backends"][std::string(to_string(backend.backend))];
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
