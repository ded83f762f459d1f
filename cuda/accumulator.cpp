#include "cuda/cuda_backend.hpp"
#include "cuda/runtime/tile_size.hpp"
#include "cuda/tile_reducer.hpp"

namespace batchbayes::cuda {
namespace {

using detail::packed_size;
using detail::ScatterShape;

struct Gathered {
  detail::KernelVariant variant;
  ScatterShape shape;
  Index features;
  DeviceMoments moments = {};
};

/// A batch is added to a copy of the moments, which replaces them only if no row was bad.
class Pipeline {
 public:
  Pipeline(TileSize& tile_size, Gathered& gathered)
      : variant_(gathered.variant),
        shape_(gathered.shape),
        features_(gathered.features),
        tile_size_(tile_size),
        moments_(gathered.moments) {}

  void add(const detail::TrainingBatch& batch) {
    const DrainOnExit drain_compute(stream_);
    const DrainOnExit drain_copies(feeder_.stream());
    feeder_.begin(batch);
    start_draft(batch.classes);
    grouper_.begin(batch.class_of_code);

    const Index transfer = TileFeeder::transfer_bytes(batch);
    const Index tile_rows =
        tile_size_.plan(batch.x.rows, settled_rows_, 2 * transfer + reducer_.row_bytes(), transfer);
    feed_tiles(feeder_, batch, tile_rows, [&](const DeviceTile& tile, Index index) {
      reducer_.add(tile, index * tile_rows, draft_);
      feeder_.release(index);
    });
    grouper_.finish(batch, {shape_ == ScatterShape::diagonal});
    settled_rows_ = std::max(settled_rows_, tile_rows);
    std::swap(moments_, draft_);
  }

  detail::Moments snapshot() {
    detail::Moments host(shape_, features_, moments_.classes);
    const auto by_feature =
        download(moments_.features.data(), moments_.classes * features_, stream_);
    const Index size = packed_size(features_);
    for (Index k = 0; k < moments_.classes; ++k) {
      detail::ClassMoments& one = host.classes[k];
      one.rows = moments_.rows[k];
      one.weight = by_feature[k * features_].class_weight;
      for (Index j = 0; j < features_; ++j) {
        const FeatureMoment& moment = by_feature[k * features_ + j];
        one.mean[j] = moment.mean;
        if (shape_ != ScatterShape::diagonal) continue;
        one.present[j] = moment.weight;
        one.scatter[j] = moment.scatter;
      }
      if (shape_ == ScatterShape::per_class) {
        one.scatter = download(moments_.scatter.data() + k * size, size, stream_);
      }
    }
    if (shape_ == ScatterShape::pooled && moments_.classes > 0) {
      host.pooled_scatter = download(moments_.scatter.data(), size, stream_);
    }
    return host;
  }

 private:
  [[nodiscard]] Index scatter_values(Index classes) const {
    if (shape_ == ScatterShape::diagonal || classes == 0) return 0;
    return packed_size(features_) * (shape_ == ScatterShape::pooled ? 1 : classes);
  }

  template <class T>
  void copy_and_extend(const DeviceBuffer<T>& from, Index count, DeviceBuffer<T>& to,
                       Index extended) {
    copy_async(to.reserve(extended), from.data(), count, cudaMemcpyDeviceToDevice, stream_);
    fill_bytes(to.data() + count, 0, extended - count, stream_);
  }

  void start_draft(Index classes) {
    const Index growth =
        Index{sizeof(double)} * (scatter_values(classes) - draft_.scatter.capacity()) +
        Index{sizeof(FeatureMoment)} * (classes * features_ - draft_.features.capacity());
    if (growth > 0) require_device_memory(static_cast<double>(growth), "the statistics");
    copy_and_extend(moments_.features, moments_.classes * features_, draft_.features,
                    classes * features_);
    copy_and_extend(moments_.scatter, scatter_values(moments_.classes), draft_.scatter,
                    scatter_values(classes));
    draft_.classes = classes;
    draft_.rows = moments_.rows;
    draft_.rows.resize(classes);
  }

  detail::KernelVariant variant_;
  ScatterShape shape_;
  Index features_;
  TileSize& tile_size_;
  Index settled_rows_ = 0;
  Stream stream_;
  TileFeeder feeder_{stream_};
  RowGrouper grouper_{stream_};
  TileReducer reducer_{variant_, shape_, features_, stream_, grouper_};
  DeviceMoments& moments_;
  DeviceMoments draft_;
};

class CudaAccumulator final : public detail::MomentAccumulator {
 public:
  CudaAccumulator(int device, Gathered empty, Index tile_rows)
      : pipeline_(device, tile_rows, std::move(empty)) {}

  void add(const detail::TrainingBatch& batch) override {
    pipeline_.use([&](Pipeline& pipeline) { pipeline.add(batch); });
  }

  detail::Moments snapshot() override {
    return pipeline_.use([](Pipeline& pipeline) { return pipeline.snapshot(); });
  }

 private:
  Retrying<Pipeline, Gathered> pipeline_;
};

}  // namespace

std::unique_ptr<detail::MomentAccumulator> make_accumulator(int device,
                                                            detail::KernelVariant variant,
                                                            ScatterShape shape, Index features,
                                                            Index tile_rows) {
  return std::make_unique<CudaAccumulator>(device, Gathered{variant, shape, features}, tile_rows);
}

}  // namespace batchbayes::cuda
