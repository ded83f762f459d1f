#include "core/fit/logistic/lbfgs.hpp"

#include "core/base/parallel.hpp"

namespace batchbayes::detail {

using Eigen::VectorXd;

namespace {

/// Adds `scale` times `term` to `sum`, and returns the product of that with `other`.
double add_then_dot(VectorXd& sum, double scale, const VectorXd& term, const VectorXd& other) {
  const auto of_part = [&](Index first, Index end) {
    auto part = sum.segment(first, end - first);
    part += scale * term.segment(first, end - first);
    return part.dot(other.segment(first, end - first));
  };
  return sum_in_parts(sum.size(), 8192, of_part, [](double& left, double right) { left += right; });
}

}  // namespace

VectorXd Lbfgs::direction(const VectorXd& gradient) const {
  VectorXd direction = -gradient;
  if (pairs_.empty()) return precondition_(direction);
  const Index last = std::ssize(pairs_) - 1;
  std::vector<double> shares(pairs_.size());
  double product = pairs_[last].step.dot(direction);
  for (Index i = last; i >= 0; --i) {
    shares[i] = product / pairs_[i].curvature;
    product = add_then_dot(direction, -shares[i], pairs_[i].change,
                           pairs_[std::max<Index>(i - 1, 0)].step);
  }
  direction = precondition_(direction);
  direction *= pairs_[last].curvature / pairs_[last].change.dot(precondition_(pairs_[last].change));
  product = pairs_[0].change.dot(direction);
  for (Index i = 0; i <= last; ++i) {
    product = add_then_dot(direction, shares[i] - product / pairs_[i].curvature, pairs_[i].step,
                           pairs_[std::min(i + 1, last)].change);
  }
  return direction;
}

double Lbfgs::remember(VectorXd step, VectorXd change) {
  const double curvature = step.dot(change);
  if (!(curvature > 0)) return 0;
  pairs_.push_back({std::move(step), std::move(change), curvature});
  if (std::ssize(pairs_) > memory_) pairs_.pop_front();
  return curvature / pairs_.back().step.squaredNorm();
}

}  // namespace batchbayes::detail
