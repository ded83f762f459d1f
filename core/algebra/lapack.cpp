// LAPACK reads our row-major matrices as their transposes, so our lower triangle is its upper one.
#include "core/algebra/lapack.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include <batchbayes/array.hpp>

// NOLINTBEGIN(readability-identifier-naming): LAPACK's names.
extern "C" {
void dgemm_(const char* a_form, const char* b_form, const int* rows, const int* columns,
            const int* depth, const double* scale, const double* a, const int* a_stride,
            const double* b, const int* b_stride, const double* kept, double* product,
            const int* stride, std::size_t, std::size_t);
void sgemm_(const char* a_form, const char* b_form, const int* rows, const int* columns,
            const int* depth, const float* scale, const float* a, const int* a_stride,
            const float* b, const int* b_stride, const float* kept, float* product,
            const int* stride, std::size_t, std::size_t);
void dgemv_(const char* form, const int* rows, const int* columns, const double* scale,
            const double* a, const int* a_stride, const double* x, const int* x_step,
            const double* kept, double* product, const int* step, std::size_t);
void dsyrk_(const char* triangle, const char* form, const int* order, const int* depth,
            const double* scale, const double* a, const int* a_stride, const double* kept,
            double* product, const int* stride, std::size_t, std::size_t);
void dsyevd_(const char* job, const char* triangle, const int* order, double* matrix,
             const int* stride, double* values, double* work, const int* work_size, int* integers,
             const int* integer_count, int* info, std::size_t, std::size_t);
void dpotrf_(const char* triangle, const int* order, double* matrix, const int* stride, int* info,
             std::size_t);
void dtrtri_(const char* triangle, const char* diagonal, const int* order, double* matrix,
             const int* stride, int* info, std::size_t, std::size_t);
void dtrmm_(const char* side, const char* triangle, const char* form, const char* diagonal,
            const int* rows, const int* columns, const double* scale, const double* a,
            const int* a_stride, double* b, const int* b_stride, std::size_t, std::size_t,
            std::size_t, std::size_t);
void dtrsm_(const char* side, const char* triangle, const char* form, const char* diagonal,
            const int* rows, const int* columns, const double* scale, const double* a,
            const int* a_stride, double* b, const int* b_stride, std::size_t, std::size_t,
            std::size_t, std::size_t);
// Weak, so that another LAPACK links too.
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int threads);
[[gnu::weak]] char* openblas_get_corename();
[[gnu::weak]] void gotoblas_dynamic_quit();
[[gnu::weak]] void gotoblas_dynamic_init();
}
// NOLINTEND(readability-identifier-naming)

namespace batchbayes::detail {
namespace {

constexpr double one = 1;
constexpr double minus_one = -1;
constexpr double zero = 0;

#ifdef __x86_64__
/// OpenBLAS takes a processor that is newer than itself for a Pentium 4, and is then six times
/// slower.
[[gnu::constructor]] void correct_openblas_kernels() {
  constexpr const char* setting = "OPENBLAS_CORETYPE";
  __builtin_cpu_init();
  if (gotoblas_dynamic_init == nullptr || std::getenv(setting) != nullptr ||
      !__builtin_cpu_supports("avx2") || std::string_view(openblas_get_corename()) != "Prescott")
    return;
  setenv(setting, __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 0);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  unsetenv(setting);
}
#endif

// The number of OpenBLAS's threads is the whole process's, so the last user puts it back.
std::mutex blas_mutex;
int blas_users = 0;
int saved_blas_threads = 1;

/// Room for a packed matrix in full. Only the triangle is ever set.
struct Square {
  int order;
  /// An odd number of cache lines apart, so that rows do not fight over cache sets.
  int stride = (order + 15) / 16 * 16 + 8;
  Array<double> values = Array<double>(Index{order} * stride);

  explicit Square(Index size) : order(static_cast<int>(size)) {}
  Square(std::span<const double> packed, Index size) : Square(size) {
    for (Index i = 0; i < order; ++i) std::copy_n(&packed[packed_size(i)], i + 1, row(i));
  }

  double* row(Index i) { return &values[i * stride]; }

  void pack_into(std::span<double> packed) {
    for (Index i = 0; i < order; ++i) std::copy_n(row(i), i + 1, &packed[packed_size(i)]);
  }

  void set_to_square_of(Rows a, const char* form, Index depth, double scale, double kept) {
    const int inner = static_cast<int>(depth);
    const int a_stride = static_cast<int>(a.columns);
    const SerialBlas serial;
    dsyrk_("U", form, &order, &inner, &scale, a.values, &a_stride, &kept, values.data(), &stride, 1,
           1);
  }
};

/// With 1 on the diagonal for each dropped feature.
Square invertible_whitening(std::span<const double> whitening, Index order) {
  Square square(whitening, order);
  for (Index j = 0; j < order; ++j) {
    if (square.row(j)[j] == 0) square.row(j)[j] = 1;
  }
  return square;
}

constexpr int strip = 128;

/// Shares a large block among the threads, in strips that depend on its size alone.
template <class Work>
void in_strips(int size, Work work) {
  if (size < 2 * strip) return work(0, size);
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(0, size, strip, [&](int at) { work(at, std::min(strip, size - at)); });
  });
}

