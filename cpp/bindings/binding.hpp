// What every bindings file needs: NumPy arrays as views, and a submodule of its own.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <string>

#include "base/view.hpp"

namespace slempose {

namespace py = pybind11;
using namespace pybind11::literals;

/// Arguments of this type are converted, by a copy if need be, to a contiguous array of T.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <int N, class T>
View<const T, N> view(const Array<T>& array) {
  if (array.ndim() != N) {
    throw std::invalid_argument("expected an array of " + std::to_string(N) + " dimensions, got " +
                                std::to_string(array.ndim()));
  }
  View<const T, N> result{array.data()};
  for (int axis = 0; axis < N; ++axis) result.shape[axis] = array.shape(axis);
  return result;
}

/// For results. An argument that is written to must be declared with noconvert(), or a copy may be.
template <int N, class T>
View<T, N> mutable_view(Array<T>& array) {
  return {array.mutable_data(), view<N>(array).shape};
}

/// Runs `work` with the GIL released. Take views before, and make Python objects after.
template <class Work>
auto without_gil(Work&& work) {
  py::gil_scoped_release released;
  return work();
}

/// Defining one at namespace scope adds the submodule `slempose._core.<name>`.
struct Submodule {
  Submodule(const char* name, void (*bind)(py::module_&));
};

}  // namespace slempose
