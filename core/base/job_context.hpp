// A job's thread pool, and the checks by which it can be stopped.
#pragma once

#include <tbb/task_arena.h>

#include <algorithm>
#include <string>
#include <thread>
#include <utility>

#include <batchbayes/execution.hpp>
#include <batchbayes/options.hpp>

namespace batchbayes::detail {

/// Checked execution settings, with the threads that they allow.
class JobContext {
 public:
  explicit JobContext(Execution execution);

  [[nodiscard]] const Execution& execution() const { return execution_; }

  /// Parallel loops inside `work` keep to the thread limit.
  template <class Work>
  auto run(Work&& work) const {
    tbb::task_arena* arena = arena_to_enter();
    return arena == nullptr ? work() : arena->execute(std::forward<Work>(work));
  }

 private:
  /// Null if this thread keeps to the limit where it is.
  [[nodiscard]] tbb::task_arena* arena_to_enter() const;

  Execution execution_;
  mutable tbb::task_arena arena_;
};

/// The rows to take between two calls of `Execution::poll`: about a second's work for a small
/// machine, or for a small GPU.
inline Index rows_between_polls(double operations_a_row, bool on_gpu) {
  const double operations = on_gpu ? 3e12 : 1e11;
  return std::max<Index>(1024, static_cast<Index>(operations / (operations_a_row + 1000)));
}

/// Polls from inside a parallel loop. Only the thread that made it calls `Execution::poll`, so that
/// function need not be safe for threads, and Python sees Ctrl-C.
class Poller {
 public:
  Poller() = default;
  explicit Poller(const Execution& execution) : poll_(execution.poll) {}

  [[nodiscard]] bool is_used() const { return static_cast<bool>(poll_); }
  void operator()() const {
    if (poll_ && std::this_thread::get_id() == owner_) poll_();
  }

 private:
  std::function<void()> poll_;
  std::thread::id owner_ = std::this_thread::get_id();
};

}  // namespace batchbayes::detail