/// dpotrf, and its `info`. A large matrix is halved, so that threads share the work between the
/// halves.
int factor_triangle(double* corner, int order, int stride) {
  int info = 0;
  if (order < 4 * strip) {
    dpotrf_("U", &order, corner, &stride, &info, 1);
    return info;
  }
  const int first = order / 16 * 8;
  const int second = order - first;
  if (info = factor_triangle(corner, first, stride); info != 0) return info;
  double* between = corner + Index{first} * stride;
  in_strips(second, [&](int at, int count) {
    dtrsm_("L", "U", "T", "N", &first, &count, &one, corner, &stride, between + Index{at} * stride,
           &stride, 1, 1, 1, 1);
  });
  in_strips(second, [&](int at, int count) {
    double* own = between + Index{at} * stride;
    dgemm_("T", "N", &at, &count, &first, &minus_one, between, &stride, own, &stride, &one,
           own + first, &stride, 1, 1);
    dsyrk_("U", "T", &count, &first, &minus_one, own, &stride, &one, own + first + at, &stride, 1,
           1);
  });
  info = factor_triangle(between + first, second, stride);
  return info == 0 ? 0 : first + info;
}

/// For a diagonal without zeros. OpenBLAS inverts large diagonal blocks a column at a time; halving
/// leaves nearly all the work to matrix products. One half is solved with, as in LAPACK, because
/// multiplying by both inverses is not stable.
void invert_triangle(double* corner, int order, int stride) {
  constexpr int small_order = 32;
  if (order <= small_order) {
    int info = 0;
    dtrtri_("U", "N", &order, corner, &stride, &info, 1, 1);
    return;
  }
  const int first = order / 16 * 8;
  const int second = order - first;
  double* between = corner + Index{first} * stride;
  invert_triangle(corner, first, stride);
  in_strips(second, [&](int at, int count) {
    dtrmm_("L", "U", "N", "N", &first, &count, &one, corner, &stride, between + Index{at} * stride,
           &stride, 1, 1, 1, 1);
  });
  in_strips(first, [&](int at, int count) {
    dtrsm_("R", "U", "N", "N", &count, &second, &minus_one, between + first, &stride, between + at,
           &stride, 1, 1, 1, 1);
  });
  invert_triangle(between + first, second, stride);
}

std::vector<double> product(Rows a, Rows b, const char* b_form, Index product_columns) {
  std::vector<double> result(a.count * product_columns);
  if (result.empty() || a.columns == 0) return result;
  const int rows = static_cast<int>(a.count);
  const int columns = static_cast<int>(product_columns);
  const int depth = static_cast<int>(a.columns);
  const int b_stride = static_cast<int>(b.columns);
  const SerialBlas serial;
  dgemm_(b_form, "N", &columns, &rows, &depth, &one, b.values, &b_stride, a.values, &depth, &zero,
         result.data(), &columns, 1, 1);
  return result;
}

template <Real T, class Gemm>
void square_with(Gemm gemm, const T* a, Index order, T* result) {
  const int size = static_cast<int>(order);
  const T scale = 1;
  const T kept = 0;
  const SerialBlas serial;
  gemm("N", "N", &size, &size, &size, &scale, a, &size, a, &size, &kept, result, &size, 1, 1);
}

void form_product(const Product& product) {
  // Below this order, dsyrk's preparations cost more than the half that it saves.
  constexpr int least_symmetric_order = 128;
  constexpr int adjacent = 1;
  const auto& [a, b, result, over_rows] = product;
  const int rows = static_cast<int>(a.count);
  const int others = static_cast<int>(b.count);
  const int width = static_cast<int>(a.columns);
  if (over_rows && width >= least_symmetric_order) {
    dsyrk_("U", "N", &width, &rows, &one, a.values, &width, &zero, result, &width, 1, 1);
  } else if (over_rows) {
    dgemm_("N", "T", &width, &width, &rows, &one, a.values, &width, a.values, &width, &zero, result,
           &width, 1, 1);
  } else if (rows == 1) {
    // Some releases multiply what was there by zero, instead of overwriting it.
    std::fill_n(result, others, 0);
    dgemv_("T", &width, &others, &one, b.values, &width, a.values, &adjacent, &one, result,
           &adjacent, 1);
  } else {
    dgemm_("T", "N", &others, &rows, &width, &one, b.values, &width, a.values, &width, &zero,
           result, &others, 1, 1);
  }
}

}  // namespace

SerialBlas::SerialBlas() {
  const std::scoped_lock lock(blas_mutex);
  if (blas_users++ > 0 || openblas_set_num_threads == nullptr) return;
  saved_blas_threads = openblas_get_num_threads();
  if (saved_blas_threads > 1) openblas_set_num_threads(1);
}

