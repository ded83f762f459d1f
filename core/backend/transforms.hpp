// Discrete models are linear in simple functions of the values, in counting as in scoring.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "core/rows/bad_rows.hpp"

namespace batchbayes::detail {

/// All but `value` give 0 for a missing value unless they are about it, and NaN for a bad one.
enum class Transform { value, count, above, not_above, missing, not_binary };

constexpr double transformed(Transform transform, double value, double threshold) {
  if (transform == Transform::value) return value;
  if (value != value) return transform == Transform::missing ? 1 : 0;
  if (!is_usable_value(value, false) || (transform == Transform::count && value < 0)) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  if (transform == Transform::count) return value;
  if (transform == Transform::not_binary) return value != 0 && value != 1 ? 1 : 0;
  return transform != Transform::missing && (value > threshold) == (transform == Transform::above)
             ? 1
             : 0;
}

/// Stands for log 0 in tables, where 0 times it has to be 0.
inline constexpr double impossible = -1e250;

/// Turns a sum that has `impossible` in it into -inf.
constexpr double settled(double sum) {
  return sum < -1e160 ? -std::numeric_limits<double>::infinity() : sum;
}

/// What to sum for each class: a slot for each transform and feature, then one for each category.
struct CountLayout {
  Index features = 0;
  std::vector<Transform> transforms;
  double threshold = 0;
  /// The values of these columns are category numbers, counted over all columns, or NaN.
  std::vector<std::int32_t> categorical_columns;
  Index categories = 0;

  [[nodiscard]] bool is_used() const { return !transforms.empty() || !categorical_columns.empty(); }
  [[nodiscard]] Index first_category_slot() const { return std::ssize(transforms) * features; }
  [[nodiscard]] Index slots() const { return first_category_slot() + categories; }
};

}  // namespace batchbayes::detail
