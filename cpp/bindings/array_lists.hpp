// Lists of arrays, for the decoders whose parts each have their own number of states.
#pragma once

#include <pybind11/stl.h>

#include <vector>

#include "bindings/binding.hpp"

namespace slempose {

using Arrays = std::vector<Array<float>>;

template <int N>
std::vector<View<const float, N>> views(const Arrays& arrays) {
  std::vector<View<const float, N>> result;
  for (const auto& array : arrays) result.push_back(view<N>(array));
  return result;
}

inline Arrays to_arrays(const std::vector<std::vector<float>>& lists) {
  Arrays result;
  for (const auto& values : lists) result.emplace_back(values.size(), values.data());
  return result;
}

}  // namespace slempose
