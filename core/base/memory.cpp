#include "core/base/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>

#include <batchbayes/array.hpp>

#include "core/base/container.hpp"

namespace batchbayes::detail {
namespace {

/// The arrays whose memory came from an `ArraySource`. Never destroyed, as they may outlive main.
struct BorrowedArrays {
  std::atomic<bool> any = false;
  std::mutex mutex;
  std::map<void*, std::shared_ptr<void>> owners;
};

BorrowedArrays& borrowed_arrays() {
  static auto* arrays = new BorrowedArrays;
  return *arrays;
}

void* borrow_array(std::size_t bytes) {
  constexpr std::size_t least_bytes = 64 << 10;
  const auto owner = bytes >= least_bytes && array_source() ? array_source()(bytes) : nullptr;
  if (!owner) return nullptr;
  BorrowedArrays& arrays = borrowed_arrays();
  const std::scoped_lock lock(arrays.mutex);
  arrays.any = true;
  return arrays.owners.emplace(owner.get(), owner).first->first;
}

bool give_array_back(void* memory) {
  BorrowedArrays& arrays = borrowed_arrays();
  if (!arrays.any) return false;
  const std::scoped_lock lock(arrays.mutex);
  return arrays.owners.erase(memory) > 0;
}

}  // namespace

ArraySource& array_source() {
  thread_local ArraySource source;
  return source;
}

double host_memory_bytes() {
  static const double machine = std::min(
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
      container_limits().memory_bytes);
  rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &addresses);
  return std::min(machine, static_cast<double>(addresses.rlim_cur));
}

std::string format_bytes(double bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.1f} {}", bytes, units[unit]);
}

void* allocate_array(std::size_t bytes) {
  if (void* borrowed = borrow_array(bytes)) return borrowed;
  constexpr std::size_t cache_line = 64;
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  // With small pages, first touching a result array costs more than computing it.
  const bool large = bytes >= 2 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : cache_line, bytes) != 0) throw std::bad_alloc();
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void free_array(void* memory) noexcept {
  if (!give_array_back(memory)) std::free(memory);
}

}  // namespace batchbayes::detail
