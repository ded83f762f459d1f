// Benchmarks of one backend in several settings, such as each kind of GPU kernel.
#pragma once

#include <batchbayes/benchmark.hpp>

namespace batchbayes {

/// As in benchmark.hpp, but with `names[i]` in place of the name of `backends[i]`.
std::vector<std::vector<std::string>> benchmark_table(const std::vector<BackendBenchmark>& backends,
                                                      const std::vector<std::string>& names);

void write_benchmark_report(const std::vector<BackendBenchmark>& backends,
                            const std::vector<std::string>& names,
                            const std::vector<std::string>& notes,
                            const std::filesystem::path& path);

}  // namespace batchbayes
