#include "retrieval/kernel.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr Index kRowsPerTask = 12;

template <class T>
std::vector<double> squared_norms(Matrix<const T> x) {
  std::vector<double> norms(x.rows);
  for (Index i = 0; i < x.rows; ++i) {
    double sums[4] = {};
    for (Index j = 0; j < x.cols; ++j) sums[j % 4] += double{x[i][j]} * x[i][j];
    norms[i] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  return norms;
}

/// Adds the sums of minima between three rows of x and three of y, over `length` entries.
template <class V, class T>
SLEMPOSE_INLINE inline void intersect_tile(const T* const* x, const T* const* y, Index length,
                                           double (&totals)[3][3]) {
  constexpr Index lanes = sizeof(V) / sizeof(T);
  V sums[3][3] = {};
  Index k = 0;
  for (; k + lanes <= length; k += lanes) {
    const V left[3] = {load<V>(x[0] + k), load<V>(x[1] + k), load<V>(x[2] + k)};
#pragma GCC unroll 3
    for (int j = 0; j < 3; ++j) {
      const V right = load<V>(y[j] + k);
#pragma GCC unroll 3
      for (int i = 0; i < 3; ++i) sums[i][j] += minimum(left[i], right);
    }
  }
#pragma GCC unroll 9
  for (int cell = 0; cell < 9; ++cell) {
    const int i = cell / 3, j = cell % 3;
    T lane_sums[lanes];
    store(lane_sums, sums[i][j]);
    T total = 0;
    for (Index lane = 0; lane < lanes; ++lane) total += lane_sums[lane];
    for (Index rest = k; rest < length; ++rest) total += std::min(x[i][rest], y[j][rest]);
    totals[i][j] = total;
  }
}

/// Works through the rows in stretches short enough for x's to stay in cache while y's go by.
template <class T>
void intersect(Matrix<const T> x, Matrix<const T> y, Matrix<double> values) {
  constexpr Index kStretch = 2048, kRows = 4 * kRowsPerTask;
  parallel_ranges(x.rows, kRows, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) std::fill_n(values[i], y.rows, 0.0);
    dispatch([&](auto lanes) SLEMPOSE_INLINE {
      using V = typename VectorOf<T, lanes * sizeof(float) / sizeof(T)>::type;
      for (Index k = 0; k < x.cols; k += kStretch) {
        for (Index j = 0; j < y.rows; j += 3) {
          for (Index i = first; i < last; i += 3) {
            const T *left[3], *right[3];
            for (Index t = 0; t < 3; ++t) {
              left[t] = x[std::min(i + t, last - 1)] + k;
              right[t] = y[std::min(j + t, y.rows - 1)] + k;
            }
            double totals[3][3];
            intersect_tile<V>(left, right, std::min(kStretch, x.cols - k), totals);
            for (Index a = 0; a < std::min<Index>(3, last - i); ++a) {
              for (Index b = 0; b < std::min<Index>(3, y.rows - j); ++b) values[i + a][j + b] += totals[a][b];
            }
          }
        }
      }
    });
  });
}

}  // namespace

Kernel Kernel::named(std::string_view name, double gamma) {
  if (name == "linear") return {Kind::kLinear, gamma};
  if (name == "poly") return {Kind::kPolynomial, gamma};
  if (name == "gaussian") return {Kind::kGaussian, gamma};
  require(name == "intersection", "unknown kernel");
  return {Kind::kIntersection, gamma};
}

template <class T>
KernelColumns<T>::KernelColumns(Kernel kernel, Matrix<const T> y) : kernel_(kernel), y_(y) {
  if (kernel.kind != Kernel::Kind::kGaussian) return;
  squared_norms_ = squared_norms(y);
  if (kernel.gamma * std::reduce(squared_norms_.begin(), squared_norms_.end()) <= kFarFromOrigin * y.rows)
    return;
  std::vector<double> offsets(y.cols);
  for (Index i = 0; i < y.rows; ++i) {
    for (Index j = 0; j < y.cols; ++j) offsets[j] += double{y[i][j]} - y[0][j];
  }
  for (Index j = 0; j < y.cols; ++j) centre_.push_back(static_cast<T>(y[0][j] + offsets[j] / y.rows));
  y_ = centred(y, centred_y_);
  squared_norms_ = squared_norms(y_);
}

