// The block of two classes is a scatter matrix with the weights p_a p_b, so the backend's own
// scoring and covariance kernels form it. Sparse rows are summed entry by entry, on the host.
#include "core/fit/logistic/curvature.hpp"

#include <tbb/parallel_reduce.h>

#include "core/algebra/lapack.hpp"
#include "core/backend/device_batch.hpp"
#include "core/model/forms.hpp"
#include "core/rows/sparse.hpp"

namespace batchbayes::detail {
namespace {

using ClassPair = std::pair<Index, Index>;

/// As `PairWeighting` takes them.
std::vector<ClassPair> class_pairs(const RowQuery& query) {
  if (query.kind == RowQuery::Kind::logistic_pooled_curvature) return {{-1, -1}};
  std::vector<ClassPair> pairs;
  for (Index a = 0; a < std::ssize(query.intercept); ++a) {
    for (Index b = 0; b < a; ++b) {
      if (std::isfinite(query.intercept[a] + query.intercept[b])) pairs.emplace_back(a, b);
    }
  }
  return pairs;
}

std::vector<double> weights_by_code(const RowQuery& query, const LabelledBatch& batch) {
  std::vector<double> weights;
  for (const std::int32_t k : batch.class_of_code) weights.push_back(query.class_weights[k]);
  return weights;
}

/// The weighted sum of (1, x - centre)(1, x - centre)'.
PackedMatrix second_moments(const ClassMoments& moments, std::span<const double> centre) {
  const Index features = std::ssize(centre);
  std::vector<double> mean(1 + features, 1);
  PackedMatrix sum(packed_size(1 + features));
  for (Index i = 0; i < features; ++i) {
    mean[1 + i] = moments.mean[i] - centre[i];
    std::copy_n(&moments.scatter[packed_size(i)], i + 1, &sum[packed_index(1 + i, 1)]);
  }
  add_outer_product(sum, mean, moments.weight);
  return sum;
}

std::vector<double> dense_curvature(const RowQuery& query, const LabelledBatch& batch,
                                    const ComputeBackend& backend, Index tile_rows) {
  const Index classes = batch.classes;
  ScoreForm form = make_affine_form(query.factors, query.centres);
  form.bias = query.intercept;
  multiply(form.coefficients, -2);
  multiply(form.bias, -2);
  const auto scorer =
      backend.make_scorer({std::make_shared<const ScoreForm>(std::move(form)), nullptr}, tile_rows);
  const std::vector<ClassPair> pairs = class_pairs(query);
  std::vector<std::unique_ptr<MomentAccumulator>> accumulators(pairs.size());
  for (auto& one : accumulators)
    one = backend.make_accumulator(ScatterShape::pooled, batch.x.columns, tile_rows);

  const std::vector<std::int32_t> one_class(batch.class_of_code.size());
  const MemorySpace space = backend.id() == Backend::cuda ? MemorySpace::device : MemorySpace::host;
  const auto doubles = [&](Index count) {
    return std::static_pointer_cast<double>(backend.allocate(count * Index{sizeof(double)}));
  };
  const std::vector<double> by_code = weights_by_code(query, batch);
  const auto weight_of_code = doubles(std::ssize(by_code));
  backend.upload(weight_of_code.get(), by_code.data(), std::ssize(by_code) * Index{sizeof(double)});

  // The posteriors of a slice take at most 32 MiB, and its rows on a device 256 MiB.
  const Index slice_rows =
      std::max<Index>(64, (Index{1} << 22) / std::max(classes, batch.x.columns / 8));
  for_each_slice(batch.x, slice_rows, [&](const MatrixView& slice, Index first) {
    const DeviceBatch placed(backend, batch.part(slice, first), DeviceBatch::Need::must);
    const LabelledBatch& part = placed.batch();
    const auto proba = doubles(slice.rows * classes);
    const auto weights = doubles(slice.rows);
    // Only rows of weight 0 can be bad by now.
    scorer->score(part.x, {.space = space, .proba = proba.get(), .lists_bad_rows = true});
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      backend.weigh_pair({slice.rows, classes, part.codes.data(), in_place(part.weights.values),
                          weight_of_code.get(), proba.get(), pairs[i].first, pairs[i].second,
                          weights.get()});
      accumulators[i]->add({part.x,
                            part.codes,
                            part.code_space,
                            one_class,
                            1,
                            {{weights.get(), part.codes.size()}, space}});
    }
  });
  std::vector<double> sums;
  for (const auto& accumulator : accumulators) {
    Moments moments = accumulator->release();
    moments.grow(1);
    moments.classes[0].scatter = std::move(moments.pooled_scatter);
    const PackedMatrix block = second_moments(moments.classes[0], query.centres);
    sums.insert(sums.end(), block.begin(), block.end());
  }
  return sums;
}

/// Sums of (1, x)(1, x)' over some rows, for each pair.
class SparseCurvature {
 public:
  SparseCurvature(const RowQuery& query, const LabelledBatch& batch)
      : query_(query), batch_(batch), intercept_(query.intercept) {
    for (Index k = 0; k < batch.classes; ++k) intercept_[k] -= dot(coefficients_[k], query.centres);
  }

