// How much host memory there is, and where large arrays get theirs.
#pragma once

#include <functional>
#include <memory>
#include <string>

namespace batchbayes::detail {

/// The physical memory, or the limit of the container or of `ulimit -v` if that is lower.
double host_memory_bytes();

/// Lends memory for large `Array`s, or returns null to leave one to the heap.
using ArraySource = std::function<std::shared_ptr<void>(std::size_t bytes)>;

/// This thread's; by default there is none.
ArraySource& array_source();

/// For example "1.5 GiB".
std::string format_bytes(double bytes);

}  // namespace batchbayes::detail
