// Each CUDA thread is a fiber. Blocks run one at a time, and within a block each warp runs as far
// ahead as it legally may, so that a missing barrier changes the result.
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>
#include <unordered_map>
#include <vector>

#include "tests/harness/internals.hpp"

namespace simt {

Context context;

namespace {

using boost::context::fiber;

constexpr std::size_t stack_bytes = std::size_t{128} << 10;

#ifdef __SANITIZE_ADDRESS__
constexpr bool address_checked = true;
#else
constexpr bool address_checked = false;
#endif

struct Stack {
  const void* begin = nullptr;
  std::size_t bytes = 0;
};

/// AddressSanitizer has to be told of each change of stack.
void switch_to(fiber& other, Stack& other_stack) {
  void* fake_stack = nullptr;
  if constexpr (address_checked) {
    __sanitizer_start_switch_fiber(&fake_stack, other_stack.begin, other_stack.bytes);
  }
  other = std::move(other).resume();
  if constexpr (address_checked) {
    __sanitizer_finish_switch_fiber(fake_stack, &other_stack.begin, &other_stack.bytes);
  }
}

enum class State { runnable, at_shuffle, at_product, at_barrier, finished };

struct Thread {
  fiber resumable;
  Stack stack;
  State state = State::finished;
  const void* barrier_site = nullptr;
  unsigned mask = 0;
  int lane_xor = 0;
  std::uint64_t value = 0;
  Product product = Product::tf32;
  Fragments* fragments = nullptr;
};

struct Arrival {
  const void* count;
  std::uint32_t barriers;
};

class Scheduler {
 public:
  /// Never destroyed, since its fibers never end.
  static Scheduler& instance() {
    static auto* scheduler = new Scheduler;
    return *scheduler;
  }

  void set_order(Order order) { order_ = order; }

  void run_grid(unsigned blocks, int threads, int shared_bytes,
                const std::function<void()>& kernel) {
    arrivals_.clear();
    context.launcher = kernel_ = &kernel;
    thread_count_ = threads;
    context.first_block_of_launch = context.block + 1;
    warps_ = turns((threads + warp_size - 1) / warp_size);
    lanes_ = turns(warp_size);
    for (const int block : turns(static_cast<int>(blocks))) {
      context.block_in_grid = block;
      open_shared_memory(shared_bytes);
      run_block();
    }
  }

  Thread& current() { return threads_[context.thread]; }

  void note_arrival(const void* count) { arrivals_[context.block] = {count, context.barriers}; }

  [[nodiscard]] bool has_arrived_after(std::uint32_t block, std::uint32_t barriers) const {
    const auto theirs = arrivals_.find(block);
    const auto ours = arrivals_.find(context.block);
    return theirs != arrivals_.end() && ours != arrivals_.end() &&
           theirs->second.count == ours->second.count && barriers < theirs->second.barriers &&
           ours->second.barriers < context.barriers;
  }

  void yield(State state) {
    current().state = state;
    switch_to(scheduler_, scheduler_stack_);
  }

 private:
  std::vector<int> turns(int count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    if (order_ == Order::reverse) std::reverse(order.begin(), order.end());
    if (order_ == Order::shuffled) std::shuffle(order.begin(), order.end(), random_);
    return order;
  }

  void create(int index) {
    boost::context::protected_fixedsize_stack allocator(stack_bytes);
    const boost::context::stack_context stack = allocator.allocate();
    char* top = static_cast<char*>(stack.sp);
    // Staggered, so that the tops of the stacks do not all share a few cache sets.
    const std::size_t unused = index % 64 * std::size_t{256};
    Thread& thread = threads_[index];
    thread.stack = {top - stack_bytes, stack_bytes};
    thread.resumable = fiber(std::allocator_arg,
                             boost::context::preallocated(top - unused, stack.size - unused, stack),
                             allocator, [this](fiber&& scheduler) -> fiber {
                               if constexpr (address_checked) {
                                 __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack_.begin,
                                                                 &scheduler_stack_.bytes);
                               }
                               scheduler_ = std::move(scheduler);
                               for (;;) {
                                 (*kernel_)();
                                 yield(State::finished);
                               }
                             });
  }

  void resume(int index) {
    Thread& thread = threads_[index];
    if (!thread.resumable) create(index);
    context.thread = index;
    context.stack_begin = static_cast<const char*>(thread.stack.begin);
    context.stack_end = context.stack_begin + thread.stack.bytes;
    context.in_kernel = true;
    switch_to(thread.resumable, thread.stack);
    context.in_kernel = false;
  }

  void run_block() {
    ++context.block;
    for (int index = 0; index < thread_count_; ++index) threads_[index].state = State::runnable;
    do {
      ++context.barriers;
      for (const int warp : warps_) run_warp(warp * warp_size);
      settle_shared_memory(thread_count_, threads_[0].state == State::finished);
    } while (release_barrier());
  }

