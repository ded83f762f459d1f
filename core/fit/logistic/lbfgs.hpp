// The inverse curvature that the last few steps show, as limited-memory BFGS estimates it.
#pragma once

#include <Eigen/Core>
#include <deque>
#include <functional>

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

class Lbfgs {
 public:
  /// Multiplies by a first guess at the inverse Hessian.
  using Preconditioner = std::function<Eigen::VectorXd(const Eigen::VectorXd&)>;

  Lbfgs(Preconditioner precondition, Index memory)
      : precondition_(std::move(precondition)), memory_(memory) {}

  void forget() { pairs_.clear(); }
  [[nodiscard]] Eigen::VectorXd direction(const Eigen::VectorXd& gradient) const;
  /// Takes a step and the gradient's change, and returns the curvature along it.
  double remember(Eigen::VectorXd step, Eigen::VectorXd change);

 private:
  struct Pair {
    Eigen::VectorXd step;
    Eigen::VectorXd change;
    double curvature = 0;
  };

  Preconditioner precondition_;
  Index memory_;
  std::deque<Pair> pairs_;
};

}  // namespace batchbayes::detail
