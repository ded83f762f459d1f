// The fused pass of logistic regression: a tile is scored, turned into residuals, and multiplied
// into the gradient while it is in the cache. Only differences between scores matter, and a row's
// residuals sum to 0, so rows are never multiplied for the first class.
#include <utility>

#include "core/algebra/lapack.hpp"
#include "cpu/simd/logistic_kernels.hpp"
#include "cpu/simd/parts.hpp"
#include "cpu/simd/simd_backend.hpp"
#include "cpu/simd/tiles.hpp"

namespace batchbayes::detail {
namespace {

/// The point, as the kernels read it. Their distances are -2 times the scores.
template <Real T>
struct PackedPoint {
  Index features;
  Index classes;
  std::vector<double> centre;  ///< Exact in T if the rows are float32.
  Array<T> narrow_centre;
  /// Of the later classes relative to the first: in panels, or for sparse rows by feature.
  Array<T> coefficients;
  std::vector<T> bias;
  std::vector<T> zeros = std::vector<T>(classes);

  PackedPoint(const LogisticPoint& point, const MatrixView& x)
      : features(x.columns),
        classes(std::ssize(point.intercept)),
        centre(point.centre.begin(), point.centre.end()) {
    if (x.type == DataType::float32) round_to(data_type_of<T>, centre);
    narrow_centre.assign(centre.begin(), centre.end());
    std::vector<double> moved = centre;
    add_scaled(moved, point.centre, -1);
    const Rows given(point.coefficients, features);
    std::vector<double> relative(point.coefficients.begin() + features, point.coefficients.end());
    for (Index k = 0; k < classes; ++k) {
      bias.push_back(static_cast<T>(-2 * (point.intercept[k] + dot(given[k], moved))));
      if (k > 0)
        add_scaled(std::span(relative).subspan((k - 1) * features, features), given[0], -1);
    }
    multiply(relative, -2);
    if (!x.is_sparse() || classes == 2) {
      coefficients = classes == 2 ? Array<T>(relative.begin(), relative.end())
                                  : pack_products<T>(relative, features);
      return;
    }
    const std::vector<T> by_feature = transposed<T>(relative, features);
    coefficients.assign(by_feature.begin(), by_feature.end());
  }
};

template <Real T>
struct PartSums {
  Array<T> gradient;      ///< Of the later classes: in padded rows, or for sparse rows by feature.
  LogisticSums the_rest;  ///< As of no features.

  void add(const PartSums& other) {
    std::ranges::transform(gradient, other.gradient, gradient.begin(), std::plus());
    add_scaled(the_rest.values, other.the_rest.values, 1);
  }
};

/// The extra line also keeps rows out of each other's cache sets.
template <Real T>
constexpr Index row_stride_for(Index features) {
  return padded(features) + 64 / Index{sizeof(T)};
}

/// One part of a batch, on one thread.
template <Real T>
class PartPass {
 public:
  PartPass(const LabelledBatch& batch, const LogisticPoint& point, const PackedPoint<T>& packed)
      : batch_(batch), point_(point), packed_(packed), sums_(0, classes_) {}

  PartSums<T> run(Index first, Index end) {
    for (Index row = first, tile = 0; row < end; row += height_) {
      const RowSet rows{row, std::min(height_, end - row)};
      for (Index i = 0; i < height_; ++i) {
        const double weight = i < rows.count ? batch_.weight_of(rows[i]) *
                                                   point_.class_weights[batch_.class_of(rows[i])]
                                             : 0;
        weights_[i] = static_cast<T>(weight);
      }
      T* residuals = &residuals_[tile * classes_ * height_];
      std::fill_n(scores_.begin(), 2 * height_, 0);
      if (sparse_) {
        score_sparse(rows);
        form_residuals(rows, residuals);
        add_sparse_gradient(rows);
        continue;
      }
      score_dense(rows, &centred_[tile * height_ * row_stride_]);
      form_residuals(rows, residuals);
      if (++tile * height_ == gradient_rows_ || row + height_ >= end)
        add_dense_gradient(std::exchange(tile, 0));
    }
    for (Index at = 0; at < classes_ * height_; ++at)
      sums_.intercept()[at / height_] += intercept_lanes_[at];
    return {std::move(gradient_), std::move(sums_)};
  }

