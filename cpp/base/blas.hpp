// Large dense algebra on row-major matrices, by a BLAS and LAPACK that the host program provides.
// These calls may use several threads of their own, so keep them out of parallel_for.
#pragma once

#include "base/view.hpp"

namespace slempose {

/// A row-major matrix whose rows may lie further apart than their length, as in a block of a larger one.
template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0, cols = 0, stride = 0;

  Matrix(T* data, Index rows, Index cols) : Matrix(data, rows, cols, cols) {}
  Matrix(T* data, Index rows, Index cols, Index stride)
      : data(data), rows(rows), cols(cols), stride(stride) {}
  template <class U, class = std::enable_if_t<std::is_convertible_v<U*, T*>>>
  Matrix(View2<U> view) : Matrix(view.data, view.shape[0], view.shape[1]) {}
  template <class U, class = std::enable_if_t<std::is_convertible_v<U*, T*>>>
  Matrix(Matrix<U> other) : Matrix(other.data, other.rows, other.cols, other.stride) {}

  T* operator[](Index row) const { return data + row * stride; }
  Matrix row_range(Index first, Index count) const { return {data + first * stride, count, cols, stride}; }
  Matrix col_range(Index first, Index count) const { return {data + first, rows, count, stride}; }
};

enum class Transpose : char { kNo = 'N', kYes = 'T' };

/// Defined for float and double. Shapes are checked.
template <class T>
struct Blas {
  using In = Matrix<const T>;

  /// c = alpha op(a) op(b) + beta c
  static void gemm(T alpha, In a, Transpose op_a, In b, Transpose op_b, T beta, Matrix<T> c);

  /// The lower triangle of c = alpha op(a) op(a)^T + beta c
  static void syrk(T alpha, In a, Transpose op, T beta, Matrix<T> c);

  /// b = b op(lower)^-1
  static void trsm(In lower, Transpose op, Matrix<T> b);
};

/// Replaces the lower triangle of `a` by L, where a = L L^T. False if `a` is not positive definite.
bool cholesky(Matrix<double> a);

/// Sets how a Fortran routine with 32-bit integers, such as "dgemm", is found when it is first needed.
void set_blas_source(void* (*find)(const char* name));

}  // namespace slempose
