#include "core/base/job_context.hpp"

#include <tbb/info.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <map>
#include <mutex>

#include "core/base/container.hpp"
#include "core/base/say.hpp"

namespace batchbayes::detail {
namespace {

Execution checked(Execution execution) {
  constexpr int most_threads = 4096;
  if (execution.threads < 0 || execution.threads > most_threads) {
    throw UsageError(say("[[threads]] is {}; give 1 to {}, or 0 for every core", execution.threads,
                         most_threads));
  }
  if (execution.device < 0) {
    throw UsageError(say("[[device]] is {}; devices count from 0", execution.device));
  }
  if (execution.batch_rows < 0) {
    throw UsageError(say("[[batch_rows]] is {}; give a positive number, or 0 for the default",
                         execution.batch_rows));
  }
  return execution;
}

std::atomic<int>& thread_limit() {
  static std::atomic<int> limit = [] {
    const char* stated = std::getenv("OMP_NUM_THREADS");
    const auto asked =
        static_cast<double>(stated != nullptr ? std::strtol(stated, nullptr, 10) : 0);
    return static_cast<int>(
        std::min({static_cast<double>(tbb::info::default_concurrency()),
                  std::ceil(container_limits().cores), asked > 0 ? asked : INFINITY}));
  }();
  return limit;
}

}  // namespace

JobContext::JobContext(Execution execution)
    : execution_(checked(std::move(execution))),
      arena_(execution_.threads == 0 ? tbb::task_arena::automatic : execution_.threads) {}

tbb::task_arena* JobContext::arena_to_enter() const {
  // A second arena inside one of the same size would bring in more threads.
  const int here = tbb::this_task_arena::max_concurrency();
  if (execution_.threads > 0) return execution_.threads == here ? nullptr : &arena_;
  const int limit = default_threads();
  if (here <= limit) return nullptr;
  // The limit may change while a context lives. Never destroyed, as jobs may outlive main.
  static auto* arenas = new std::map<int, tbb::task_arena>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return &arenas->try_emplace(limit, limit).first->second;
}

}  // namespace batchbayes::detail

int batchbayes::default_threads() { return detail::thread_limit(); }

void batchbayes::set_default_threads(int threads) { detail::thread_limit() = std::max(threads, 1); }
