// The kernels of kernel SLEM (Rezende, Zepeda, Ponce and Perez, CVPR 2017), between rows of matrices.
// T, float or double, is the precision of the sums over a row. Everything after them is in double.
#pragma once

#include <functional>
#include <memory>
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
    kCustom,        ///< `function`, in double precision only.
  };
  /// Writes values[i][j] = k(x[i], y[j]). It is called on the calling thread, and may throw.
  using Function = std::function<void(Matrix<const double> x, Matrix<const double> y, Matrix<double> values)>;

  Kind kind = Kind::kLinear;
  double gamma = 1.0;
  std::shared_ptr<const Function> function = nullptr;

  /// "linear", "poly", "gaussian" or "intersection". Throws std::invalid_argument for any other.
  static Kernel named(std::string_view name, double gamma);
};

/// The Gaussian kernel is summed about the rows' mean once gamma |y|^2 exceeds this, or distances would
/// cancel.
inline constexpr double kFarFromOrigin = 8;

/// Evaluates a kernel against the rows of one matrix, which must outlive it. One thread at a time.
template <class T>
class KernelColumns {
 public:
  KernelColumns(Kernel kernel, Matrix<const T> y);
  KernelColumns(const KernelColumns&) = delete;

  /// values[i][j] = k(x[i], y[j]), for as many leading rows of y as `values` has columns.
  void evaluate(Matrix<const T> x, Matrix<double> values);

 private:
  Matrix<const T> centred(Matrix<const T> rows, std::vector<T>& storage) const;

  Kernel kernel_;
  Matrix<const T> y_;
  std::vector<double> squared_norms_;
  std::vector<T> sums_, centre_, centred_x_, centred_y_;
};

/// k(x[i], x[i]) for every row.
template <class T>
std::vector<double> kernel_diagonal(Kernel kernel, Matrix<const T> x);

}  // namespace slempose
