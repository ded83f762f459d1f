#pragma once

#include <batchbayes/fit.hpp>

#include "core/shrinkage.hpp"

namespace batchbayes::detail {

/// Reads again the source that `statistics` were gathered from. It has to outlive the result.
FourthMomentPass fourth_moment_pass(const BatchSource& source, const Statistics& statistics,
                                    const Execution& execution);

}  // namespace batchbayes::detail
