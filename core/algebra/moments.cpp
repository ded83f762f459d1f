#include "core/algebra/moments.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <batchbayes/model_traits.hpp>
#include "core/algebra/scatter.hpp"
#include "core/base/finite.hpp"
#include "core/base/memory.hpp"
#include "core/base/say.hpp"

namespace batchbayes::detail {
namespace {

Index class_scatter_size(ScatterShape shape, Index features) {
  if (shape == ScatterShape::pooled) return 0;
  return shape == ScatterShape::diagonal ? features : packed_size(features);
}

void merge_diagonal(ClassMoments& target, const ClassMoments& source) {
  for (Index j = 0; j < std::ssize(target.mean); ++j) {
    merge_feature(target, j, {source.present[j], source.mean[j], source.scatter[j]});
  }
}

/// Moves the mean. Returns the row whose outer product is the scatter between the two means.
std::vector<double> merge_means(ClassMoments& target, const ClassMoments& source) {
  const double share = source.weight / (target.weight + source.weight);
  std::vector<double> shift = source.mean;
  add_scaled(shift, target.mean, -1);
  add_scaled(target.mean, shift, share);
  if (target.weight == 0) return {};
  const double root = std::sqrt(target.weight * share);
  for (double& value : shift) value *= root;
  return shift;
}

void move_scatter(ClassMoments& one, PackedMatrix& into) {
  add_outer_products(into, {kept_residuals(one), std::ssize(one.mean)}, 1);
  one.kept_rows = std::vector<double>();
  one.kept_weights = std::vector<double>();
}

template <class T>
void append(std::vector<T>& values, const std::vector<T>& more) {
  values.insert(values.end(), more.begin(), more.end());
}

void merge_scatter(ClassMoments& target, const ClassMoments& source, PackedMatrix& scatter) {
  if (scatter.empty()) {
    append(target.kept_rows, source.kept_rows);
    append(target.kept_weights, source.kept_weights);
  } else {
    add_scatter_of(source, scatter);
  }
}

}  // namespace

ScatterShape scatter_shape_for(ModelKind kind) {
  if (traits_of(kind).has_class_matrices()) return ScatterShape::per_class;
  return traits_of(kind).has_pooled_matrix() ? ScatterShape::pooled : ScatterShape::diagonal;
}

double ClassMoments::scatter_at(Index feature) const {
  if (on_device.store) return on_device.diagonal.empty() ? 0 : on_device.diagonal[feature];
  if (!scatter.empty()) return scatter[packed_index(feature, feature)];
  double sum = 0;
  for (std::size_t i = 0; i < kept_weights.size(); ++i) {
    const double residual = kept_rows[i * mean.size() + feature] - mean[feature];
    sum += kept_weights[i] * residual * residual;
  }
  return sum;
}

void add_scatter_of(const ClassMoments& one, PackedMatrix& sum) {
  if (!one.scatter.empty()) return add_scaled(sum, one.scatter, 1);
  add_outer_products(sum, {kept_residuals(one), std::ssize(one.mean)}, 1);
}

Moments::Moments(ScatterShape scatter_shape, Index feature_count, Index class_count)
    : shape(scatter_shape),
      features(feature_count),
      pooled_scatter(shape == ScatterShape::pooled ? packed_size(features) : 0) {
  grow(class_count);
}

Moments Moments::compact(ScatterShape scatter_shape, Index feature_count) {
  if (scatter_shape == ScatterShape::diagonal || !keeps_rows(0, feature_count))
    return {scatter_shape, feature_count};
  Moments moments;
  moments.shape = scatter_shape;
  moments.features = feature_count;
  moments.starts_with_rows = true;
  return moments;
}

Index Moments::rows() const {
  Index sum = 0;
  for (const ClassMoments& one : classes) sum += one.rows;
  return sum;
}

bool Moments::has_kept_rows() const {
  return std::any_of(classes.begin(), classes.end(),
                     [](const ClassMoments& one) { return one.rows > 0 && one.is_kept(); });
}

void Moments::fold_rows(Index class_index) {
  PackedMatrix& matrix =
      shape == ScatterShape::pooled ? pooled_scatter : classes[class_index].scatter;
  if (!matrix.empty()) return;
  matrix.resize(packed_size(features));
  if (shape == ScatterShape::per_class) return move_scatter(classes[class_index], matrix);
  for (ClassMoments& one : classes) move_scatter(one, matrix);
}

void Moments::leave_device() {
  if (!device_scatter) return;
  std::vector<Index> class_rows;
  class_rows.reserve(classes.size());
  for (const ClassMoments& one : classes) class_rows.push_back(one.rows);
  require_room_for_moments(shape, features, class_rows);
  device_scatter->download(*this);
  for (ClassMoments& one : classes) one.on_device = {};
  device_scatter.reset();
}

void Moments::grow(Index count) {
  while (class_count() < count) {
    classes.push_back(
        {.mean = std::vector<double>(features),
         .scatter = std::vector<double>(starts_with_rows ? 0 : class_scatter_size(shape, features)),
         .present = std::vector<double>(shape == ScatterShape::diagonal ? features : 0)});
  }
}

void Moments::merge(const Moments& other, std::span<const std::int32_t> target_of) {
  const bool pooled = shape == ScatterShape::pooled;
  if (pooled && (!other.pooled_scatter.empty() || !keeps_rows(rows() + other.rows(), features)))
    fold_rows(0);
  if (!other.pooled_scatter.empty()) add_scaled(pooled_scatter, other.pooled_scatter, 1);
  std::vector<double> pooled_shifts;
  for (Index k = 0; k < other.class_count(); ++k) {
    const Index target_index = target_of.empty() ? k : target_of[k];
    grow(target_index + 1);
    const ClassMoments& source = other.classes[k];
    ClassMoments& target = classes[target_index];
    if (source.weight == 0) continue;
    if (shape == ScatterShape::diagonal) {
      merge_diagonal(target, source);
    } else {
      if (!pooled && (!source.scatter.empty() || !keeps_rows(target.rows + source.rows, features)))
        fold_rows(target_index);
      merge_scatter(target, source, pooled ? pooled_scatter : target.scatter);
      const std::vector<double> shift = merge_means(target, source);
      if (!pooled_scatter.empty()) append(pooled_shifts, shift);
      if (!target.scatter.empty()) add_outer_product(target.scatter, shift, 1);
    }
    target.rows += source.rows;
    target.weight += source.weight;
  }
  // A matrix product unpacks the matrix, which one row is not worth.
  if (std::ssize(pooled_shifts) == features) add_outer_product(pooled_scatter, pooled_shifts, 1);
  if (std::ssize(pooled_shifts) > features)
    add_outer_products(pooled_scatter, {pooled_shifts, features}, 1);
}

bool Moments::is_finite() const {
  // No entry of a scatter matrix exceeds the largest on its diagonal.
  const auto finite_scatter = [&](const std::vector<double>& scatter) {
    const bool packed = shape != ScatterShape::diagonal && !scatter.empty();
    return packed ? all_finite(packed_diagonal(scatter, features)) : all_finite(scatter);
  };
  return finite_scatter(pooled_scatter) &&
         std::all_of(classes.begin(), classes.end(), [&](const ClassMoments& one) {
           if (!one.kept_weights.empty()) {
             const std::vector<double> residuals = kept_residuals(one);
             if (!std::isfinite(dot(residuals, residuals))) return false;
           }
           return std::isfinite(one.weight) && all_finite(one.mean) &&
                  finite_scatter(one.scatter) && all_finite(one.on_device.diagonal);
         });
}

void Moments::reduce_to(ScatterShape simpler) {
  if (simpler == ScatterShape::pooled) {
    const bool any_matrix =
        std::any_of(classes.begin(), classes.end(),
                    [](const ClassMoments& one) { return !one.scatter.empty(); });
    shape = simpler;
    if (!any_matrix && keeps_rows(rows(), features)) return;
    fold_rows(0);
    for (ClassMoments& one : classes) {
      add_scatter_of(one, pooled_scatter);
      one.scatter = PackedMatrix();
    }
    return;
  }
  for (ClassMoments& one : classes) {
    ClassMoments reduced{
        one.rows, one.weight, one.mean, {}, std::vector<double>(features, one.weight)};
    reduced.scatter = class_scatter(std::move(one)).diagonal();
    one = std::move(reduced);
  }
  shape = simpler;
  starts_with_rows = false;
}

void Moments::select(std::span<const Index> columns) {
  if (features == 0) return;
  const auto keep = [&](std::vector<double>& values, bool is_packed, double of_zeros = 0) {
    if (values.empty()) return;
    std::vector<double> kept;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (!is_packed) kept.push_back(columns[i] < 0 ? of_zeros : values[columns[i]]);
      for (std::size_t j = 0; is_packed && j <= i; ++j) {
        const auto [low, high] = std::minmax(columns[i], columns[j]);
        kept.push_back(low < 0 ? 0 : values[packed_index(high, low)]);
      }
    }
    values = std::move(kept);
  };
  keep(pooled_scatter, true);
  for (ClassMoments& one : classes) {
    keep(one.mean, false);
    keep(one.present, false, one.weight);
    keep(one.scatter, shape != ScatterShape::diagonal);
    const std::vector<double> rows = std::exchange(one.kept_rows, {});
    for (Index first = 0; first < std::ssize(rows); first += features) {
      for (const Index j : columns) one.kept_rows.push_back(j < 0 ? 0 : rows[first + j]);
    }
  }
  features = std::ssize(columns);
  if (shape == ScatterShape::pooled && !keeps_rows(rows(), features)) fold_rows(0);
  for (Index k = 0; k < class_count() && shape == ScatterShape::per_class; ++k) {
    if (!keeps_rows(classes[k].rows, features)) fold_rows(k);
  }
}

