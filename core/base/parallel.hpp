// Parallel loops whose results and errors do not depend on the number of threads.
#pragma once

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_reduce.h>

#include <exception>
#include <mutex>

#include <batchbayes/views.hpp>

namespace batchbayes::detail {

/// Calls `work(i)` for each i below `count`. It throws what a serial loop would.
template <class Work>
void for_each_in_parallel(Index count, Work work) {
  std::mutex mutex;
  Index first_failed = count;
  std::exception_ptr failure;
  tbb::parallel_for(Index{0}, count, [&](Index i) {
    try {
      work(i);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (i > first_failed) return;
      first_failed = i;
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

/// Halves `count` items until no part has more than `most`, takes `sum_of(first, end)` of each
/// part, and joins neighbours with `add(left, right)`.
template <class SumOf, class Add>
auto sum_in_parts(Index count, Index most, SumOf sum_of, Add add) {
  // TBB's form for lambdas would copy the sums at each join.
  struct Body {
    SumOf& sum_of;
    Add& add;
    std::invoke_result_t<SumOf, Index, Index> sums{};

    Body(SumOf& of_part, Add& adder) : sum_of(of_part), add(adder) {}
    Body(Body& left, tbb::split /*tag*/) : Body(left.sum_of, left.add) {}
    void operator()(const tbb::blocked_range<Index>& part) {
      sums = sum_of(part.begin(), part.end());
    }
    void join(Body& right) { add(sums, right.sums); }
  };
  if (count <= most) return sum_of(0, count);
  Body body(sum_of, add);
  tbb::parallel_deterministic_reduce(tbb::blocked_range<Index>(0, count, most), body);
  return std::move(body.sums);
}

}  // namespace batchbayes::detail
