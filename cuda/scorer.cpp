// Two tiles are in flight: while one is scored, the next is copied in and the last is copied out.
#include <algorithm>
#include <optional>

#include "core/bad_rows.hpp"
#include "cuda/cuda_backend.hpp"
#include "cuda/device_form.hpp"
#include "cuda/result_stage.hpp"
#include "cuda/runtime/fetch_row.hpp"
#include "cuda/runtime/tile_feeder.hpp"
#include "cuda/runtime/tile_size.hpp"

namespace batchbayes::cuda {
namespace {

using detail::ResultPointers;

struct Job {
  detail::ScoreForms forms;
  detail::KernelVariant variant;
};

class Pipeline {
 public:
  Pipeline(TileSize& tile_size, const Job& job)
      : form_(job.forms.float64), variant_(job.variant), tile_size_(tile_size) {
    if (job.forms.float32) {
      float32_.emplace(job.forms.float32, variant_, compute_);
    } else {
      float64_.emplace(form_, variant_, compute_);
    }
  }

  std::vector<Index> run(const MatrixView& x, const ResultPointers& results) {
    const DrainOnExit drain_compute(compute_);
    const DrainOnExit drain_uploads(feeder_.stream());
    const DrainOnExit drain_downloads(downloads_);
    const detail::TrainingBatch batch{.x = x};
    feeder_.begin(batch);

    const Index transfer =
        TileFeeder::transfer_bytes(batch) + ResultStage::transfer_bytes(results, form_->classes);
    const Index scratch = DeviceForm<double>::row_bytes(*form_, results) +
                          (float32_ ? DeviceForm<float>::row_bytes(*form_, results) : 0) +
                          2 * Index{sizeof(int)};
    const Index row_bytes = 2 * transfer + scratch;
    const Index tile_rows =
        tile_size_.plan(x.rows, settled_bytes_ / row_bytes, row_bytes, transfer);
    const Index tiles = ceil_div(x.rows, tile_rows);
    std::vector<Index> bad_rows;
    for (Index tile = 0; tile < tiles + 2; ++tile) {
      if (tile >= 2) finish(tile - 2, tile_rows, bad_rows);
      if (!bad_rows.empty() && !results.lists_bad_rows) {
        const std::vector<double> values = fetch_row(x, bad_rows[0], compute_);
        detail::throw_unscorable_row(bad_rows[0], {values, x.columns}, *form_);
      }
      if (tile >= tiles) continue;
      feeder_.send(batch, tile, tile_rows);
      start(tile, tile_rows, results);
    }
    settled_bytes_ = std::max(settled_bytes_, tile_rows * row_bytes);
    return bad_rows;
  }

 private:
  struct Slot {
    DeviceRows rows;
    ResultPointers results;
    ResultStage stage;
    DeviceBuffer<int> hard;  ///< The count, then the rows.
    PinnedBuffer<int> hard_count;
    Event computed;
    Event downloaded;
  };

  void start(Index tile, Index tile_rows, const ResultPointers& results) {
    Slot& slot = slots_[tile % 2];
    slot.rows = feeder_.acquire(tile).rows;
    slot.results = slot.stage.begin(results, form_->classes, tile * tile_rows, slot.rows.count);
    slot.hard.reserve(1 + slot.rows.count);
    if (float32_) {
      queue_pass(*float32_, slot, slot.rows, false);
    } else {
      queue_pass(*float64_, slot, slot.rows, false);
    }
    // A careful pass may read the tile again, but `finish` waits for that before the next `send`.
    feeder_.release(tile);
  }

  template <Real T>
  void queue_pass(DeviceForm<T>& form, Slot& slot, const DeviceRows& rows, bool careful) {
    fill_bytes(slot.hard.data(), 0, 1, compute_);
    form.score(rows, slot.results, {slot.hard.data(), slot.hard.data() + 1}, careful);
    slot.computed.record(compute_);
    slot.computed.hold_back(downloads_);
    copy_async(slot.hard_count.reserve(1), slot.hard.data(), 1, cudaMemcpyDeviceToHost, downloads_);
    slot.stage.start_download(downloads_);
    slot.downloaded.record(downloads_);
  }

  /// Waits for the slot's pass. The order makes what follows repeatable.
  std::vector<int> sorted_hard_rows(const Slot& slot) {
    slot.downloaded.synchronise();
    const int count = *slot.hard_count.data();
    if (count == 0) return {};
    std::vector<int> rows = download(slot.hard.data() + 1, count, compute_);
    std::sort(rows.begin(), rows.end());
    return rows;
  }

  void finish(Index tile, Index tile_rows, std::vector<Index>& bad_rows) {
    Slot& slot = slots_[tile % 2];
    std::vector<int> hard = sorted_hard_rows(slot);
    if (!hard.empty() && (float32_ || form_->skips_missing())) {
      if (!float64_) float64_.emplace(form_, variant_, compute_);
      const int* list = careful_rows_.assign(hard, compute_);
      queue_pass(*float64_, slot, slot.rows.listed(list, static_cast<int>(hard.size())), true);
      hard = sorted_hard_rows(slot);
    }
    for (const int row : hard) bad_rows.push_back(tile * tile_rows + row);
    slot.stage.deliver();
  }

  std::shared_ptr<const detail::ScoreForm> form_;
  detail::KernelVariant variant_;
  TileSize& tile_size_;
  Index settled_bytes_ = 0;
  Stream compute_;
  Stream downloads_;
  TileFeeder feeder_{compute_};
  std::optional<DeviceForm<float>> float32_;
  std::optional<DeviceForm<double>> float64_;  ///< Beside float32, uploaded only if a row needs it.
  DeviceBuffer<int> careful_rows_;
  std::array<Slot, 2> slots_;
};

class CudaScorer final : public detail::FormScorer {
 public:
  CudaScorer(int device, Job job, Index tile_rows) : pipeline_(device, tile_rows, std::move(job)) {}

  std::vector<Index> score(const MatrixView& x, const ResultPointers& results) const override {
    return pipeline_.use([&](Pipeline& pipeline) { return pipeline.run(x, results); });
  }

 private:
  mutable Retrying<Pipeline, Job> pipeline_;
};

}  // namespace

std::unique_ptr<detail::FormScorer> make_scorer(int device, detail::KernelVariant variant,
                                                detail::ScoreForms forms, Index tile_rows) {
  return std::make_unique<CudaScorer>(device, Job{std::move(forms), variant}, tile_rows);
}

}  // namespace batchbayes::cuda