double moments_bytes(ScatterShape shape, Index features, Index classes) {
  const auto per_class = static_cast<double>(class_scatter_size(shape, features) + 2 * features);
  const auto shared =
      static_cast<double>(shape == ScatterShape::pooled ? packed_size(features) : 0);
  return sizeof(double) * (per_class * static_cast<double>(classes) + shared);
}

MomentsSize size_of_moments(ScatterShape shape, Index features, std::span<const Index> class_rows) {
  const Index all_rows = std::reduce(class_rows.begin(), class_rows.end());
  Index kept_rows = 0;
  Index matrices = 0;
  for (const Index rows : class_rows) {
    const bool kept = shape != ScatterShape::diagonal &&
                      keeps_rows(shape == ScatterShape::pooled ? all_rows : rows, features);
    kept_rows += kept ? rows + 1 : 0;
    matrices += kept ? 0 : 1;
  }
  const double bytes =
      (matrices > 0 ? moments_bytes(shape, features, matrices) : 0) +
      sizeof(double) * static_cast<double>(kept_rows) * static_cast<double>(features);
  return {bytes, matrices > 0 && shape != ScatterShape::diagonal};
}

void require_room_for_moments(ScatterShape shape, Index features,
                              std::span<const Index> class_rows) {
  const MomentsSize size = size_of_moments(shape, features, class_rows);
  require_room_for_fit(size.bytes, size.has_matrices, features, std::ssize(class_rows));
}

void require_room_for_fit(double bytes, bool has_matrices, Index features, Index classes) {
  // Factoring works on a few unpacked copies of one matrix.
  if (has_matrices) bytes += 6 * moments_bytes(ScatterShape::pooled, features, 0);
  if (bytes <= host_memory_bytes()) return;
  throw MemoryError(
      say("a fit of {} classes and {} features needs {}, and this machine has {}; use fewer "
          "features or classes, or a smaller model (lda keeps one covariance and gaussian-nb only "
          "diagonals{})",
          classes, features, format_bytes(bytes), format_bytes(host_memory_bytes()),
          if_offered(say("; qda is smaller with [[rank]], and without [[pooling]]"))));
}

}  // namespace batchbayes::detail