 private:
  void score_sparse(RowSet rows) {
    const T* coefficients = packed_.coefficients.data();
    for (Index i = 0; i < height_; ++i) {
      // One sum can stay in a register.
      if (T sum = 0; later_ == 1 && weights_[i] != 0) {
        for_each_stored(batch_.x, rows[i], [&](Index j, double value) {
          sum += coefficients[j] * static_cast<T>(value);
        });
        scores_[height_ + i] = sum;
        continue;
      }
      std::ranges::fill(by_class_, 0);
      if (weights_[i] != 0) {
        for_each_stored(batch_.x, rows[i], [&](Index j, double value) {
          add_multiple(by_class_.data(), coefficients + j * later_, value);
        });
      }
      for (Index k = 0; k < later_; ++k) scores_[(k + 1) * height_ + i] = by_class_[k];
    }
  }

  void add_sparse_gradient(RowSet rows) {
    T* gradient = gradient_.data();
    for (Index i = 0; i < rows.count; ++i) {
      if (weights_[i] == 0) continue;
      if (const T residual = residuals_[height_ + i]; later_ == 1) {
        for_each_stored(batch_.x, rows[i], [=](Index j, double value) {
          gradient[j] += residual * static_cast<T>(value);
        });
        continue;
      }
      for (Index k = 0; k < later_; ++k) by_class_[k] = residuals_[(k + 1) * height_ + i];
      for_each_stored(batch_.x, rows[i], [&](Index j, double value) {
        add_multiple(gradient + j * later_, by_class_.data(), value);
      });
    }
  }

  void add_multiple(T* __restrict__ sums, const T* terms, double factor) const {
    for (Index k = 0; k < later_; ++k) sums[k] += terms[k] * static_cast<T>(factor);
  }

  /// Returns the product with `slopes`, if there are any.
  T centre(Index row, const T* slopes, T* out) {
    const MatrixView& x = batch_.x;
    if (x.column_stride == 1 && x.type == DataType::float32) {
      return kernels_.centre_float32(static_cast<const float*>(x.data) + row * x.row_stride,
                                     packed_.narrow_centre.data(), slopes, features_, out);
    }
    const double* values = static_cast<const double*>(x.data) + row * x.row_stride;
    if (x.column_stride != 1 || x.type != DataType::float64) {
      gathered_.resize(features_);
      read_row(x, row, gathered_.data());
      values = gathered_.data();
    }
    return kernels_.centre_float64(values, packed_.centre.data(), slopes, features_, out);
  }

  void score_dense(RowSet rows, T* centred) {
    // One product a row is not worth transposing for.
    const T* slopes = later_ == 1 ? packed_.coefficients.data() : nullptr;
    for (Index i = 0; i < height_; ++i) {
      // A row of weight 0 may hold anything.
      if (weights_[i] == 0) std::fill_n(centred + i * row_stride_, features_, 0);
      if (weights_[i] != 0)
        scores_[height_ + i] = centre(rows[i], slopes, centred + i * row_stride_);
    }
    if (slopes != nullptr) return;
    tiles_.load_tile(centred, row_stride_, features_, tile_.data(), false, {});
    tiles_.linear(packed_.coefficients.data(), features_, later_, tile_.data(), &scores_[height_],
                  rows_after(batch_.x, rows));
  }

  void form_residuals(RowSet rows, T* residuals) {
    T* best = per_row_.data();
    T* label = best + height_;
    T* log_sum = label + height_;
    tiles_.posteriors({.classes = classes_,
                       .offsets = packed_.zeros.data(),
                       .bias = packed_.bias.data(),
                       .scores = scores_.data(),
                       .proba = residuals,
                       .best_score = best,
                       .label = label,
                       .log_sum = log_sum});
    double loss = 0;
    double errors = 0;
    for (Index i = 0; i < rows.count; ++i) {
      if (weights_[i] == 0) continue;
      const Index actual = batch_.class_of(rows[i]);
      residuals[actual * height_ + i] -= 1;
      loss +=
          weights_[i] * (static_cast<double>(best[i]) - scores_[actual * height_ + i] + log_sum[i]);
      // A product, since a branch could not be predicted.
      errors += weights_[i] * static_cast<double>(static_cast<Index>(label[i]) != actual);
    }
    sums_.loss() += loss;
    sums_.errors() += errors;
    kernels_.weigh(weights_.data(), classes_, residuals, intercept_lanes_.data());
  }

