// The models behind the harness's tensor_seam.cuh. All are called inside a kernel.
#pragma once

#include <cstddef>
#include <cstdint>

namespace simt {

enum class Product { tf32, float64, float64_quarter };

/// One lane's registers.
struct Fragments {
  double a[4];
  double b[2];
  double c[4];
};

/// c += a b, once the whole warp has come.
void multiply(Product product, Fragments& own);

using Word [[gnu::may_alias]] = std::uint32_t;

struct Copy {
  Word* to;
  int count;
  std::uint32_t words[4] = {};
};

/// `line` tells one copy in the source from another.
void check_copy(const void* to, const void* from, int bytes, int present, int line);
void defer(const Copy& copy);
void commit_copies();
/// Gives the thread's next copy that a wait for all but `pending` groups has to complete.
bool take_landed_copy(int pending, Copy& copy);

void check_shared_load(const void* address, int bytes);
std::byte* dynamic_shared_memory();

/// What blocks did before they arrived at a count is ordered before what later ones do after.
void note_arrival(const void* count);

}  // namespace simt
