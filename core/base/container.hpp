// The limits that a container or a batch scheduler puts on this process, through Linux's cgroups.
#pragma once

#include <filesystem>

namespace batchbayes::detail {

/// Infinite where there is none.
struct ContainerLimits {
  double cores;
  double memory_bytes;
};

/// The lowest of the process's own group and those above it. `root` is where /proc and /sys lie.
ContainerLimits container_limits(const std::filesystem::path& root = "/");

}  // namespace batchbayes::detail
