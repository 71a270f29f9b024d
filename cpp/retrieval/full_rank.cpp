#include "retrieval/full_rank.hpp"

#include <numeric>

#include "base/parallel.hpp"

namespace slempose {
namespace {

double mean_of(const double* values, Index count) { return std::reduce(values, values + count) / count; }

}  // namespace

template <class T>
void fit_full_rank(Kernel kernel, Matrix<const T> pool, double ridge, View1<double> means,
                   Triangle<double> factor) {
  const Index n = pool.rows;
  require(n > 0 && means.size() == n && factor.order() == n, "the pool does not match its factor");
  std::fill(means.begin(), means.end(), 0.0);
  KernelColumns<T> columns(kernel, pool);
  for (Index first = 0; first < n; first += kPanelRows) {
    poll_interrupt();
    const auto panel = factor.panel(first);
    columns.evaluate(pool.row_range(first, panel.rows), panel);
    for (Index i = 0; i < panel.rows; ++i) {
      const double* row = panel[i];
      means[first + i] += std::reduce(row, row + first + i + 1);
      for (Index j = 0; j < first + i; ++j) means[j] += row[j];
    }
  }
  for (double& mean : means) mean /= n;

  const double grand_mean = mean_of(means.data, n);
  for (Index i = 0; i < n; ++i) {
    double* row = factor.row(i);
    const double offset = grand_mean - means[i];
    for (Index j = 0; j <= i; ++j) row[j] += offset - means[j];
  }
  const bool single = std::is_same_v<T, float> && n > kPanelRows;
  (single ? factor_shifted_in_single : factor_shifted)(factor, n * ridge);
}

template <class T>
void encode_full_rank(Kernel kernel, Matrix<const T> pool, double ridge, View1<const double> means,
                      Triangle<const double> factor, Matrix<const T> x, Matrix<double> left,
                      Matrix<double> right, View1<double> self) {
  const Index n = pool.rows;
  require(n > 0 && means.size() == n && factor.order() == n, "the pool does not match its factor");
  require(left.rows == x.rows && right.rows == x.rows && self.size() == x.rows && left.cols == n + 2 &&
              right.cols == n + 2,
          "the encodings have the wrong shape");
  const double grand_mean = mean_of(means.data, n);
  KernelColumns<T>(kernel, pool).evaluate(x, left.col_range(0, n));
  for (Index i = 0; i < x.rows; ++i) {
    const double mean = mean_of(left[i], n);
    for (Index j = 0; j < n; ++j) right[i][j] = left[i][j] += grand_mean - mean - means[j];
    left[i][n] = grand_mean - mean;
    left[i][n + 1] = -1;
    right[i][n] = 1;
    right[i][n + 1] = mean;
  }
  solve_lower(factor, right.col_range(0, n));
  solve_upper(factor, right.col_range(0, n));

  const auto diagonal = kernel_diagonal(kernel, x);
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j < n; ++j) left[i][j] = -(left[i][j] + n * ridge * right[i][j]);
    self[i] = std::transform_reduce(left[i], left[i] + n + 2, right[i], diagonal[i]);
  }
}

template void fit_full_rank(Kernel, Matrix<const float>, double, View1<double>, Triangle<double>);
template void fit_full_rank(Kernel, Matrix<const double>, double, View1<double>, Triangle<double>);
template void encode_full_rank(Kernel, Matrix<const float>, double, View1<const double>,
                               Triangle<const double>, Matrix<const float>, Matrix<double>, Matrix<double>,
                               View1<double>);
template void encode_full_rank(Kernel, Matrix<const double>, double, View1<const double>,
                               Triangle<const double>, Matrix<const double>, Matrix<double>, Matrix<double>,
                               View1<double>);

}  // namespace slempose
