// A row-major matrix is its own transpose to Fortran, so operands, sides and triangles are exchanged here.
#include "base/blas.hpp"

#include <algorithm>
#include <atomic>
#include <climits>

namespace slempose {
namespace {

void* (*find_routine)(const char*) = nullptr;

/// No lock is held during the search, which may wait for the interpreter's.
template <class... Arguments>
void call(std::atomic<void*>& routine, const char* name, Arguments... arguments) {
  if (routine == nullptr) {
    if (find_routine == nullptr) throw std::logic_error("no BLAS has been provided");
    routine = find_routine(name);
  }
  reinterpret_cast<void (*)(Arguments...)>(routine.load())(arguments...);
}

int narrow(Index size) {
  require(size <= INT_MAX, "a matrix is too large for BLAS");
  return static_cast<int>(size);
}

template <class T>
int leading(Matrix<T> matrix) {
  return narrow(std::max<Index>(matrix.stride, 1));
}

template <class T>
std::array<Index, 2> shape_of(Matrix<T> matrix, Transpose op) {
  if (op == Transpose::kYes) return {matrix.cols, matrix.rows};
  return {matrix.rows, matrix.cols};
}

template <class T>
const char* for_type(const char* single, const char* twice) {
  return std::is_same_v<T, float> ? single : twice;
}

}  // namespace

template <class T>
void Blas<T>::gemm(T alpha, In a, Transpose op_a, In b, Transpose op_b, T beta, Matrix<T> c) {
  const auto left = shape_of(a, op_a), right = shape_of(b, op_b);
  require(left[1] == right[0] && c.rows == left[0] && c.cols == right[1], "matrix shapes do not match");
  const int m = narrow(c.cols), n = narrow(c.rows), k = narrow(left[1]);
  const int lda = leading(a), ldb = leading(b), ldc = leading(c);
  static std::atomic<void*> routine{nullptr};
  call(routine, for_type<T>("sgemm", "dgemm"), &op_b, &op_a, &m, &n, &k, &alpha, b.data, &ldb, a.data, &lda,
       &beta, c.data, &ldc);
}

template <class T>
void Blas<T>::syrk(T alpha, In a, Transpose op, T beta, Matrix<T> c) {
  const auto shape = shape_of(a, op);
  require(c.rows == shape[0] && c.cols == shape[0], "matrix shapes do not match");
  const int n = narrow(shape[0]), k = narrow(shape[1]), lda = leading(a), ldc = leading(c);
  static std::atomic<void*> routine{nullptr};
  call(routine, for_type<T>("ssyrk", "dsyrk"), "U", op == Transpose::kYes ? "N" : "T", &n, &k, &alpha, a.data,
       &lda, &beta, c.data, &ldc);
}

template <class T>
void Blas<T>::trsm(In lower, Transpose op, Matrix<T> b) {
  require(lower.rows == lower.cols && lower.rows == b.cols, "matrix shapes do not match");
  // OpenBLAS multiplies much faster than it solves, so most of the work is turned into products.
  if (constexpr Index kSmall = 48; lower.rows > kSmall) {
    const Index half = lower.rows / 2, rest = lower.rows - half;
    const auto top = lower.row_range(0, half), bottom = lower.row_range(half, rest);
    const auto left = b.col_range(0, half), right = b.col_range(half, rest);
    if (op == Transpose::kYes) {
      trsm(top.col_range(0, half), op, left);
      gemm(-1, left, Transpose::kNo, bottom.col_range(0, half), op, 1, right);
      trsm(bottom.col_range(half, rest), op, right);
    } else {
      trsm(bottom.col_range(half, rest), op, right);
      gemm(-1, right, Transpose::kNo, bottom.col_range(0, half), op, 1, left);
      trsm(top.col_range(0, half), op, left);
    }
    return;
  }
  const int m = narrow(b.cols), n = narrow(b.rows), lda = leading(lower), ldb = leading(b);
  const T one = 1;
  static std::atomic<void*> routine{nullptr};
  call(routine, for_type<T>("strsm", "dtrsm"), "L", "U", &op, "N", &m, &n, &one, lower.data, &lda, b.data,
       &ldb);
}

template struct Blas<float>;
template struct Blas<double>;

bool cholesky(Matrix<double> a) {
  require(a.rows == a.cols, "a Cholesky factorisation needs a square matrix");
  const int n = narrow(a.rows), lda = leading(a);
  int failed = 0;
  static std::atomic<void*> routine{nullptr};
  call(routine, "dpotrf", "U", &n, a.data, &lda, &failed);
  return failed == 0;
}

void set_blas_source(void* (*find)(const char*)) { find_routine = find; }

}  // namespace slempose
