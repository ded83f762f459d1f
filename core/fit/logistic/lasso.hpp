// Logistic regression with an L1 penalty, whose coefficients may be exactly 0.
#pragma once

#include "core/fit/logistic/problem.hpp"

namespace batchbayes::detail {

/// Moves `current` to the minimum, and leaves it with the least subgradient as its gradient.
/// Of the settings, only the tolerance, the most iterations and the watch apply.
Convergence minimise_with_l1(LogisticProblem& problem, Evaluated& current,
                             const LogisticShape& shape, const OptimiserSettings& settings);

}  // namespace batchbayes::detail