template <class T>
Matrix<const T> KernelColumns<T>::centred(Matrix<const T> rows, std::vector<T>& storage) const {
  storage.resize(rows.rows * rows.cols);
  for (Index i = 0; i < rows.rows; ++i) {
    std::transform(centre_.begin(), centre_.end(), rows[i], &storage[i * rows.cols],
                   [](T centre, T value) { return value - centre; });
  }
  return {storage.data(), rows.rows, rows.cols};
}

template <class T>
void KernelColumns<T>::evaluate(Matrix<const T> x, Matrix<double> values) {
  require(x.cols == y_.cols, "the rows of a kernel's arguments differ in length");
  require(values.rows == x.rows && values.cols <= y_.rows, "the kernel matrix has the wrong shape");
  const auto y = y_.row_range(0, values.cols);
  if (kernel_.kind == Kernel::Kind::kIntersection) return intersect(x, y, values);
  if (kernel_.kind == Kernel::Kind::kCustom) {
    if constexpr (std::is_same_v<T, double>) return (*kernel_.function)(x, y, values);
    throw std::invalid_argument("a custom kernel needs rows in double precision");
  }
  if (!centre_.empty()) x = centred(x, centred_x_);

  const Matrix<T> products = [&]() -> Matrix<T> {
    if constexpr (std::is_same_v<T, double>) {
      return values;
    } else {
      sums_.resize(x.rows * y_.rows);
      return {sums_.data(), x.rows, y.rows};
    }
  }();
  Blas<T>::gemm(1, x, Transpose::kNo, y, Transpose::kYes, 0, products);

  const bool gaussian = kernel_.kind == Kernel::Kind::kGaussian;
  const double gamma = kernel_.kind == Kernel::Kind::kLinear ? 0 : kernel_.gamma;
  const auto norms = gaussian ? squared_norms(x) : std::vector<double>();
  parallel_ranges(x.rows, kRowsPerTask, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const T* product = products[i];
      double* value = values[i];
      if (gaussian) {
        for (Index j = 0; j < y.rows; ++j) {
          value[j] = std::exp(-gamma * std::max(norms[i] + squared_norms_[j] - 2.0 * product[j], 0.0));
        }
      } else {
        for (Index j = 0; j < y.rows; ++j) value[j] = product[j] * (1 + gamma * product[j]);
      }
    }
  });
}

template <class T>
std::vector<double> kernel_diagonal(Kernel kernel, Matrix<const T> x) {
  std::vector<double> values(x.rows, 1.0);
  if (kernel.kind == Kernel::Kind::kCustom) {
    // A call for each row would cost more than the values beside the diagonal do.
    constexpr Index kSide = 64;
    std::vector<double> square(kSide * kSide);
    for (Index first = 0; first < x.rows; first += kSide) {
      const auto block = x.row_range(first, std::min(kSide, x.rows - first));
      KernelColumns<T>(kernel, block).evaluate(block, {square.data(), block.rows, block.rows});
      for (Index i = 0; i < block.rows; ++i) values[first + i] = square[i * (block.rows + 1)];
    }
  } else if (kernel.kind == Kernel::Kind::kIntersection) {
    for (Index i = 0; i < x.rows; ++i) values[i] = std::accumulate(x[i], x[i] + x.cols, 0.0);
  } else if (kernel.kind != Kernel::Kind::kGaussian) {
    values = squared_norms(x);
    if (kernel.kind == Kernel::Kind::kPolynomial) {
      for (double& value : values) value *= 1 + kernel.gamma * value;
    }
  }
  return values;
}

template class KernelColumns<float>;
template class KernelColumns<double>;
template std::vector<double> kernel_diagonal(Kernel, Matrix<const float>);
template std::vector<double> kernel_diagonal(Kernel, Matrix<const double>);

}  // namespace slempose