  [[nodiscard]] std::vector<double> all() const {
    const Index entries = stored_values(batch_.x);
    const Index parts = std::clamp<Index>(entries / (block_size_ + 4096), 1, 64);
    std::vector<double> sums = tbb::parallel_deterministic_reduce(
        tbb::blocked_range<Index>(0, batch_.x.rows, (batch_.x.rows + parts - 1) / parts),
        std::vector<double>(),
        [&](const tbb::blocked_range<Index>& rows, const std::vector<double>& /*empty*/) {
          return sum_over(rows.begin(), rows.end());
        },
        [](std::vector<double> left, const std::vector<double>& right) {
          add_scaled(left, right, 1);
          return left;
        });
    for (Index i = 0; i < std::ssize(pairs_); ++i) centre(&sums[i * block_size_]);
    return sums;
  }

 private:
  struct Entry {
    Index place;  ///< In (1, x).
    double value;
  };

  void find_posteriors(Index row, std::vector<double>& proba) const {
    proba = intercept_;
    for_each_stored(batch_.x, row, [&](Index j, double value) {
      for (Index k = 0; k < batch_.classes; ++k) proba[k] += coefficients_[k][j] * value;
    });
    const double best = std::ranges::max(proba);
    for (double& value : proba) value = std::exp(value - best);
    multiply(proba, 1 / sum_of(proba));
  }

  [[nodiscard]] std::vector<double> sum_over(Index first, Index end) const {
    std::vector<double> sums(pairs_.size() * block_size_);
    std::vector<double> proba;
    std::vector<Entry> entries;
    for (Index row = first; row < end; ++row) {
      const double row_weight = batch_.weight_of(row);
      if (row_weight == 0) continue;
      find_posteriors(row, proba);
      entries.assign(1, {0, 1});
      for_each_stored(batch_.x, row, [&](Index j, double value) {
        entries.push_back({1 + j, value});
      });
      double* block = sums.data();
      for (const auto& [a, b] : pairs_) {
        double weight = 0;
        PairWeighting{
            1, batch_.classes, &batch_.codes[row], &row_weight, by_code_.data(), proba.data(), a,
            b, &weight}
            .weigh(0);
        for (std::size_t i = 0; i < entries.size(); ++i) {
          double* line = block + packed_size(entries[i].place);
          const double scaled = weight * entries[i].value;
          for (std::size_t j = 0; j <= i; ++j) line[entries[j].place] += scaled * entries[j].value;
        }
        block += block_size_;
      }
    }
    return sums;
  }

  /// From x to x - centre.
  void centre(double* block) const {
    const std::vector<double>& centre = query_.centres;
    for (Index i = 0; i < batch_.x.columns; ++i) {
      double* line = block + packed_size(1 + i);
      const double uncentred = line[0];
      line[0] -= block[0] * centre[i];
      for (Index j = 0; j <= i; ++j)
        line[1 + j] -= uncentred * centre[j] + centre[i] * block[packed_size(1 + j)];
    }
  }

  const RowQuery& query_;
  const LabelledBatch& batch_;
  Rows coefficients_{query_.factors, batch_.x.columns};
  std::vector<double> intercept_;  ///< For rows that are not centred.
  std::vector<ClassPair> pairs_ = class_pairs(query_);
  std::vector<double> by_code_ = weights_by_code(query_, batch_);
  Index block_size_ = packed_size(1 + batch_.x.columns);
};

}  // namespace

std::vector<double> logistic_curvature(const RowQuery& query, const LabelledBatch& batch,
                                       const ComputeBackend& backend, Index tile_rows) {
  return batch.x.is_sparse() ? SparseCurvature(query, batch).all()
                             : dense_curvature(query, batch, backend, tile_rows);
}

}  // namespace batchbayes::detail
