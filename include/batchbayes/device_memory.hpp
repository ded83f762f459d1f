// For callers without a CUDA runtime of their own. Each call throws `BackendError` if there is no
// such device, and is complete on return.
#pragma once

#include <memory>

#include <batchbayes/views.hpp>

namespace batchbayes {

std::shared_ptr<void> allocate_on_device(int device, Index bytes);

void copy_to_device(int device, void* to, const void* from, Index bytes);
/// It waits for what is queued on `stream`.
void copy_from_device(int device, void* to, const void* from, Index bytes, void* stream = nullptr);

}  // namespace batchbayes
