#include "bench/gpu_jobs.hpp"

#include <fmt/core.h>

#include <cmath>

#include "bench/host_jobs.hpp"
#include "core/random.hpp"
#include "cuda/runtime/libraries.hpp"
#include "cuda/runtime/memory.hpp"

namespace batchbayes::bench {
namespace {

using cuda::DeviceBuffer;
using cuda::Stream;

MatrixView upload_rows(const datasets::LabelledRows& rows, Index count, DeviceBuffer<float>& buffer,
                       const Stream& stream) {
  const std::span<const float> values = std::span(rows.values).first(count * rows.features);
  cuda::upload(buffer.reserve(std::ssize(values)), values, stream);
  return MatrixView(buffer.data(), count, rows.features).on_device(stream);
}

void time_resident_fit(benchmark::State& state, const Job& job, const Execution& execution) {
  const datasets::LabelledRows& training = data_for(job).training;
  const Stream stream;
  DeviceBuffer<float> values;
  DeviceBuffer<std::int32_t> codes;
  std::vector<std::string> names(job.workload.classes);
  for (Index k = 0; k < job.workload.classes; ++k) names[k] = std::to_string(k);
  const MatrixView x = upload_rows(training, job.rows(), values, stream);
  const EncodedLabels labels{
      {codes.assign(training.labels, stream), training.labels.size()}, names, MemorySpace::device};
  const auto run = [&] { return fit(x, labels, {.model = job.model}, execution); };
  Model model = run();
  while (state.KeepRunning()) model = run();
  check_model(state, job, model);
}

/// On every row, so that the work of every block is checked.
void compare_with_float64(benchmark::State& state, const Job& job, const Model& model,
                          const std::vector<float>& proba, Precision precision) {
  const auto expected =
      predict<float>(model, data_for(job).fresh.x().slice(0, job.rows()), {.proba = true},
                     {.backend = Backend::cuda, .precision = Precision::f64});
  check_posteriors(state, job, model, expected.proba);
  // TF32 promises nothing, but this tells a coarse answer from a wrong one.
  const double bound = precision == Precision::tf32 ? 0.05 : 1e-3;
  double largest = 0;
  for (std::size_t i = 0; i < proba.size(); ++i) {
    const double error = std::abs(proba[i] - expected.proba[i]);
    if (!(error <= bound))
      throw Error(fmt::format("a posterior is {} instead of {}", proba[i], expected.proba[i]));
    largest = std::max(largest, error);
  }
  state.counters["error"] = largest;
}

void time_resident_scoring(benchmark::State& state, const Job& job, const Execution& execution) {
  const Stream stream;
  DeviceBuffer<float> values;
  DeviceBuffer<float> proba;
  const MatrixView x = upload_rows(data_for(job).fresh, job.rows(), values, stream);
  const Index count = job.rows() * job.workload.classes;
  const OutputBuffers<float> buffers{
      .proba = {proba.reserve(count), static_cast<std::size_t>(count)},
      .space = MemorySpace::device};
  const Scorer scorer(fit_for(job, Backend::cuda), execution);
  scorer.predict_into(x, buffers);
  while (state.KeepRunning()) scorer.predict_into(x, buffers);
  const std::vector<float> found = cuda::download(proba.data(), count, stream);
  if (execution.gpu_kernels == GpuKernels::tensor) {
    compare_with_float64(state, job, scorer.model(), found, execution.precision);
  } else {
    check_posteriors(state, job, scorer.model(), found);
  }
}

template <class Queue>
void time_queued(benchmark::State& state, double amount, const Stream& stream, Queue queue) {
  const auto run = [&] {
    queue();
    stream.synchronise();
  };
  run();
  while (state.KeepRunning()) run();
  state.counters["amount"] = amount;
}

/// Zeros would run faster than real data.
template <Real T>
std::vector<T> random_values(Index count) {
  detail::RandomStream random(seed, 0);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(random.uniform() - 0.5);
  return values;
}

void time_copy(benchmark::State& state, cudaMemcpyKind kind) {
  constexpr Index count = Index{64} << 20;
  const Stream stream;
  DeviceBuffer<float> to;
  DeviceBuffer<float> device;
  cuda::PinnedBuffer<float> pinned;
  const float* from = device.assign(random_values<float>(count), stream);
  const bool from_host = kind == cudaMemcpyHostToDevice;
  if (from_host) {
    cuda::copy_async(pinned.reserve(count), from, count, cudaMemcpyDeviceToHost, stream);
    from = pinned.data();
  }
  // Within the device, bytes read and bytes written both count.
  time_queued(state, static_cast<double>(count * sizeof(float)) * (from_host ? 1 : 2), stream,
              [&] { cuda::copy_async(to.reserve(count), from, count, kind, stream); });
}

template <Real T>
void time_product(benchmark::State& state, cublasMath_t mode) {
  constexpr int order = 4096;
  const Stream stream;
  cuda::Libraries libraries(stream);
  cuda::check(cublasSetMathMode(libraries.blas(), mode), "choosing the arithmetic");
  DeviceBuffer<T> operands;
  DeviceBuffer<T> product;
  const Index size = Index{order} * order;
  const T* left = operands.assign(random_values<T>(2 * size), stream);
  time_queued(state, 2.0 * order * order * order, stream, [&] {
    libraries.multiply_rows(left, order, left + size, order, order, product.reserve(size));
  });
}

}  // namespace

void time_resident(benchmark::State& state, const Job& job, Precision precision,
                   GpuKernels kernels) {
  const Execution execution{.backend = Backend::cuda,
                            .precision = precision,
                            .on_warning = [](const std::string&) {},
                            .gpu_kernels = kernels};
  (job.step == Step::fit ? time_resident_fit : time_resident_scoring)(state, job, execution);
}

void register_ceilings() {
  register_timed("ceiling/device-copy",
                 [](auto& state) { time_copy(state, cudaMemcpyDeviceToDevice); });
  register_timed("ceiling/pinned-copy",
                 [](auto& state) { time_copy(state, cudaMemcpyHostToDevice); });
  register_timed("ceiling/gemm-float32",
                 [](auto& state) { time_product<float>(state, CUBLAS_DEFAULT_MATH); });
  register_timed("ceiling/gemm-tf32",
                 [](auto& state) { time_product<float>(state, CUBLAS_TF32_TENSOR_OP_MATH); });
  register_timed("ceiling/gemm-float64",
                 [](auto& state) { time_product<double>(state, CUBLAS_DEFAULT_MATH); });
}

std::string cell(double value) {
  return std::isnan(value) ? fmt::format("{:>10}", "-") : fmt::format("{:10.2f}", value);
}

}  // namespace batchbayes::bench
