#include "retrieval/linear.hpp"

#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "base/parallel.hpp"
#include "retrieval/kernel.hpp"
#include "retrieval/triangle.hpp"

namespace slempose {
namespace {

constexpr Index kBlockRows = 512;

template <class T>
Matrix<T> centred(Matrix<const T> x, View1<const double> centre, std::vector<T>& storage) {
  storage.resize(x.rows * x.cols);
  const Matrix<T> result(storage.data(), x.rows, x.cols);
  for (Index i = 0; i < x.rows; ++i) {
    for (Index j = 0; j < x.cols; ++j) result[i][j] = static_cast<T>(x[i][j] - centre[j]);
  }
  return result;
}

void mirror_lower(Matrix<double> matrix) {
  constexpr Index kTile = 16;
  for (Index first = 0; first < matrix.rows; first += kTile) {
    for (Index i = first; i < matrix.rows; ++i) {
      for (Index j = first; j < std::min(first + kTile, i); ++j) matrix[j][i] = matrix[i][j];
    }
  }
}

}  // namespace

template <class T>
void add_scatter(Matrix<const T> x, View1<const double> centre, Matrix<double> scatter) {
  const Index d = x.cols;
  require(centre.size() == d && scatter.rows == d && scatter.cols == d, "the moments do not match the rows");
  std::vector<T> storage, block_scatter(std::is_same_v<T, double> ? 0 : d * d);
  const Index step = d > 4096 ? kBlockRows / 2 : 2 * kBlockRows;  // Ctrl-C waits for one product.
  for (Index first = 0; first < x.rows; first += step) {
    poll_interrupt();
    const auto block = centred(x.row_range(first, std::min(step, x.rows - first)), centre, storage);
    if constexpr (std::is_same_v<T, double>) {
      Blas<T>::syrk(1, block, Transpose::kYes, 1, scatter);
    } else {
      Blas<T>::syrk(1, block, Transpose::kYes, 0, {block_scatter.data(), d, d});
      for (Index i = 0; i < d; ++i) {
        for (Index j = 0; j <= i; ++j) scatter[i][j] += block_scatter[i * d + j];
      }
    }
  }
  mirror_lower(scatter);
}

void solve_primal(Matrix<const double> scatter, double shift, Matrix<double> map) {
  const Index d = scatter.rows;
  require(scatter.cols == d && map.rows == d && map.cols == d, "the map does not match the scatter matrix");
  std::vector<double> storage(triangle_size(d));
  const Triangle<double> factor({storage.data(), {triangle_size(d)}}, d);
  for (Index i = 0; i < d; ++i) std::copy_n(scatter[i], i + 1, factor.row(i));
  factor_shifted(factor, shift);
  for (Index i = 0; i < d; ++i) {
    std::fill_n(map[i], d, 0.0);
    map[i][i] = shift;
  }
  for (Index first = 0; first < d; first += 2 * kBlockRows) {
    const auto rows = map.row_range(first, std::min(2 * kBlockRows, d - first));
    solve_lower(factor, rows);
    solve_upper(factor, rows);
  }
}

template <class T>
void solve_dual(Matrix<const T> root, double shift, Matrix<T> basis) {
  const Index n = root.rows;
  require(basis.rows == n && basis.cols == root.cols, "the basis does not match the pool");
  std::vector<double> storage(triangle_size(n));
  const Triangle<double> factor({storage.data(), {triangle_size(n)}}, n);
  KernelColumns<T> products(Kernel{}, root);
  for (Index first = 0; first < n; first += kPanelRows) {
    poll_interrupt();
    products.evaluate(root.row_range(first, factor.panel(first).rows), factor.panel(first));
  }
  factor_shifted(factor, shift);

  // basis = L^-1 root, for a block of root's columns at a time.
  std::vector<double> transposed(kBlockRows * n);
  for (Index first = 0; first < root.cols; first += kBlockRows) {
    const Matrix<double> columns(transposed.data(), std::min(kBlockRows, root.cols - first), n);
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < columns.rows; ++j) columns[j][i] = root[i][first + j];
    }
    solve_lower(factor, columns);
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < columns.rows; ++j) basis[i][first + j] = static_cast<T>(columns[j][i]);
    }
  }
}

template <class T>
void encode_linear(Matrix<const T> x, View1<const double> mean, Matrix<const T> solution, bool dual,
                   Matrix<float> machines) {
  const Index d = x.cols;
  require(mean.size() == d && solution.cols == d && (dual || solution.rows == d),
          "the rows do not match the machine");
  require(machines.rows == x.rows && machines.cols == d, "the machines have the wrong shape");
  std::vector<T> storage, product_storage(std::min(kBlockRows, x.rows) * solution.rows);
  for (Index first = 0; first < x.rows; first += kBlockRows) {
    poll_interrupt();
    const auto block = centred(x.row_range(first, std::min(kBlockRows, x.rows - first)), mean, storage);
    const Matrix<T> products(product_storage.data(), block.rows, solution.rows);
    Blas<T>::gemm(1, block, Transpose::kNo, solution, Transpose::kYes, 0, products);
    if (dual) Blas<T>::gemm(-1, products, Transpose::kNo, solution, Transpose::kNo, 1, block);
    for (Index i = 0; i < block.rows; ++i) {
      const T* w = dual ? block[i] : products[i];
      const double norm = std::sqrt(
          std::transform_reduce(w, w + d, 0.0, std::plus<>(), [](double value) { return value * value; }));
      const double scale = norm > 0 ? 1 / norm : 0;
      for (Index j = 0; j < d; ++j) machines[first + i][j] = static_cast<float>(w[j] * scale);
    }
  }
}

template void add_scatter(Matrix<const float>, View1<const double>, Matrix<double>);
template void add_scatter(Matrix<const double>, View1<const double>, Matrix<double>);
template void solve_dual(Matrix<const float>, double, Matrix<float>);
template void solve_dual(Matrix<const double>, double, Matrix<double>);
template void encode_linear(Matrix<const float>, View1<const double>, Matrix<const float>, bool,
                            Matrix<float>);
template void encode_linear(Matrix<const double>, View1<const double>, Matrix<const double>, bool,
                            Matrix<float>);

}  // namespace slempose
