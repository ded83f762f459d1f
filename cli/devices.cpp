#include <fmt/format.h>

#include "arguments.hpp"
#include "printing.hpp"
#include "versions_text.hpp"

namespace batchbayes::cli {
namespace {

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json to_json(const Devices& devices) {
  Json gpus = Json::array();
  for (const GpuInfo& gpu : devices.gpus) {
    gpus.push_back({{"index", gpu.index},
                    {"name", gpu.name},
                    {"compute_capability", gpu.compute_capability},
                    {"multiprocessors", gpu.multiprocessors},
                    {"memory_bytes", gpu.memory_bytes},
                    {"problem", or_null(gpu.problem)}});
  }
  return {
      {"cpu", {{"threads", devices.cpu_threads}, {"instruction_sets", devices.instruction_sets}}},
      {"gpus", gpus},
      {"cuda_problem", or_null(devices.cuda_problem)},
      {"versions", versions_json(devices)}};
}

void print_summary(const Devices& devices) {
  fmt::print("cpu        {} threads, {}\n", devices.cpu_threads, devices.instruction_sets[0]);
  fmt::print("reference  1 thread, plain float64\n");
  if (devices.gpus.empty()) fmt::print("cuda       unavailable: {}\n", devices.cuda_problem);
  for (const GpuInfo& gpu : devices.gpus) {
    fmt::print("cuda       device {}: {}, sm_{}, {} multiprocessors, {:.1f} GiB; {}\n", gpu.index,
               gpu.name, gpu.compute_capability, gpu.multiprocessors,
               static_cast<double>(gpu.memory_bytes) / (1 << 30),
               gpu.problem.empty() ? "self-check passed" : gpu.problem);
  }
}

class ListDevices final : public Command {
 public:
  [[nodiscard]] Description describe() const override {
    return {"devices", "List the backends and GPUs that can be used here", "batchbayes devices"};
  }

  Arguments arguments() override { return {json_argument(json_)}; }

  void run() override {
    if (json_) {
      print_json(to_json(list_devices()));
    } else {
      print_summary(list_devices());
    }
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> devices_command() { return std::make_unique<ListDevices>(); }

}  // namespace batchbayes::cli
