// Where the classes are separable, even partly, the curvature along the way out vanishes together
// with the gradient. So a small gradient counts as convergence only if it is also small beside the
// least curvature that any step has met.
#include "core/fit/logistic/optimiser.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "core/fit/logistic/lbfgs.hpp"

namespace batchbayes::detail {
namespace {

using Eigen::VectorXd;

double size_of_gradient(const Evaluated& at) { return at.gradient.lpNorm<Eigen::Infinity>(); }

/// Backtracks until the value has fallen enough, or has reached its own rounding.
std::optional<Evaluated> search_line(Problem& problem, const Evaluated& from,
                                     const VectorXd& direction, Effort effort) {
  // Failing with rough values only calls for exact ones.
  const int most_trials = from.is_rough ? 5 : 30;
  constexpr double longest_step = 100;
  const double slope = from.gradient.dot(direction);
  double length = std::min(1.0, longest_step / direction.lpNorm<Eigen::Infinity>());
  for (int trial = 0; trial < most_trials && slope < 0; ++trial) {
    Evaluated to = problem.evaluate(from.point + length * direction, effort);
    if (to.value <= from.value + 1e-4 * length * slope + from.rounding()) return to;
    const double of_parabola = -slope * length / (2 * (to.value - from.value - slope * length));
    length *= std::isfinite(of_parabola) ? std::clamp(of_parabola, 0.1, 0.5) : 0.1;
  }
  return std::nullopt;
}

class Minimiser {
 public:
  Minimiser(Problem& problem, Evaluated& current, const OptimiserSettings& settings)
      : problem_(problem), current_(current), settings_(settings) {}

  Convergence run() {
    for (;;) {
      const std::optional<FitStatus> status = verdict();
      if (status && !current_.is_rough) return {*status, iterations_, current_.log_loss};
      if (status) {
        become_exact();
        continue;
      }
      step();
      const Convergence so_far{FitStatus::not_converged, iterations_, current_.log_loss};
      if (!stalled_ && settings_.watch && settings_.watch(current_.point, so_far)) return so_far;
    }
  }

 private:
  [[nodiscard]] std::optional<FitStatus> verdict() const {
    const double gradient = size_of_gradient(current_);
    const bool flat = gradient <= settings_.tolerance;
    const bool exhausted = stalled_ || iterations_ >= last_iteration_;
    const bool escaping = settings_.may_be_unbounded && gradient > 1e-3 * least_curvature_;
    if ((settings_.may_be_unbounded && current_.separates && (flat || exhausted)) ||
        (escaping && gradient <= vanished_)) {
      return FitStatus::separated;
    }
    if (!escaping && (gradient <= wanted_ || (flat && exhausted) || has_settled()))
      return FitStatus::converged;
    return exhausted ? std::optional(FitStatus::not_converged) : std::nullopt;
  }

  [[nodiscard]] bool has_settled() const {
    constexpr std::size_t steps = 4;
    const double leeway = settings_.leeway_after(iterations_);
    if (leeway < 1 || values_.size() < steps) return false;
    return size_of_gradient(current_) <= leeway * settings_.tolerance &&
           values_[values_.size() - steps] - current_.value <=
               std::min(settings_.negligible_fall, current_.value * leeway * 1e-4);
  }

  /// Whether the steps that are still to come, at the pace of those since the last renewal, cost
  /// more than a renewal, or are more than are left. It waits until a good part of that cost has
  /// been spent anyway.
  [[nodiscard]] bool renewal_pays() const {
    constexpr double longest_wait = 40;
    const double cost = problem_.renewal_cost();
    const double steps = iterations_ - renewed_at_;
    if (std::isinf(cost) || steps < std::clamp(cost / 3, 2.0, longest_wait)) return false;
    const double gradient = size_of_gradient(current_);
    const double pace = std::log(gradient_at_renewal_ / gradient) / steps;
    const double left = std::max<double>(last_iteration_ - iterations_, longest_wait);
    return std::log(gradient / wanted_) > pace * std::min(cost + 5, left);
  }

  void become_exact() {
    is_rough_ = stalled_ = false;
    current_ = problem_.evaluate(current_.point, Effort::exact);
  }

  void step() {
    const double gradient = size_of_gradient(current_);
    if (settings_.newton || renewal_pays()) {
      problem_.renew_curvature(current_.point);
      lbfgs_.forget();
      renewed_at_ = iterations_;
      gradient_at_renewal_ = gradient;
      // From the Hessian, each step gains digits. A large one makes the steps themselves dear.
      if (problem_.renews_exactly() && problem_.renewal_cost() < 60)
        wanted_ = std::min(wanted_, std::max(vanished_, settings_.tolerance / 100));
    }
    // The last step has to be exact, and float32 resolves little below this.
    is_rough_ = is_rough_ && gradient > std::max(4 * wanted_, 2e-6);
    const Effort effort = settings_.newton ? Effort::with_curvature
                          : is_rough_      ? Effort::rough
                                           : Effort::exact;
    auto next = search_line(problem_, current_, lbfgs_.direction(current_.gradient), effort);
    stalled_ = !next;
    if (stalled_) return;
    const double curvature =
        lbfgs_.remember(next->point - current_.point, next->gradient - current_.gradient);
    if (curvature > 0) least_curvature_ = std::min(least_curvature_, curvature);
    if (next->value >= current_.value && size_of_gradient(*next) >= gradient) is_rough_ = false;
    values_.push_back(current_.value);
    current_ = std::move(*next);
    ++iterations_;
    // Rounding may keep the gradient from falling much further.
    if (size_of_gradient(current_) <= vanished_)
      last_iteration_ = std::min(last_iteration_, iterations_ + iterations_ / 2 + 1);
  }

  Problem& problem_;
  Evaluated& current_;
  const OptimiserSettings& settings_;
  double vanished_ = std::clamp(1e-4 * settings_.tolerance, 1e-14, 1e-10);
  double wanted_ = settings_.polish == Polish::full   ? std::min(vanished_, 1e-13)
                   : settings_.polish == Polish::some ? vanished_
                                                      : settings_.tolerance;
  int last_iteration_ = settings_.max_iterations;
  Lbfgs lbfgs_{[this](const VectorXd& gradient) { return problem_.precondition(gradient); },
               settings_.memory};
  int iterations_ = 0;
  std::vector<double> values_;  ///< Before each iteration.
  int renewed_at_ = 0;
  double gradient_at_renewal_ = size_of_gradient(current_);
  double least_curvature_ = std::numeric_limits<double>::infinity();
  bool is_rough_ = current_.is_rough;
  bool stalled_ = false;
};

}  // namespace

Convergence minimise(Problem& problem, Evaluated& current, const OptimiserSettings& settings) {
  return Minimiser(problem, current, settings).run();
}

}  // namespace batchbayes::detail
