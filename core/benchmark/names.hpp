#pragma once

#include <batchbayes/benchmark.hpp>

namespace batchbayes::detail {

inline std::vector<std::string> backend_names(const std::vector<BackendBenchmark>& backends) {
  std::vector<std::string> names;
  names.reserve(backends.size());
  for (const BackendBenchmark& one : backends) names.emplace_back(to_string(one.backend));
  return names;
}

}  // namespace batchbayes::detail
