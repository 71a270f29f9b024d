#include "retrieval/triangle.hpp"

#include "base/parallel.hpp"

namespace slempose {
namespace {

using Algebra = Blas<double>;

}  // namespace

void factor_shifted(Triangle<double> matrix, double shift) {
  for (Index first = 0; first < matrix.order(); first += kPanelRows) {
    const auto panel = matrix.panel(first);
    const auto left = panel.col_range(0, first), corner = panel.col_range(first, panel.rows);
    solve_lower(matrix, left);
    Algebra::syrk(-1, left, Transpose::kNo, 1, corner);
    for (Index i = 0; i < corner.rows; ++i) {
      corner[i][i] += shift;
      std::fill(corner[i] + i + 1, corner[i] + corner.cols, 0.0);
    }
    require(cholesky(corner), "ridge is too small for this pool: its matrix is singular in double precision");
  }
}

void solve_lower(Triangle<const double> factor, Matrix<double> rows) {
  require(rows.cols == factor.order() || (rows.cols < factor.order() && rows.cols % kPanelRows == 0),
          "rows do not match the factor");
  for (Index first = 0; first < rows.cols; first += kPanelRows) {
    poll_interrupt();
    const auto panel = factor.panel(first);
    const auto unknown = rows.col_range(first, panel.rows);
    Algebra::gemm(-1, rows.col_range(0, first), Transpose::kNo, panel.col_range(0, first), Transpose::kYes, 1,
                  unknown);
    Algebra::trsm(panel.col_range(first, panel.rows), Transpose::kYes, unknown);
  }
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
