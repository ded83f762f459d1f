// The fused pass of logistic regression: a tile is scored, turned into residuals, and multiplied
// into the gradient while it is in the cache.
#include <optional>

#include "cpu/simd/discrete_terms.hpp"
#include "cpu/simd/parts.hpp"
#include "cpu/simd/simd_backend.hpp"

namespace batchbayes::detail {
namespace {

/// The point, as the kernels read it. Their distances are -2 times the scores.
struct PackedPoint {
  ScoreForm form;
  Array<double> coefficients;
  std::optional<DiscreteTerms> sparse_terms;
  std::vector<double> zeros;

  PackedPoint(const LogisticPoint& point, const LogisticSums& shape, bool sparse)
      : form{.kind = FormKind::none, .features = shape.features, .classes = shape.classes},
        zeros(std::max(shape.features, shape.classes)) {
    for (const double intercept : point.intercept) form.bias.push_back(-2 * intercept);
    if (sparse) {
      form.planes.push_back({Feed::value, {point.coefficients.begin(), point.coefficients.end()}});
      sparse_terms.emplace(form);
    } else {
      coefficients = pack_products<double>(point.coefficients, shape.features);
      for (double& value : coefficients) value *= -2;
    }
  }
};

/// One part of a batch, on one thread.
class PartPass {
 public:
  PartPass(const TrainingBatch& batch, const LogisticPoint& point, const PackedPoint& packed)
      : batch_(batch), point_(point), packed_(packed), sums_(features_, classes_) {}

  LogisticSums run(Index first, Index end) {
    for (Index row = first; row < end; row += height_) {
      const RowSet rows{row, std::min(height_, end - row)};
      for (Index i = 0; i < height_; ++i) {
        weights_[i] = i < rows.count ? batch_.weight_of(rows[i]) *
                                           point_.class_weights[batch_.class_of(rows[i])]
                                     : 0;
      }
      score(rows);
      form_residuals(rows);
      add_gradient(rows);
    }
    for (Index k = 0; k < classes_ && !sparse_; ++k) {
      std::copy_n(&gradient_[k * (features_ + widest_vector)], features_, sums_.coefficients(k));
    }
    for (Index at = 0; at < classes_ * height_; ++at)
      sums_.intercept()[at / height_] += intercept_lanes_[at];
    return std::move(sums_);
  }

 private:
  void score(RowSet rows) {
    if (packed_.sparse_terms) {
      std::fill(scores_.begin(), scores_.end(), 0);
      std::fill(added_.begin(), added_.end(), 0);
      return packed_.sparse_terms->add(batch_.x, rows, nullptr, scratch_, added_.data());
    }
    const Lookahead ahead = rows_after(batch_.x, rows);
    load_rows(tiles_, batch_.x, rows, tile_.data(), ahead);
    // A row of weight 0 may hold anything.
    for (Index i = 0; i < height_; ++i) {
      for (Index j = 0; weights_[i] == 0 && j < features_; ++j)
        tile_[j * height_ + i] = point_.centre[j];
    }
    tiles_.centre(point_.centre.data(), packed_.zeros.data(), features_, tile_.data(),
                  per_row_.data());
    tiles_.linear(packed_.coefficients.data(), features_, classes_, tile_.data(), scores_.data(),
                  ahead);
  }

  void form_residuals(RowSet rows) {
    double* label = &per_row_[height_];
    tiles_.posteriors({.classes = classes_,
                       .offsets = packed_.zeros.data(),
                       .bias = packed_.form.bias.data(),
                       .added = sparse_ ? added_.data() : nullptr,
                       .scores = scores_.data(),
                       .proba = residuals_.data(),
                       .normalise = true,
                       .best_score = per_row_.data(),
                       .label = label,
                       .log_sum = &per_row_[2 * height_]});
    for (Index i = 0; i < rows.count; ++i) {
      if (weights_[i] == 0) continue;
      const Index actual = batch_.class_of(rows[i]);
      residuals_[actual * height_ + i] -= 1;
      sums_.loss() -= weights_[i] * scores_[actual * height_ + i];
      sums_.errors() += label[i] == static_cast<double>(actual) ? 0 : weights_[i];
    }
    kernels_.weigh(weights_.data(), classes_, residuals_.data(), intercept_lanes_.data());
  }

  void add_gradient(RowSet rows) {
    if (!sparse_) {
      tiles_.store_tile(tile_.data(), features_, by_row_.data());
      return kernels_.add_gradient(residuals_.data(), classes_, by_row_.data(), features_,
                                   gradient_.data());
    }
    for (Index i = 0; i < rows.count; ++i) {
      if (weights_[i] == 0) continue;
      for_each_stored(batch_.x, rows[i], [&](Index j, double value) {
        for (Index k = 0; k < classes_; ++k)
          sums_.coefficients(k)[j] += residuals_[k * height_ + i] * value;
      });
    }
  }

  static Array<double> zeros(Index count, bool needed = true) {
    Array<double> values;
    values.assign(needed ? count : 0, 0);
    return values;
  }

  const TrainingBatch& batch_;
  const LogisticPoint& point_;
  const PackedPoint& packed_;
  ScoreKernels<double> tiles_ = score_kernels<double>();
  SumKernels kernels_ = sum_kernels();
  Index height_ = tiles_.tile_rows;
  Index features_ = packed_.form.features;
  Index classes_ = packed_.form.classes;
  bool sparse_ = batch_.x.is_sparse();
  LogisticSums sums_;
  DiscreteTerms::Scratch scratch_;
  Array<double> weights_ = zeros(height_);
  Array<double> per_row_ = zeros(3 * height_);
  Array<double> scores_ = zeros(classes_ * height_);
  Array<double> residuals_ = zeros(classes_ * height_);
  Array<double> intercept_lanes_ = zeros(classes_ * height_);
  Array<double> added_ = zeros(classes_ * height_, sparse_);
  Array<double> tile_ = zeros(padded(features_) * height_, !sparse_);
  Array<double> by_row_ = zeros(features_ * height_ + widest_vector, !sparse_);
  Array<double> gradient_ = zeros(classes_ * (features_ + widest_vector), !sparse_);
};

class SimdObjective final : public LogisticObjective {
 public:
  void add(const TrainingBatch& batch, Index /*number*/, const LogisticPoint& point,
           LogisticSums& sums) override {
    const PackedPoint packed(point, sums, batch.x.is_sparse());
    const auto add = [](LogisticSums& into, const LogisticSums& other) {
      add_scaled(into.values, other.values, 1);
    };
    // A dense row's work grows with the classes as the sums do.
    const Index state = batch.x.is_sparse() ? sums.features : 16 * sums.features;
    add(sums,
        sum_over_parts(
            batch.x, state,
            [&](Index first, Index end) { return PartPass(batch, point, packed).run(first, end); },
            add));
  }
};

}  // namespace

std::unique_ptr<LogisticObjective> make_simd_objective() {
  return std::make_unique<SimdObjective>();
}

}  // namespace batchbayes::detail