  void run_warp(int first) {
    const int count = std::min(warp_size, thread_count_ - first);
    // NOLINTNEXTLINE(bugprone-infinite-loop): the threads change.
    do {
      for (const int lane : lanes_) {
        if (lane < count && threads_[first + lane].state == State::runnable) resume(first + lane);
      }
    } while (complete_product(&threads_[first], count) ||
             complete_shuffle(&threads_[first], count));
  }

  static bool complete_product(Thread* lanes, int count) {
    const auto waits = [](const Thread& lane) { return lane.state == State::at_product; };
    if (std::none_of(lanes, lanes + count, waits)) return false;
    std::array<Fragments*, warp_size> fragments{};
    for (int lane = 0; lane < warp_size; ++lane) {
      if (lane >= count || !waits(lanes[lane]) || lanes[lane].product != lanes[0].product)
        report_fault("lane %d does not take part in its warp's matrix product", lane);
      fragments[lane] = lanes[lane].fragments;
      lanes[lane].state = State::runnable;
    }
    multiply_fragments(lanes[0].product, fragments.data());
    return true;
  }

  static bool complete_shuffle(Thread* lanes, int count) {
    const auto waits = [](const Thread& lane) { return lane.state == State::at_shuffle; };
    const Thread* first = std::find_if(lanes, lanes + count, waits);
    if (first == lanes + count) return false;
    const unsigned mask = first->mask;
    std::array<std::uint64_t, warp_size> offered{};
    for (int lane = 0; lane < warp_size; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      if (lane >= count || !waits(lanes[lane]) || lanes[lane].mask != mask) {
        report_fault("lane %d is named in a shuffle's mask but does not take part", lane);
      }
      offered[lane] = lanes[lane].value;
    }
    for (int lane = 0; lane < count; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      const int source = lane ^ lanes[lane].lane_xor;
      if (source >= warp_size || (mask >> source & 1) == 0) {
        report_fault("a shuffle reads lane %d, which is outside its mask", source);
      }
      lanes[lane].value = offered[source];
      lanes[lane].state = State::runnable;
    }
    return true;
  }

  /// False once the block has finished.
  bool release_barrier() {
    const State state = threads_[0].state;
    const void* site = threads_[0].barrier_site;
    for (int index = 0; index < thread_count_; ++index) {
      Thread& thread = threads_[index];
      if (thread.state != state) report_fault("some threads exited while others wait at a barrier");
      if (state == State::finished) continue;
      if (thread.barrier_site != site) report_fault("threads wait at different barriers");
      thread.state = State::runnable;
    }
    return state != State::finished;
  }

  std::array<Thread, most_threads> threads_;
  fiber scheduler_;
  Stack scheduler_stack_;
  const std::function<void()>* kernel_ = nullptr;
  int thread_count_ = 0;
  std::unordered_map<std::uint32_t, Arrival> arrivals_;
  std::vector<int> warps_;
  std::vector<int> lanes_;
  Order order_ = Order::forward;
  std::mt19937 random_;
};

}  // namespace

// NOLINTNEXTLINE(modernize-avoid-variadic-functions)
void report_fault(const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  std::fputs("simt: ", stderr);
  std::vfprintf(stderr, format, arguments);
  std::fputc('\n', stderr);
  va_end(arguments);
  std::abort();
}

void set_order(Order order) { Scheduler::instance().set_order(order); }

cudaError_t launch(unsigned blocks, int threads, cudaStream_t stream, std::function<void()> kernel,
                   int shared_bytes) {
  if (shared_bytes > most_dynamic_bytes) return cudaErrorInvalidValue;
  if (blocks == 0 || threads <= 0 || threads > most_threads) return cudaErrorInvalidConfiguration;
  enqueue_kernel(stream, [=, kernel = std::move(kernel)] {
    Scheduler::instance().run_grid(blocks, threads, shared_bytes, kernel);
  });
  return cudaSuccess;
}

uint3 thread_index() { return {static_cast<unsigned>(context.thread), 0, 0}; }
uint3 block_index() { return {context.block_in_grid, 0, 0}; }
void mark_atomic(bool atomic) { context.atomic = atomic; }

void barrier(const void* site) {
  Scheduler& scheduler = Scheduler::instance();
  scheduler.current().barrier_site = site;
  scheduler.yield(State::at_barrier);
}

void multiply(Product product, Fragments& own) {
  Scheduler& scheduler = Scheduler::instance();
  scheduler.current().product = product;
  scheduler.current().fragments = &own;
  scheduler.yield(State::at_product);
}

void note_arrival(const void* count) { Scheduler::instance().note_arrival(count); }

bool has_arrived_after(std::uint32_t block, std::uint32_t barriers) {
  return Scheduler::instance().has_arrived_after(block, barriers);
}

std::uint64_t shuffle(unsigned mask, std::uint64_t value, int lane_xor) {
  if ((mask >> context.thread % warp_size & 1) == 0) {
    report_fault("a lane is not in its own shuffle's mask");
  }
  Scheduler& scheduler = Scheduler::instance();
  Thread& thread = scheduler.current();
  thread.mask = mask;
  thread.lane_xor = lane_xor;
  thread.value = value;
  scheduler.yield(State::at_shuffle);
  return thread.value;
}

}  // namespace simt
