// Each class's weight, mean and centred sum of squares, and the pairwise update that merges them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <batchbayes/options.hpp>

#include "core/algebra/device_scatter.hpp"
#include "core/algebra/packed.hpp"

namespace batchbayes::detail {

enum class ScatterShape { diagonal, pooled, per_class };

ScatterShape scatter_shape_for(ModelKind kind);

/// Whether so few rows are kept as they are, in place of their scatter matrix. With few features
/// there is nothing to save.
constexpr bool keeps_rows(Index rows, Index features) { return features >= 64 && rows < features; }

struct ClassMoments {
  Index rows = 0;  ///< Of positive weight.
  double weight = 0;
  std::vector<double> mean;
  /// One value a feature (diagonal), a packed matrix (per_class), or empty (pooled, or kept rows).
  std::vector<double> scatter;
  /// Diagonal only: for each feature, the weight of the rows in which it is not missing.
  std::vector<double> present;
  /// For discrete features, by `Slots`. It may be shorter than they have since become.
  std::vector<double> counts = {};
  /// All the class's rows, for as long as no scatter matrix has them.
  std::vector<double> kept_rows = {};
  std::vector<double> kept_weights = {};
  /// If it has a store, it stands in for `scatter` and the kept rows.
  ScatterOnDevice on_device = {};

  /// One feature's share of the scatter, in per-class moments or of kept rows.
  [[nodiscard]] double scatter_at(Index feature) const;
  /// Whether no matrix has any of its rows.
  [[nodiscard]] bool is_kept() const {
    return on_device.store ? !on_device.is_matrix : rows == std::ssize(kept_weights);
  }
};

/// Adds the scatter that the class itself holds, in either form.
void add_scatter_of(const ClassMoments& one, PackedMatrix& sum);

/// Counts, means and centred scatter, with classes known by number alone. A column that is constant
/// has exactly its value as mean and exactly zero scatter, on every backend.
struct Moments {
  ScatterShape shape = ScatterShape::diagonal;
  Index features = 0;
  std::vector<ClassMoments> classes;
  PackedMatrix pooled_scatter;  ///< Pooled only; empty while rows are kept.
  /// Whether new classes start without a matrix. Plain accumulators never see such moments.
  bool starts_with_rows = false;
  /// If set, the scatter is there, and only the estimators can use the moments as they are.
  std::shared_ptr<const DeviceScatter> device_scatter;

  Moments() = default;
  Moments(ScatterShape scatter_shape, Index feature_count, Index class_count = 0);
  /// They keep rows wherever `keeps_rows` says so.
  static Moments compact(ScatterShape scatter_shape, Index feature_count);

  [[nodiscard]] Index class_count() const { return std::ssize(classes); }
  /// Brings any scatter from a device.
  void leave_device();
  /// Appends empty classes until there are `count`.
  void grow(Index count);
  /// The pairwise update. Class k of `other` goes to class `target_of[k]`, or to k by default.
  void merge(const Moments& other, std::span<const std::int32_t> target_of = {});
  [[nodiscard]] bool is_finite() const;
  /// From per_class to the shape of a simpler model.
  void reduce_to(ScatterShape simpler);
  /// Keeps these features, in this order; -1 is a new one that was always 0. Moments over no
  /// features stay as they are.
  void select(std::span<const Index> columns);
  [[nodiscard]] Index rows() const;
  [[nodiscard]] bool has_kept_rows() const;
  /// Gives the class's scatter, or the pooled one, a matrix in place of kept rows.
  void fold_rows(Index class_index);
};

double moments_bytes(ScatterShape shape, Index features, Index classes);

struct MomentsSize {
  double bytes;
  bool has_matrices;
};

/// Of classes with so many rows, which are kept wherever `keeps_rows` says so.
MomentsSize size_of_moments(ScatterShape shape, Index features, std::span<const Index> class_rows);
/// Throws `MemoryError` if the host cannot hold those moments.
void require_room_for_moments(ScatterShape shape, Index features,
                              std::span<const Index> class_rows);
/// The same for a fit that holds `bytes`, and factors full matrices if `has_matrices`.
void require_room_for_fit(double bytes, bool has_matrices, Index features, Index classes);

/// One feature's weight, mean and scatter.
struct Moment {
  double weight = 0;
  double mean = 0;
  double scatter = 0;

  constexpr void merge(const Moment& other) {
    if (other.weight == 0) return;
    const double total = weight + other.weight;
    const double share = other.weight / total;
    const double shift = other.mean - mean;
    scatter += other.scatter + weight * share * shift * shift;
    mean += share * shift;
    weight = total;
  }
};

/// Diagonal only.
inline void merge_feature(ClassMoments& target, Index feature, const Moment& addition) {
  Moment moment{target.present[feature], target.mean[feature], target.scatter[feature]};
  moment.merge(addition);
  target.present[feature] = moment.weight;
  target.mean[feature] = moment.mean;
  target.scatter[feature] = moment.scatter;
}

}  // namespace batchbayes::detail
