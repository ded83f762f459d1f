// Kernels are compiled with -fsanitize=thread, but linked to these hooks instead of its run-time
// library. Two accesses race if one writes, not both are atomic, and they come from different
// blocks of one launch that no `arrive` orders, or from different threads of a block with no
// barrier between them.
#include <array>
#include <unordered_map>

#include "tests/harness/internals.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the toolchain's names.
extern "C" char __executable_start, __bss_start, _end;

namespace simt {
namespace {

constexpr std::size_t word_bytes = 4;
constexpr std::size_t page_words = 4096;

struct Access {
  std::uint32_t block = 0;
  std::uint32_t barriers = 0;
  std::int16_t thread = 0;
  bool atomic = false;
};

/// With two different readers on record, a later writer cannot be both of them.
struct History {
  Access write;
  Access read;
  Access other_read;
};

History& history_of(const char* address) {
  using Page = std::array<History, page_words>;
  struct Recent {
    std::uintptr_t number;
    Page* page;
  };
  static auto* pages = new std::unordered_map<std::uintptr_t, Page>;
  static std::array<Recent, 256> recent{};
  const std::uintptr_t word = reinterpret_cast<std::uintptr_t>(address) / word_bytes;
  const std::uintptr_t number = word / page_words;
  Recent& entry = recent[number % recent.size()];
  if (entry.number != number) entry = {number, &(*pages)[number]};
  return (*entry.page)[word % page_words];
}

void check_order(const Access& earlier, const Access& now, bool shared) {
  if (earlier.block < context.first_block_of_launch || (earlier.atomic && now.atomic)) return;
  const bool unordered = earlier.block == now.block
                             ? earlier.thread != now.thread && earlier.barriers == now.barriers
                             : !shared && !has_arrived_after(earlier.block, earlier.barriers);
  if (unordered) {
    report_fault("race in %s memory between threads %d and %d", shared ? "shared" : "global",
                 earlier.thread, now.thread);
  }
}

void record(const char* address, bool writes, bool shared) {
  const Access now{context.block, context.barriers, static_cast<std::int16_t>(context.thread),
                   context.atomic};
  History& history = history_of(address);
  if (shared && !writes && history.write.block != now.block) {
    report_fault("thread %d reads shared memory that its block has not written", now.thread);
  }
  check_order(history.write, now, shared);
  if (writes) {
    check_order(history.read, now, shared);
    check_order(history.other_read, now, shared);
    history.write = now;
    return;
  }
  if (history.read.thread != now.thread || history.read.block != now.block)
    history.other_read = history.read;
  history.read = now;
}

void on_access(const void* pointer, std::size_t bytes, bool writes) {
  const auto* address = static_cast<const char*>(pointer);
  if (!context.in_kernel || (address >= context.stack_begin && address < context.stack_end)) return;
  if (pointer == context.launcher) return;
  // A __shared__ variable is static here, and starts as zeros. Before those lie the constants.
  const bool shared = address >= &__bss_start && address < &_end;
  if (!shared && address >= &__executable_start && address < &_end) return;
  if (!shared && !is_device(address, bytes)) {
    const bool near_device = address >= arena() && address < arena() + arena_bytes;
    report_fault("a kernel touches %s",
                 near_device ? "memory outside any allocation" : "host memory");
  }
  for (std::size_t offset = 0; offset < bytes; offset += word_bytes)
    record(address + offset, writes, shared);
}

}  // namespace
}  // namespace simt

#define SIMT_HOOKS(bytes)                                                                      \
  void __tsan_read##bytes(void* address) { simt::on_access(address, bytes, false); }           \
  void __tsan_write##bytes(void* address) { simt::on_access(address, bytes, true); }           \
  void __tsan_unaligned_read##bytes(void* address) { simt::on_access(address, bytes, false); } \
  void __tsan_unaligned_write##bytes(void* address) { simt::on_access(address, bytes, true); }

extern "C" {
SIMT_HOOKS(1)
SIMT_HOOKS(2)
SIMT_HOOKS(4)
SIMT_HOOKS(8)
SIMT_HOOKS(16)
void __tsan_read_range(void* address, std::size_t bytes) { simt::on_access(address, bytes, false); }
void __tsan_write_range(void* address, std::size_t bytes) { simt::on_access(address, bytes, true); }
void __tsan_init() {}
void __tsan_vptr_update(void* /*object*/, void* /*table*/) {}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
