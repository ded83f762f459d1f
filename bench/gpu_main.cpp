// Usage: bench_gpu [--table=FILE] [--pytorch=FILE.json] [Google Benchmark's options]
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "bench/gpu_jobs.hpp"
#include "bench/gpu_variants.hpp"
#include "bench/host_jobs.hpp"
#include "dispatch/kernel_variant.hpp"

namespace batchbayes::bench {
namespace {

/// Prints as usual, and keeps the medians for the closing table.
class Collector final : public benchmark::ConsoleReporter {
 public:
  Collector() : ConsoleReporter(OO_None) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs) {
      failed_ = failed_ || run.error_occurred;
      if (run.error_occurred ||
          (run.run_type == Run::RT_Aggregate && run.aggregate_name != "median"))
        continue;
      seconds_[run.run_name.function_name] = run.GetAdjustedRealTime() / 1000;
      if (run.counters.contains("amount"))
        amounts_[run.run_name.function_name] = run.counters.at("amount");
    }
  }

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] double seconds(const std::string& name) const { return find(seconds_, name); }
  [[nodiscard]] double rate(const std::string& ceiling) const {
    return find(amounts_, "ceiling/" + ceiling) / seconds("ceiling/" + ceiling);
  }

  /// NaN for what was not measured.
  static double find(const std::map<std::string, double>& figures, const std::string& name) {
    return figures.contains(name) ? figures.at(name) : std::nan("");
  }

 private:
  std::map<std::string, double> seconds_;
  std::map<std::string, double> amounts_;
  bool failed_ = false;
};

std::string closing_table(const Collector& measured, const std::map<std::string, double>& pytorch) {
  std::string table = fmt::format(
      "\ncopy {:.0f} GB/s on the device and {:.1f} from pinned memory; GEMM {:.2f} TFLOP/s in "
      "float32, {:.2f} in TF32 and {:.2f} in float64\n{:<26}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}\n",
      measured.rate("device-copy") / 1e9, measured.rate("pinned-copy") / 1e9,
      measured.rate("gemm-float32") / 1e12, measured.rate("gemm-tf32") / 1e12,
      measured.rate("gemm-float64") / 1e12, "milliseconds", "cpu", "host-fed", "resident",
      "PyTorch", "% floor", "% bus");
  for (const Job& job : all_jobs()) {
    const double resident = measured.seconds(job.name() + "/resident");
    const double host_fed = measured.seconds(job.name() + "/host-fed");
    const double floor = std::max(
        job.operations() / measured.rate(job.step == Step::fit ? "gemm-float64" : "gemm-float32"),
        job.bytes() / measured.rate("device-copy"));
    const auto uploaded = static_cast<double>(job.rows() * job.workload.features * sizeof(float));
    table += fmt::format("{:<26}", job.name());
    for (const double seconds : {measured.seconds(job.name() + "/cpu"), host_fed, resident,
                                 Collector::find(pytorch, job.name())}) {
      table += cell(1000 * seconds);
    }
    table += cell(100 * floor / resident) +
             cell(100 * uploaded / measured.rate("pinned-copy") / host_fed) + '\n';
  }
  return table + variant_table([&](const std::string& name) { return measured.seconds(name); });
}

void register_jobs() {
  for (const Job& job : all_jobs()) {
    register_job(job, "cpu", [job](auto& state) { time_from_host(state, job, Backend::cpu); });
    register_job(job, "host-fed",
                 [job](auto& state) { time_from_host(state, job, Backend::cuda); });
    // Categories are numbered on the host.
    if (job.model == ModelKind::categorical_nb) continue;
    register_job(job, "resident", [job](auto& state) { time_resident(state, job); });
  }
}

std::string option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return std::string(argument.substr(prefix.size()));
  }
  return "";
}

int run(int argc, char** argv) {
  const std::string table_file = option(std::span(argv, argc), "--table=");
  const std::string pytorch_file = option(std::span(argv, argc), "--pytorch=");
  std::map<std::string, double> pytorch;
  if (!pytorch_file.empty()) nlohmann::json::parse(std::ifstream(pytorch_file)).get_to(pytorch);

  const Devices devices = list_devices();
  benchmark::AddCustomContext("gpu", devices.gpus.empty() ? "none" : devices.gpus[0].name);
  for (const auto& [name, version] : devices.versions) benchmark::AddCustomContext(name, version);
  register_ceilings();
  register_jobs();
  // Last, since a fault in a kernel spoils all that follows it.
  if (!devices.gpus.empty() &&
      devices.gpus[0].compute_capability >= detail::least_tensor_capability)
    register_variants();
  benchmark::Initialize(&argc, argv);
  Collector collector;
  benchmark::RunSpecifiedBenchmarks(&collector);
  benchmark::Shutdown();

  const std::string table = closing_table(collector, pytorch);
  fmt::print("{}", table);
  if (!table_file.empty()) std::ofstream(table_file) << table;
  return collector.failed() ? 1 : 0;
}

}  // namespace
}  // namespace batchbayes::bench

int main(int argc, char** argv) {
  try {
    return batchbayes::bench::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_gpu: error: {}\n", error.what());
    return 1;
  }
}
