#include "cuda/cuda_backend.hpp"

#include "cuda/fit/factors.hpp"
#include "cuda/fit/products.hpp"
#include "cuda/kernels/logistic.hpp"
#include "cuda/runtime/memory.hpp"

namespace batchbayes::cuda {
namespace {

class CudaBackend final : public detail::ComputeBackend {
 public:
  CudaBackend(int device, detail::KernelVariant variant) : device_(device), variant_(variant) {}

  [[nodiscard]] Backend id() const override { return Backend::cuda; }
  [[nodiscard]] GpuKernels kernels() const override { return detail::kernels_of(variant_); }

  [[nodiscard]] std::unique_ptr<detail::MomentAccumulator> make_accumulator(
      detail::ScatterShape shape, Index features, Index tile_rows) const override {
    return cuda::make_accumulator(device_, {variant_}, shape, features, tile_rows);
  }

  [[nodiscard]] std::unique_ptr<detail::MomentAccumulator> make_compact_accumulator(
      detail::ScatterShape shape, Index features, Index tile_rows,
      bool for_two_passes) const override {
    return cuda::make_accumulator(device_, {variant_, true, for_two_passes}, shape, features,
                                  tile_rows);
  }

  [[nodiscard]] std::unique_ptr<detail::Counter> make_counter(Index tile_rows) const override {
    return cuda::make_counter(device_, tile_rows);
  }

  [[nodiscard]] std::unique_ptr<detail::LogisticObjective> make_objective(
      Index tile_rows) const override {
    return cuda::make_objective(device_, variant_, tile_rows);
  }

  [[nodiscard]] std::vector<detail::Breakdown> invert_factors(
      std::span<detail::PackedMatrix* const> covariances, Index order) const override {
    const DeviceScope scope(device_);
    const Stream stream;
    const Index size = detail::packed_size(order);
    const auto upload_some = [&](Index first, Index count, double* matrices) {
      std::vector<Piece> pieces;
      pieces.reserve(count);
      for (Index i = 0; i < count; ++i)
        pieces.emplace_back(matrices + i * size, covariances[first + i]->data(), size);
      transfer(pieces, cudaMemcpyHostToDevice, stream);
    };
    return cuda::invert_factors(upload_some, covariances, order, stream);
  }

  void multiply(std::span<const detail::Product> products) const override {
    const DeviceScope scope(device_);
    cuda::form_products(products, Stream());
  }

  [[nodiscard]] std::unique_ptr<detail::FormScorer> make_scorer(detail::ScoreForms forms,
                                                                Index tile_rows) const override {
    return cuda::make_scorer(device_, variant_, std::move(forms), tile_rows);
  }

  [[nodiscard]] std::unique_ptr<detail::CategoryEncoder> make_encoder() const override {
    return cuda::make_encoder(device_);
  }

  [[nodiscard]] std::unique_ptr<detail::RowMeasurer> make_measurer() const override {
    return cuda::make_measurer(device_);
  }

  [[nodiscard]] Ceilings measure_ceilings(const BenchmarkOptions& how) const override {
    return cuda::measure_ceilings(device_, how);
  }

  void weigh_pair(const detail::PairWeighting& weighting) const override {
    const DeviceScope scope(device_);
    const Stream stream;
    cuda::weigh_pair(weighting, stream);
    stream.synchronise();
  }

  [[nodiscard]] double room_for_rows() const override {
    const DeviceScope scope(device_);
    return free_device_bytes() / 3;
  }

  void download(void* to, const void* from, Index bytes, void* stream) const override {
    const DeviceScope scope(device_);
    cuda::download(std::span(static_cast<std::byte*>(to), bytes),
                   static_cast<const std::byte*>(from), static_cast<cudaStream_t>(stream));
  }

  void upload(void* to, const void* from, Index bytes) const override {
    const DeviceScope scope(device_);
    cuda::upload(static_cast<std::byte*>(to), std::span(static_cast<const std::byte*>(from), bytes),
                 Stream());
  }

  [[nodiscard]] std::shared_ptr<void> allocate(Index bytes) const override {
    const DeviceScope scope(device_);
    Allocation memory = cuda::allocate(MemorySpace::device, bytes);
    memory.get_deleter().is_lent = true;
    return memory;
  }

 private:
  int device_;
  detail::KernelVariant variant_;
};

int device_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw BackendError(
        "there is no NVIDIA driver, or it is too old for CUDA 13; install release "
        "580 or later");
  }
  if (status == cudaErrorNoDevice) {
    throw BackendError("the driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  check(status, "looking for devices");
  return count;
}

class Provider final : public detail::CudaProvider {
 public:
  [[nodiscard]] std::vector<GpuInfo> gpus() const override {
    std::vector<GpuInfo> found;
    for (int device = 0, count = device_count(); device < count; ++device) {
      cudaDeviceProp properties{};
      check(cudaGetDeviceProperties(&properties, device), "describing a device");
      found.push_back({.index = device,
                       .name = properties.name,
                       .compute_capability = 10 * properties.major + properties.minor,
                       .multiprocessors = properties.multiProcessorCount,
                       .memory_bytes = static_cast<Index>(properties.totalGlobalMem)});
    }
    return found;
  }

  [[nodiscard]] std::shared_ptr<const detail::ComputeBackend> open(
      int device, detail::KernelVariant variant) const override {
    return std::make_shared<const CudaBackend>(device, variant);
  }

  [[nodiscard]] const detail::CudaMemory& memory() const override { return memory_services(); }
  [[nodiscard]] detail::Versions versions() const override { return cuda::versions(); }
};

}  // namespace
}  // namespace batchbayes::cuda

const char* batchbayes_cuda_version() { return BATCHBAYES_VERSION; }

const batchbayes::detail::CudaProvider* batchbayes_cuda_provider() {
  static const batchbayes::cuda::Provider provider;
  return &provider;
}
