#include "core/moments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/finite.hpp"
#include "core/memory.hpp"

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

/// Moves the mean, and adds to `scatter` what the distance between the two means accounts for.
void merge_means(ClassMoments& target, const ClassMoments& source, PackedMatrix& scatter) {
  const double share = source.weight / (target.weight + source.weight);
  std::vector<double> shift = source.mean;
  add_scaled(shift, target.mean, -1);
  if (target.weight > 0) add_outer_product(scatter, shift, target.weight * share);
  add_scaled(target.mean, shift, share);
}

}  // namespace

ScatterShape scatter_shape_for(ModelKind kind) {
  if (kind == ModelKind::qda) return ScatterShape::per_class;
  return kind == ModelKind::lda ? ScatterShape::pooled : ScatterShape::diagonal;
}

Moments::Moments(ScatterShape scatter_shape, Index feature_count, Index class_count)
    : shape(scatter_shape),
      features(feature_count),
      pooled_scatter(shape == ScatterShape::pooled ? packed_size(features) : 0) {
  grow(class_count);
}

void Moments::grow(Index count) {
  while (class_count() < count) {
    classes.push_back(
        {.mean = std::vector<double>(features),
         .scatter = std::vector<double>(class_scatter_size(shape, features)),
         .present = std::vector<double>(shape == ScatterShape::diagonal ? features : 0)});
  }
}

void Moments::merge(const Moments& other, std::span<const std::int32_t> target_of) {
  add_scaled(pooled_scatter, other.pooled_scatter, 1);
  for (Index k = 0; k < other.class_count(); ++k) {
    const Index target_index = target_of.empty() ? k : target_of[k];
    grow(target_index + 1);
    const ClassMoments& source = other.classes[k];
    ClassMoments& target = classes[target_index];
    if (source.weight == 0) continue;
    if (shape == ScatterShape::diagonal) {
      merge_diagonal(target, source);
    } else {
      add_scaled(target.scatter, source.scatter, 1);
      merge_means(target, source, shape == ScatterShape::pooled ? pooled_scatter : target.scatter);
    }
    target.rows += source.rows;
    target.weight += source.weight;
  }
}

bool Moments::is_finite() const {
  // No entry of a scatter matrix exceeds the largest on its diagonal.
  const auto finite_scatter = [&](const std::vector<double>& scatter) {
    const bool packed = shape != ScatterShape::diagonal && !scatter.empty();
    return packed ? all_finite(packed_diagonal(scatter, features)) : all_finite(scatter);
  };
  return finite_scatter(pooled_scatter) &&
         std::all_of(classes.begin(), classes.end(), [&](const ClassMoments& one) {
           return std::isfinite(one.weight) && all_finite(one.mean) && finite_scatter(one.scatter);
         });
}

void Moments::reduce_to(ScatterShape simpler) {
  if (simpler == ScatterShape::pooled) pooled_scatter.assign(packed_size(features), 0);
  for (ClassMoments& one : classes) {
    if (simpler == ScatterShape::pooled) {
      add_scaled(pooled_scatter, one.scatter, 1);
      one.scatter = PackedMatrix();
    } else {
      one.scatter = packed_diagonal(one.scatter, features);
      one.present.assign(features, one.weight);
    }
  }
  shape = simpler;
}

void Moments::select(std::span<const Index> columns) {
  if (features == 0) return;
  const auto keep = [&](std::vector<double>& values, bool is_packed) {
    if (values.empty()) return;
    std::vector<double> kept;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (!is_packed) kept.push_back(values[columns[i]]);
      for (std::size_t j = 0; is_packed && j <= i; ++j)
        kept.push_back(values[packed_index(std::max(columns[i], columns[j]),
                                           std::min(columns[i], columns[j]))]);
    }
    values = std::move(kept);
  };
  keep(pooled_scatter, true);
  for (ClassMoments& one : classes) {
    keep(one.mean, false);
    keep(one.present, false);
    keep(one.scatter, shape != ScatterShape::diagonal);
  }
  features = std::ssize(columns);
}

double moments_bytes(ScatterShape shape, Index features, Index classes) {
  const auto per_class = static_cast<double>(class_scatter_size(shape, features) + 2 * features);
  const auto shared =
      static_cast<double>(shape == ScatterShape::pooled ? packed_size(features) : 0);
  return sizeof(double) * (per_class * static_cast<double>(classes) + shared);
}

void require_room_for_moments(ScatterShape shape, Index features, Index classes) {
  // Factoring works on a few unpacked copies of one matrix.
  const double factoring =
      shape == ScatterShape::diagonal ? 0 : 6 * moments_bytes(ScatterShape::pooled, features, 0);
  const double bytes = moments_bytes(shape, features, classes) + factoring;
  if (bytes <= host_memory_bytes()) return;
  throw MemoryError(fmt::format(
      "a fit of {} classes and {} features needs {}, and this machine has {}; use fewer features "
      "or classes, or a smaller model (lda keeps one covariance, gaussian-nb only diagonals)",
      classes, features, format_bytes(bytes), format_bytes(host_memory_bytes())));
}

}  // namespace batchbayes::detail
