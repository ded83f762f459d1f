#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <batchbayes/views.hpp>

namespace batchbayes {

class Model;

enum class Backend {
  automatic,  ///< CUDA where it works and the job repays its start-up, otherwise `cpu`.
  cpu,
  cuda,       ///< Never falls back.
  reference,  ///< Plain float64, for checking the others.
};

/// The arithmetic of scoring. A fit has the accuracy of float64 whatever this says.
enum class Precision {
  automatic,  ///< The input's type, but float64 for any model or row that float32 would get wrong.
  f64,
  f32,   ///< Rounds the input to float32, and waives the accuracy bound.
  tf32,  ///< Coarser still: QDA on a GPU multiplies with 11 bits. Elsewhere it is `f32`.
};

/// How a GPU forms the products of scores, covariances and gradients. A named one never falls back.
enum class GpuKernels {
  automatic,  ///< Those that were timed as the fastest on this card; see gpu_profile.hpp.
  fma,        ///< Plain multiply-adds, for any card.
  tensor,     ///< Tensor cores.
  library,    ///< cuBLAS.
  pruned,  ///< As `fma`, but QDA measures only those classes of a row that its results depend on.
};

/// A function of a `std::string` serves too.
using WarningHandler = std::function<void(const Diagnostic&)>;

/// Where and how a job runs.
struct Execution {
  Backend backend = Backend::automatic;
  int device = 0;
  int threads = 0;  ///< 0 takes `default_threads()`.
  Precision precision = Precision::automatic;
  /// The most rows that go to a GPU at once; 0 sizes tiles by the free device memory.
  Index batch_rows = 0;
  /// The size of the whole job, if it comes in batches. `Backend::automatic` is then settled once,
  /// by this and the first batch.
  Index expected_rows = 0;
  /// Logistic regression keeps up to this many bytes of streamed rows between its passes, and reads
  /// them again if there are more. 0 is a quarter of the memory.
  Index resident_bytes = 0;
  /// Receives each warning. If empty, warnings go to standard error.
  WarningHandler on_warning = {};
  /// Called between the steps of every long job, which it may stop by throwing. With it, large
  /// batches are taken in slices, which changes a fit's rounding.
  std::function<void()> poll = {};
  GpuKernels gpu_kernels = GpuKernels::automatic;
  /// Is told the kernels of each step of the job that runs on a GPU, from any of the job's threads.
  std::function<void(GpuKernels)> on_kernels = {};
  /// Is called after each iteration of a logistic regression, with a function that makes the model
  /// so far. True ends the fit there. With it, a fit of few wide rows takes longer.
  std::function<bool(const std::function<Model()>&)> on_iteration = {};
};

/// At first every core that the process may use, within a container's quota and `OMP_NUM_THREADS`.
int default_threads();
void set_default_threads(int threads);

/// Gives the warning to the handler, or without one to standard error.
void warn(const WarningHandler& handler, const Diagnostic& message);

struct GpuInfo {
  int index = 0;
  std::string name;
  int compute_capability = 0;  ///< 90 for 9.0.
  int multiprocessors = 0;
  Index memory_bytes = 0;
  std::string problem;  ///< Why the card cannot be used; empty if it passed its self-check.
};

struct Devices {
  int cpu_threads = 0;
  std::vector<std::string> instruction_sets;  ///< The one in use comes first.
  std::vector<GpuInfo> gpus;
  std::string cuda_problem;  ///< Why there is no GPU; empty if there is one.
  /// Of the compiler, the libraries and the driver in use: each a name and its version.
  std::vector<std::pair<std::string, std::string>> versions = {};
  std::string processor = {};  ///< Its name.
};

/// Loads the CUDA module if there is one, and checks each card.
Devices list_devices();
/// Lists only this card, and leaves the others alone: checking a card takes some of its memory.
Devices list_one_device(int device);

std::string_view to_string(Backend backend);
std::string_view to_string(Precision precision);
std::string_view to_string(GpuKernels kernels);
std::string_view to_string(DataType type);
Backend parse_backend(std::string_view name);
Precision parse_precision(std::string_view name);
GpuKernels parse_gpu_kernels(std::string_view name);

std::string_view version();

}  // namespace batchbayes
