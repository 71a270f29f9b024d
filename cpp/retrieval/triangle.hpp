// The lower triangle of a large symmetric matrix, and its Cholesky factor, in half the usual memory.
//
// It is stored as consecutive panels of kPanelRows rows, each a row-major matrix that reaches as far as its
// own last row's diagonal. All work is on matrix products, and can be interrupted between them.
#pragma once

#include <algorithm>

#include "base/blas.hpp"

namespace slempose {

/// Stored factors have this layout: changing it changes the file format.
inline constexpr Index kPanelRows = 384;

/// The number of values that a triangle of this order occupies.
inline Index triangle_size(Index order) {
  const Index full = order / kPanelRows;
  return kPanelRows * kPanelRows * full * (full + 1) / 2 + order % kPanelRows * order;
}

template <class T>
class Triangle {
 public:
  Triangle(View1<T> values, Index order) : data_(values.data), order_(order) {
    require(order >= 0 && order < (1 << 30) && values.size() == triangle_size(order),
            "a triangle has the wrong number of values");
  }
  operator Triangle<const T>() const { return {{data_, {triangle_size(order_)}}, order_}; }

  Index order() const { return order_; }
  T* data() const { return data_; }

  /// The panel whose first row is `first`, a multiple of kPanelRows.
  Matrix<T> panel(Index first) const {
    const Index rows = std::min(kPanelRows, order_ - first);
    return {data_ + triangle_size(first), rows, first + rows};
  }

  /// Entries 0 to i of row i.
  T* row(Index i) const { return panel(i - i % kPanelRows)[i % kPanelRows]; }

 private:
  T* data_;
  Index order_;
};

/// Replaces the symmetric matrix A by L, where A + shift I = L L^T. O(n^3 / 3).
/// Throws std::invalid_argument if the shift is too small to make it positive definite.
void factor_shifted(Triangle<double> matrix, double shift);

/// The same in half the time, with sums in single precision. L L^T then misses each entry by a few times
/// 2^-24 of the diagonal, so this suits a matrix whose entries are no more precise than that.
void factor_shifted_in_single(Triangle<double> matrix, double shift);

/// Replaces each row b by L^-1 b.
void solve_lower(Triangle<const double> factor, Matrix<double> rows);

/// Replaces each row b by L^-T b.
void solve_upper(Triangle<const double> factor, Matrix<double> rows);

}  // namespace slempose
