#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace batchbayes::detail {

inline double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// After a warm-up: at least three times, for about `seconds` in all, ascending.
inline std::vector<double> timings(const std::function<void()>& work, double seconds) {
  work();
  std::vector<double> times;
  double total = 0;
  while (times.size() < 3 || total < seconds) total += times.emplace_back(seconds_of(work));
  std::sort(times.begin(), times.end());
  return times;
}

}  // namespace batchbayes::detail