  void add_dense_gradient(Index tiles) {
    kernels_.add_gradient({.tiles = tiles,
                           .classes = later_,
                           .features = features_,
                           .residuals = &residuals_[height_],
                           .tile_stride = classes_ * height_,
                           .rows = centred_.data(),
                           .gradient = gradient_.data(),
                           .row_stride = row_stride_});
  }

  static Array<T> zeros(Index count, bool needed = true) {
    Array<T> values;
    values.assign(needed ? count : 0, 0);
    return values;
  }

  const LabelledBatch& batch_;
  const LogisticPoint& point_;
  const PackedPoint<T>& packed_;
  ScoreKernels<T> tiles_ = score_kernels<T>();
  LogisticKernels<T> kernels_ = logistic_kernels<T>();
  Index height_ = tiles_.tile_rows;
  Index features_ = packed_.features;
  Index classes_ = packed_.classes;
  Index later_ = classes_ - 1;  ///< The classes after the first.
  /// The gradient is updated once for so many rows. With few classes, the rows matter more to the
  /// cache.
  Index gradient_rows_ = later_ > 2 ? 256 / Index{sizeof(T)} : height_;
  Index row_stride_ = row_stride_for<T>(features_);
  bool sparse_ = batch_.x.is_sparse();
  LogisticSums sums_;
  std::vector<double> gathered_;
  Array<T> weights_ = zeros(height_);
  Array<T> per_row_ = zeros(3 * height_);
  Array<T> by_class_ = zeros(later_, sparse_);
  Array<T> scores_ = zeros(classes_ * height_);
  Array<T> residuals_ = zeros(classes_ * gradient_rows_);
  Array<T> intercept_lanes_ = zeros(classes_ * height_);
  Array<T> tile_ = Array<T>(sparse_ || later_ == 1 ? 0 : padded(features_) * height_);
  Array<T> centred_ = zeros(gradient_rows_ * row_stride_, !sparse_);
  Array<T> gradient_ = zeros(later_ * row_stride_);
};

template <Real T>
void add_pass(const LabelledBatch& batch, const LogisticPoint& point, LogisticSums& sums) {
  const PackedPoint<T> packed(point, batch.x);
  // A dense row's work grows with the classes as the sums do.
  const Index state = batch.x.is_sparse() ? sums.features : 8 * sums.features;
  PartSums<T> own = sum_over_parts(
      batch.x, state,
      [&](Index first, Index end) { return PartPass<T>(batch, point, packed).run(first, end); },
      [](PartSums<T>& into, const PartSums<T>& other) { into.add(other); });
  const Index class_step = batch.x.is_sparse() ? 1 : row_stride_for<T>(sums.features);
  const Index feature_step = batch.x.is_sparse() ? sums.classes - 1 : 1;
  for (Index k = 1; k < sums.classes; ++k) {
    const double residuals = own.the_rest.intercept()[k];
    for (Index j = 0; j < sums.features; ++j) {
      const double value = own.gradient[(k - 1) * class_step + j * feature_step] +
                           residuals * (packed.centre[j] - point.centre[j]);
      sums.coefficients(k)[j] += value;
      sums.coefficients(0)[j] -= value;
    }
  }
  add_scaled({sums.intercept(), own.the_rest.values.size()}, own.the_rest.values, 1);
}

class SimdObjective final : public LogisticObjective {
 public:
  void add(const LabelledBatch& batch, Index /*number*/, const LogisticPoint& point,
           LogisticSums& sums) override {
    // A lone class is certain, and has neither a loss nor a gradient.
    if (sums.classes < 2) return;
    (point.is_rough ? add_pass<float> : add_pass<double>)(batch, point, sums);
  }
};

}  // namespace

std::unique_ptr<LogisticObjective> make_simd_objective() {
  return std::make_unique<SimdObjective>();
}

}  // namespace batchbayes::detail
