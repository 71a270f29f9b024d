#include "retrieval/triangle.hpp"

#include <cmath>
#include <cstring>
#include <vector>

#include "base/parallel.hpp"

namespace slempose {
namespace {

using Algebra = Blas<double>;

template <class T>
void substitute_forwards(Triangle<const T> factor, Matrix<T> rows) {
  for (Index first = 0; first < rows.cols; first += kPanelRows) {
    poll_interrupt();
    const auto panel = factor.panel(first);
    const auto unknown = rows.col_range(first, panel.rows);
    Blas<T>::gemm(-1, rows.col_range(0, first), Transpose::kNo, panel.col_range(0, first), Transpose::kYes, 1,
                  unknown);
    Blas<T>::trsm(panel.col_range(first, panel.rows), Transpose::kYes, unknown);
  }
}

/// The corners, which are a small share of the work, are always factored in double precision.
template <class T>
void factor_panels(Triangle<T> matrix, double shift) {
  for (Index first = 0; first < matrix.order(); first += kPanelRows) {
    const auto panel = matrix.panel(first);
    const auto left = panel.col_range(0, first), corner = panel.col_range(first, panel.rows);
    substitute_forwards<T>(matrix, left);
    Blas<T>::syrk(-1, left, Transpose::kNo, 1, corner);
    std::vector<double> storage(corner.rows * corner.rows);
    const Matrix<double> square(storage.data(), corner.rows, corner.rows);
    for (Index i = 0; i < corner.rows; ++i) {
      std::copy_n(corner[i], i + 1, square[i]);
      square[i][i] += shift;
    }
    require(cholesky(square), "ridge is too small for this pool: its matrix is singular in double precision");
    for (Index i = 0; i < corner.rows; ++i) std::copy_n(square[i], corner.cols, corner[i]);
  }
}

/// Replaces `count` values at `memory` by their multiples in another type, overwriting none that is unread.
template <class From, class To>
void convert_in_place(void* memory, Index count, double multiplier) {
  constexpr Index kChunk = 1024;
  const Index chunks = (count + kChunk - 1) / kChunk;
  From source[kChunk] = {};
  To target[kChunk];
  for (Index step = 0; step < chunks; ++step) {
    const Index first = kChunk * (sizeof(To) < sizeof(From) ? step : chunks - 1 - step);
    const Index size = std::min(kChunk, count - first);
    std::memcpy(source, static_cast<From*>(memory) + first, size * sizeof(From));
    for (Index i = 0; i < kChunk; ++i) target[i] = static_cast<To>(source[i] * multiplier);
    std::memcpy(static_cast<To*>(memory) + first, target, size * sizeof(To));
  }
}

}  // namespace

void factor_shifted(Triangle<double> matrix, double shift) { factor_panels(matrix, shift); }

void factor_shifted_in_single(Triangle<double> matrix, double shift) {
  // In units of the shift, nothing that matters overflows or underflows.
  void* const memory = matrix.data();
  const Index size = triangle_size(matrix.order());
  convert_in_place<double, float>(memory, size, 1 / shift);
  factor_panels(Triangle<float>({static_cast<float*>(memory), {size}}, matrix.order()), 1);
  convert_in_place<float, double>(memory, size, std::sqrt(shift));
}

void solve_lower(Triangle<const double> factor, Matrix<double> rows) {
  require(rows.cols == factor.order(), "rows do not match the factor");
  substitute_forwards(factor, rows);
}

void solve_upper(Triangle<const double> factor, Matrix<double> rows) {
  require(rows.cols == factor.order(), "rows do not match the factor");
  for (Index panels = (rows.cols + kPanelRows - 1) / kPanelRows; panels > 0; --panels) {
    poll_interrupt();
    const Index first = (panels - 1) * kPanelRows;
    const auto panel = factor.panel(first);
    const auto unknown = rows.col_range(first, panel.rows);
    Algebra::trsm(panel.col_range(first, panel.rows), Transpose::kNo, unknown);
    Algebra::gemm(-1, unknown, Transpose::kNo, panel.col_range(0, first), Transpose::kNo, 1,
                  rows.col_range(0, first));
  }
}

}  // namespace slempose
