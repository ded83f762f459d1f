#pragma once

#include "core/backend.hpp"
#include "dispatch/kernel_variant.hpp"

namespace batchbayes::detail {

/// Takes a tiny job of each kind through `backend`. Throws `BackendError` if the results are not
/// those of `reference`.
void check_against_reference(const ComputeBackend& backend, KernelVariant variant);

}  // namespace batchbayes::detail
