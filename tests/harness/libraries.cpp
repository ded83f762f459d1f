// cuBLAS and cuSOLVER: arguments are checked as their documentation requires, and the work goes to
// the host's BLAS in stream order.
#include <cblas.h>
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <limits>

#include "tests/harness/internals.hpp"

// NOLINTBEGIN(readability-identifier-naming): the libraries' names.
extern "C" void dpotrf_(const char* triangle, const int* order, double* matrix, const int* stride,
                        int* info, std::size_t);

struct cublasContext {
  cudaStream_t stream = nullptr;
};

struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};
// NOLINTEND(readability-identifier-naming)

namespace {

template <class T>
void require_matrix(const T* matrix, int rows, int columns, int stride, const char* what) {
  if (rows <= 0 || columns <= 0 || stride < rows) {
    simt::report_fault("%s: a matrix of %d x %d has the leading dimension %d", what, rows, columns,
                       stride);
  }
  simt::require_device(matrix, (static_cast<std::size_t>(columns - 1) * stride + rows) * sizeof(T),
                       what);
}

template <class T>
void require_operand(const T* matrix, cublasOperation_t operation, int rows, int columns,
                     int stride, const char* what) {
  if (operation != CUBLAS_OP_N) std::swap(rows, columns);
  require_matrix(matrix, rows, columns, stride, what);
}

CBLAS_TRANSPOSE to_cblas(cublasOperation_t operation) {
  return operation == CUBLAS_OP_N ? CblasNoTrans : CblasTrans;
}

CBLAS_UPLO to_cblas(cublasFillMode_t triangle) {
  return triangle == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper;
}

template <class T, class Gemm>
cublasStatus_t multiply(Gemm gemm, cublasHandle_t handle, cublasOperation_t op_a,
                        cublasOperation_t op_b, int m, int n, int k, T alpha, const T* a, int lda,
                        const T* b, int ldb, T beta, T* c, int ldc) {
  require_operand(a, op_a, m, k, lda, "gemm A");
  require_operand(b, op_b, k, n, ldb, "gemm B");
  require_matrix(c, m, n, ldc, "gemm C");
  simt::enqueue(handle->stream, [=] {
    gemm(CblasColMajor, to_cblas(op_a), to_cblas(op_b), m, n, k, alpha, a, lda, b, ldb, beta, c,
         ldc);
  });
  return CUBLAS_STATUS_SUCCESS;
}

struct TriangularSolve {
  cublasSideMode_t side;
  cublasFillMode_t triangle;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;
  int m;
  int n;
  double alpha;
  int lda;
  int ldb;

  void operator()(const double* a, double* b) const {
    const bool left = side == CUBLAS_SIDE_LEFT;
    require_matrix(a, left ? m : n, left ? m : n, lda, "trsm A");
    require_matrix(b, m, n, ldb, "trsm B");
    cblas_dtrsm(CblasColMajor, left ? CblasLeft : CblasRight, to_cblas(triangle),
                to_cblas(operation), diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit, m, n,
                alpha, a, lda, b, ldb);
  }
};

void factor(cublasFillMode_t triangle, int order, double* matrix, int stride, int* info) {
  require_matrix(matrix, order, order, stride, "potrf A");
  simt::require_device(info, sizeof *info, "potrf info");
  const bool lower = triangle == CUBLAS_FILL_MODE_LOWER;
  dpotrf_(lower ? "L" : "U", &order, matrix, &stride, info, 1);
  // The batched routine uses the other triangle as scratch, so nothing may rely on it.
  for (std::ptrdiff_t column = 0; column < order; ++column) {
    double* first = matrix + column * stride;
    std::fill(first + (lower ? 0 : column + 1), first + (lower ? column : order),
              std::numeric_limits<double>::quiet_NaN());
  }
}

int work_size_for(int order) { return order + 7; }

}  // namespace

extern "C" {

cublasStatus_t cublasGetProperty(libraryPropertyType /*type*/, int* /*value*/) {
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cusolverStatus_t cusolverGetProperty(libraryPropertyType /*type*/, int* /*value*/) {
  return CUSOLVER_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const float* alpha, const float* a, int lda,
                           const float* b, int ldb, const float* beta, float* c, int ldc) {
  return multiply(cblas_sgemm, handle, op_a, op_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const double* alpha, const double* a, int lda,
                           const double* b, int ldb, const double* beta, double* c, int ldc) {
  return multiply(cblas_dgemm, handle, op_a, op_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);
}

cublasStatus_t cublasDsyrk(cublasHandle_t handle, cublasFillMode_t triangle,
                           cublasOperation_t operation, int n, int k, const double* alpha,
                           const double* a, int lda, const double* beta, double* c, int ldc) {
  require_operand(a, operation, n, k, lda, "syrk A");
  require_matrix(c, n, n, ldc, "syrk C");
  simt::enqueue(handle->stream, [=, scale = *alpha, kept = *beta] {
    cblas_dsyrk(CblasColMajor, to_cblas(triangle), to_cblas(operation), n, k, scale, a, lda, kept,
                c, ldc);
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDtrsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,
                           cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,
                           const double* alpha, const double* a, int lda, double* b, int ldb) {
  const TriangularSolve solve{side, triangle, operation, diagonal, m, n, *alpha, lda, ldb};
  simt::enqueue(handle->stream, [=] { solve(a, b); });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDtrsmBatched(cublasHandle_t handle, cublasSideMode_t side,
                                  cublasFillMode_t triangle, cublasOperation_t operation,
                                  cublasDiagType_t diagonal, int m, int n, const double* alpha,
                                  const double* const a[], int lda, double* const b[], int ldb,
                                  int count) {
  simt::require_device(a, count * sizeof *a, "trsm's array of A");
  simt::require_device(b, count * sizeof *b, "trsm's array of B");
  const TriangularSolve solve{side, triangle, operation, diagonal, m, n, *alpha, lda, ldb};
  simt::enqueue(handle->stream, [=] {
    for (int i = 0; i < count; ++i) solve(a[i], b[i]);
  });
  return CUBLAS_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t /*handle*/,
                                             cublasFillMode_t /*triangle*/, int order,
                                             double* /*matrix*/, int /*stride*/, int* work_size) {
  *work_size = work_size_for(order);
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t handle, cublasFillMode_t triangle, int order,
                                  double* matrix, int stride, double* work, int work_size,
                                  int* info) {
  if (work_size < work_size_for(order)) return CUSOLVER_STATUS_INVALID_VALUE;
  simt::require_device(work, work_size * sizeof *work, "potrf workspace");
  simt::enqueue(handle->stream, [=] { factor(triangle, order, matrix, stride, info); });
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrfBatched(cusolverDnHandle_t handle, cublasFillMode_t triangle,
                                         int order, double* matrices[], int stride, int* infos,
                                         int count) {
  simt::require_device(matrices, count * sizeof *matrices, "potrf's array of A");
  simt::enqueue(handle->stream, [=] {
    for (int i = 0; i < count; ++i) factor(triangle, order, matrices[i], stride, infos + i);
  });
  return CUSOLVER_STATUS_SUCCESS;
}

}  // extern "C"
