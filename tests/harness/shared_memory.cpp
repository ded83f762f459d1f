// Dynamic shared memory, the asynchronous copies into it, and its banks.
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <vector>

#include "tests/harness/internals.hpp"

namespace simt {
namespace {

constexpr int banks = 32;
constexpr int bank_bytes = 4;

/// Static, which is how the race detector knows shared memory.
alignas(128) std::byte dynamic_bytes[most_dynamic_bytes];
int block_bytes = 0;

struct Span {
  int offset;
  int bytes;
};

/// By line of the source. The n-th of each lane of a warp are taken for one instruction.
using Accesses = std::map<int, std::vector<Span>>;

struct Pending {
  Copy copy;
  int group;
};

struct ThreadState {
  std::deque<Pending> copies;
  int groups = 0;
  Accesses loads;  ///< Since the last barrier, like the next.
  Accesses stores;
};

ThreadState& state_of(int thread) {
  static auto* states = new std::array<ThreadState, most_threads>;
  return (*states)[thread];
}

Span checked_span(const void* address, int bytes) {
  const std::ptrdiff_t offset = static_cast<const std::byte*>(address) - dynamic_bytes;
  if (offset < 0 || offset + bytes > block_bytes)
    report_fault("an access lies outside the block's shared memory");
  if (offset % bytes != 0) report_fault("an access to shared memory is misaligned");
  return {static_cast<int>(offset), bytes};
}

/// Lanes are served 128 bytes' worth at a time, and each bank gives one word a pass.
void count_passes(int first_thread, Accesses ThreadState::*accesses, int line, BankPasses& total) {
  const std::vector<Span>& leader = (state_of(first_thread).*accesses)[line];
  for (std::size_t n = 0; n < leader.size(); ++n) {
    const int together = banks * bank_bytes / leader[n].bytes;
    for (int first = first_thread; first < first_thread + warp_size; first += together) {
      std::vector<int> words;
      for (int thread = first; thread < first + together; ++thread) {
        const std::vector<Span>& own = (state_of(thread).*accesses)[line];
        for (int at = 0; n < own.size() && at < own[n].bytes; at += bank_bytes)
          words.push_back((own[n].offset + at) / bank_bytes);
      }
      std::sort(words.begin(), words.end());
      words.erase(std::unique(words.begin(), words.end()), words.end());
      std::array<std::size_t, banks> passes{};
      for (const int word : words) ++passes[word % banks];
      total.needed += *std::max_element(passes.begin(), passes.end());
      total.least += words.empty() ? 0 : 1;
    }
  }
}

}  // namespace

Activity& activity() {
  static auto* all = new Activity;
  return *all;
}

void open_shared_memory(int bytes) {
  if (bytes == 0 && block_bytes == 0) return;
  ASAN_POISON_MEMORY_REGION(dynamic_bytes, sizeof dynamic_bytes);
  ASAN_UNPOISON_MEMORY_REGION(dynamic_bytes, bytes);
  std::memset(dynamic_bytes, 0xFF, bytes);
  block_bytes = bytes;
}

void settle_shared_memory(int threads, bool block_ends) {
  if (block_bytes == 0) return;
  for (int first = 0; activity().counts_banks && first < threads; first += warp_size) {
    count_passes(first, &ThreadState::loads, 0, activity().loads);
    for (const auto& [line, spans] : state_of(first).stores)
      count_passes(first, &ThreadState::stores, line, activity().copies);
  }
  for (int thread = 0; thread < threads; ++thread) {
    ThreadState& state = state_of(thread);
    state.loads.clear();
    state.stores.clear();
    if (block_ends && !state.copies.empty())
      report_fault("thread %d ends with copies that it has not waited for", thread);
  }
}

std::byte* dynamic_shared_memory() { return dynamic_bytes; }

void check_shared_load(const void* address, int bytes) {
  const Span span = checked_span(address, bytes);
  if (activity().counts_banks) state_of(context.thread).loads[0].push_back(span);
}

void check_copy(const void* to, const void* from, int bytes, int present, int line) {
  const Span span = checked_span(to, bytes);
  if (activity().counts_banks) state_of(context.thread).stores[line].push_back(span);
  if (present < 0 || present > bytes) report_fault("a copy of %d bytes reads %d", bytes, present);
  if (reinterpret_cast<std::uintptr_t>(from) % bytes != 0)
    report_fault("the source of a copy is misaligned");
  require_device(from, std::max(present, 1), "an asynchronous copy");
  activity().copied_bytes += present;
}

void defer(const Copy& copy) {
  ThreadState& state = state_of(context.thread);
  state.copies.push_back({copy, state.groups});
}

void commit_copies() { ++state_of(context.thread).groups; }

bool take_landed_copy(int pending, Copy& copy) {
  ThreadState& state = state_of(context.thread);
  if (state.copies.empty() || state.copies.front().group >= state.groups - pending) return false;
  copy = state.copies.front().copy;
  state.copies.pop_front();
  return true;
}

}  // namespace simt
