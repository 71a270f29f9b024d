// The kernels of kernel SLEM (Rezende, Zepeda, Ponce and Perez, CVPR 2017), between rows of matrices.
// T, float or double, is the precision of the sums over a row. Everything after them is in double.
#pragma once

#include <string_view>
#include <vector>

#include "base/blas.hpp"

namespace slempose {

struct Kernel {
  enum class Kind {
    kLinear,        ///< x.y
    kPolynomial,    ///< x.y + gamma (x.y)^2
    kGaussian,      ///< exp(-gamma |x - y|^2)
    kIntersection,  ///< The sum of min(x, y); on weighted, concatenated histograms, the spatial pyramid.
  };
  Kind kind = Kind::kLinear;
  double gamma = 1.0;

  /// "linear", "poly", "gaussian" or "intersection". Throws std::invalid_argument for any other.
  static Kernel named(std::string_view name, double gamma);
};

/// Evaluates a kernel against the rows of one matrix, which must outlive it. One thread at a time.
template <class T>
class KernelColumns {
 public:
  KernelColumns(Kernel kernel, Matrix<const T> y);

  /// values[i][j] = k(x[i], y[j]), for as many leading rows of y as `values` has columns.
  void evaluate(Matrix<const T> x, Matrix<double> values);

 private:
  Kernel kernel_;
  Matrix<const T> y_;
  std::vector<double> squared_norms_;
  std::vector<T> sums_;
};

/// k(x[i], x[i]) for every row.
template <class T>
std::vector<double> kernel_diagonal(Kernel kernel, Matrix<const T> x);

}  // namespace slempose
