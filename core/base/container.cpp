#include "core/base/container.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>

namespace batchbayes::detail {
namespace {

namespace fs = std::filesystem;

/// A file says "max" or -1 for no limit. Version 2 has a quota and its period in one.
double limit_in(const fs::path& file) {
  std::ifstream text(file);
  double limit = 0;
  double period = 1;
  if (!(text >> limit) || limit <= 0) return INFINITY;
  return text >> period ? limit / period : limit;
}

void lower_to_group(const fs::path& group, ContainerLimits& limits) {
  const double quota = limit_in(group / "cpu.cfs_quota_us");
  limits.cores =
      std::min({limits.cores, limit_in(group / "cpu.max"),
                std::isinf(quota) ? quota : quota / limit_in(group / "cpu.cfs_period_us")});
  limits.memory_bytes = std::min({limits.memory_bytes, limit_in(group / "memory.max"),
                                  limit_in(group / "memory.limit_in_bytes")});
}

}  // namespace

ContainerLimits container_limits(const fs::path& root) {
  ContainerLimits limits{INFINITY, INFINITY};
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "number:controllers:/path". Version 2 has one line, without controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    fs::path group = root / "sys/fs/cgroup" / controllers;
    lower_to_group(group, limits);
    for (const fs::path& name : fs::path(path).relative_path())
      lower_to_group(group /= name, limits);
  }
  return limits;
}

}  // namespace batchbayes::detail
