#include "bindings/binding.hpp"
#include "retrieval/full_rank.hpp"
#include "retrieval/linear.hpp"
#include "retrieval/low_rank.hpp"

namespace slempose {
namespace {

using Doubles = Array<double>;

/// A new array, and the view through which it is filled while the GIL is released.
template <class T, int N>
struct Result {
  template <class... Sizes>
  explicit Result(Sizes... sizes) : array(std::vector<py::ssize_t>{sizes...}), view(mutable_view<N>(array)) {}
  Array<T> array;
  View<T, N> view;
};

template <class T>
Matrix<const T> matrix(const Array<T>& array) {
  return view<2>(array);
}

/// `function(x, y)` gets copies of the rows, and returns their kernel matrix.
Kernel custom_kernel(const py::function& function) {
  const auto call = [function](Matrix<const double> x, Matrix<const double> y, Matrix<double> values) {
    if (x.rows == 0 || y.rows == 0) return;
    const py::gil_scoped_acquire acquired;
    const auto copy = [](Matrix<const double> rows) {
      constexpr Index kBytes = sizeof(double);
      return py::array_t<double>({rows.rows, rows.cols}, {rows.stride * kBytes, kBytes}, rows.data);
    };
    const auto result = function(copy(x), copy(y)).cast<Doubles>();
    const auto found = matrix(result);
    require(found.rows == x.rows && found.cols == y.rows, "the kernel matrix has the wrong shape");
    for (Index i = 0; i < x.rows; ++i) std::copy_n(found[i], y.rows, values[i]);
  };
  return {Kernel::Kind::kCustom, 1.0, std::make_shared<const Kernel::Function>(call)};
}

template <class T>
Doubles kernel_matrix(Kernel kernel, const Array<T>& x_array, const Array<T>& y_array) {
  const auto x = matrix(x_array), y = matrix(y_array);
  Result<double, 2> values(x.rows, y.rows);
  without_gil([&] {
    KernelColumns<T> columns(kernel, y);
    for (Index first = 0; first < x.rows; first += kPanelRows) {
      const Index count = std::min(kPanelRows, x.rows - first);
      columns.evaluate(x.row_range(first, count), Matrix<double>(values.view).row_range(first, count));
    }
  });
  return values.array;
}

template <class T>
Doubles diagonal(Kernel kernel, const Array<T>& x_array) {
  const auto x = matrix(x_array);
  const auto values = without_gil([&] { return kernel_diagonal(kernel, x); });
  return Doubles(values.size(), values.data());
}

template <class T>
py::tuple fit_full(Kernel kernel, const Array<T>& pool_array, double ridge) {
  const auto pool = matrix(pool_array);
  Result<double, 1> means(pool.rows), factor(triangle_size(pool.rows));
  without_gil([&] { fit_full_rank(kernel, pool, ridge, means.view, {factor.view, pool.rows}); });
  return py::make_tuple(means.array, factor.array);
}

template <class T>
py::tuple encode_full(Kernel kernel, const Array<T>& pool_array, double ridge, const Doubles& means_array,
                      const Doubles& factor_array, const Array<T>& x_array) {
  const auto pool = matrix(pool_array), x = matrix(x_array);
  const auto means = view<1>(means_array);
  const Triangle<const double> factor(view<1>(factor_array), pool.rows);
  Result<double, 2> left(x.rows, pool.rows + 2), right(x.rows, pool.rows + 2);
  Result<double, 1> self(x.rows);
  without_gil(
      [&] { encode_full_rank(kernel, pool, ridge, means, factor, x, left.view, right.view, self.view); });
  return py::make_tuple(left.array, right.array, self.array);
}

template <class T>
Doubles scatter(const Array<T>& x_array, const Doubles& centre_array) {
  const auto x = matrix(x_array);
  const auto centre = view<1>(centre_array);
  Result<double, 2> sums(x.cols, x.cols);
  without_gil([&] {
    std::fill(sums.view.begin(), sums.view.end(), 0.0);
    add_scatter(x, centre, sums.view);
  });
  return sums.array;
}

Doubles primal(const Doubles& scatter_array, double shift) {
  const auto sums = matrix(scatter_array);
  Result<double, 2> map(sums.rows, sums.cols);
  without_gil([&] { solve_primal(sums, shift, map.view); });
  return map.array;
}

template <class T>
Array<T> dual(const Array<T>& root_array, double shift) {
  const auto root = matrix(root_array);
  Result<T, 2> basis(root.rows, root.cols);
  without_gil([&] { solve_dual<T>(root, shift, basis.view); });
  return basis.array;
}

template <class T>
Array<float> machines(const Array<T>& solution_array, bool is_dual, const Doubles& mean_array,
                      const Array<T>& x_array) {
  const auto solution = matrix(solution_array), x = matrix(x_array);
  const auto mean = view<1>(mean_array);
  Result<float, 2> encoded(x.rows, x.cols);
  without_gil([&] { encode_linear(x, mean, solution, is_dual, encoded.view); });
  return encoded.array;
}

py::tuple pivot(Kernel kernel, const Doubles& candidate_array, Index rank, double tolerance,
                std::uint64_t seed) {
  const auto candidates = matrix(candidate_array);
  const auto pivots = without_gil([&] { return choose_pivots(kernel, candidates, rank, tolerance, seed); });
  const Index count = pivots.rows.size();
  return py::make_tuple(Array<Index>(count, pivots.rows.data()),
                        Doubles({count, count}, pivots.triangle.data()));
}

template <class T>
Array<T> coordinates(Kernel kernel, const Array<T>& pivot_array, const Array<T>& triangle_array,
                     const Array<T>& x_array) {
  const auto pivots = matrix(pivot_array), triangle = matrix(triangle_array), x = matrix(x_array);
  Result<T, 2> v(x.rows, pivots.rows);
  without_gil([&] { low_rank_coordinates<T>(kernel, pivots, triangle, x, v.view); });
  return v.array;
}

py::tuple encode_low(const Doubles& v_array, const Doubles& mean_array, const Doubles& map_array) {
  const auto v = matrix(v_array), map = matrix(map_array);
  const auto mean = view<1>(mean_array);
  Result<double, 2> left(v.rows, v.cols + 1);
  Result<double, 1> self(v.rows);
  without_gil([&] {
    std::fill(self.view.begin(), self.view.end(), 0.0);
    encode_low_rank(v, mean, map, left.view, self.view);
  });
  return py::make_tuple(left.array, self.array);
}

/// Contiguous float32 arguments choose single precision; anything else is converted to double.
template <class T>
void bind_precision(py::module_& module) {
  module.def("kernel_matrix", kernel_matrix<T>);
  module.def("kernel_diagonal", diagonal<T>);
  module.def("fit_full_rank", fit_full<T>);
  module.def("encode_full_rank", encode_full<T>);
  module.def("scatter", scatter<T>);
  module.def("solve_dual", dual<T>);
  module.def("encode_linear", machines<T>);
  module.def("low_rank_coordinates", coordinates<T>);
}

void bind(py::module_& module) {
  py::class_<Kernel>(module, "Kernel")
      .def(py::init(&Kernel::named), "name"_a, "gamma"_a)
      .def_static("custom", custom_kernel);
  module.attr("FAR_FROM_ORIGIN") = kFarFromOrigin;
  bind_precision<double>(module);
  bind_precision<float>(module);
  module.def("triangle_size", triangle_size);
  module.def("solve_primal", primal);
  module.def("choose_pivots", pivot);
  module.def("encode_low_rank", encode_low);
}

const Submodule registered("slem", bind);

}  // namespace
}  // namespace slempose