SerialBlas::~SerialBlas() {
  const std::scoped_lock lock(blas_mutex);
  if (--blas_users == 0 && saved_blas_threads > 1) openblas_set_num_threads(saved_blas_threads);
}

void form_products(std::span<const Product> products) {
  const SerialBlas serial;
  Array<double> stacked;
  Array<double> results;
  while (!products.empty()) {
    const Product& first = products[0];
    const auto end = std::ranges::find_if(products.subspan(1), [&](const Product& other) {
      return first.over_rows || other.over_rows || other.b.values != first.b.values ||
             other.b.count != first.b.count;
    });
    const std::span sharing(products.begin(), end);
    products = {end, products.end()};
    if (sharing.size() == 1) {
      form_product(first);
      continue;
    }
    // One product reads their common factor only once.
    Index rows = 0;
    for (const Product& each : sharing) rows += each.a.count;
    stacked.resize(rows * first.b.columns);
    results.resize(rows * first.b.count);
    double* to = stacked.data();
    for (const Product& each : sharing)
      to = std::copy_n(each.a.values, each.a.count * each.a.columns, to);
    form_product({{stacked, first.b.columns}, first.b, results.data()});
    const double* from = results.data();
    for (const Product& each : sharing) {
      std::copy_n(from, each.a.count * each.b.count, each.result);
      from += each.a.count * each.b.count;
    }
  }
}

std::vector<double> times(Rows a, Rows b) { return product(a, b, "N", b.columns); }

std::vector<double> times_transposed(Rows a, Rows b) { return product(a, b, "T", b.count); }

void square_of(const float* a, Index order, float* product) {
  square_with(sgemm_, a, order, product);
}

void square_of(const double* a, Index order, double* product) {
  square_with(dgemm_, a, order, product);
}

PackedMatrix gram(Rows a) {
  PackedMatrix packed(packed_size(a.count));
  if (packed.empty()) return packed;
  Square square(a.count);
  square.set_to_square_of(a, "T", a.columns, 1, 0);
  square.pack_into(packed);
  return packed;
}

void add_outer_products(std::span<double> packed, Rows a, double scale) {
  if (a.count == 0) return;
  Square square(packed, a.columns);
  square.set_to_square_of(a, "N", a.count, scale, 1);
  square.pack_into(packed);
}

Eigensystem eigensystem(std::span<const double> packed, Index order) {
  if (order == 0) return {};
  // LAPACK counts its work space in 32 bits.
  constexpr Index largest_order = 32000;
  if (order > largest_order)
    throw MemoryError(
        "an eigendecomposition of over 32,000 dimensions is too large; use fewer features");
  Square square(packed, order);
  Eigensystem system{std::vector<double>(order), {}};
  {
    const int work_size = static_cast<int>(1 + 70 * order + 2 * order * order);
    const int integer_count = static_cast<int>(3 + 5 * order);
    Array<double> work(work_size);
    Array<int> integers(integer_count);
    int info = 0;
    const SerialBlas serial;
    dsyevd_("V", "U", &square.order, square.values.data(), &square.stride, system.values.data(),
            work.data(), &work_size, integers.data(), &integer_count, &info, 1, 1);
    if (info != 0) throw FitError("an eigendecomposition did not converge; rescale the features");
  }
  std::reverse(system.values.begin(), system.values.end());
  system.vectors.reserve(order * order);
  for (Index i = order - 1; i >= 0; --i)
    system.vectors.insert(system.vectors.end(), square.row(i), square.row(i) + order);
  return system;
}

Breakdown invert_factor(PackedMatrix& packed, Index order) {
  Square square(packed, order);
  const SerialBlas serial;
  if (const int info = factor_triangle(square.values.data(), square.order, square.stride);
      info != 0)
    return info - 1;
  invert_triangle(square.values.data(), square.order, square.stride);
  square.pack_into(packed);
  return std::nullopt;
}

Breakdown factor_in_place(double* square, Index order) {
  const int size = static_cast<int>(order);
  const SerialBlas serial;
  const int info = factor_triangle(square, size, size);
  return info == 0 ? std::nullopt : Breakdown(info - 1);
}

std::vector<double> cholesky_factor(std::span<const double> whitening, Index order) {
  Square square = invertible_whitening(whitening, order);
  const SerialBlas serial;
  invert_triangle(square.values.data(), square.order, square.stride);
  std::vector<double> factor(order * order);
  for (Index i = 0; i < order; ++i) {
    if (whitening[packed_index(i, i)] != 0) std::copy_n(square.row(i), i + 1, &factor[i * order]);
  }
  return factor;
}

std::vector<double> times_cholesky_factor(Rows a, std::span<const double> whitening) {
  const Square square = invertible_whitening(whitening, a.columns);
  std::vector<double> result(a.values, a.values + a.count * a.columns);
  const int rows = static_cast<int>(a.count);
  const SerialBlas serial;
  dtrsm_("L", "U", "N", "N", &square.order, &rows, &one, square.values.data(), &square.stride,
         result.data(), &square.order, 1, 1, 1, 1);
  return result;
}

}  // namespace batchbayes::detail
