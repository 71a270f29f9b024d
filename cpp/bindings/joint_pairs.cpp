#include "features/joint_pairs.hpp"

#include <pybind11/stl.h>

#include "bindings/binding.hpp"

namespace slempose {
namespace {

using Bytes = Array<std::uint8_t>;

template <class T, class Kernel>
Bytes for_all_pairs(const Array<T>& first, const Array<T>& second, Kernel kernel) {
  const auto a = view<2>(first), b = view<2>(second);
  Bytes result({a.shape[0], b.shape[0]});
  without_gil([&, output = mutable_view<2>(result)] { kernel(a, b, output); });
  return result;
}

using EndArrays = std::tuple<Array<std::int32_t>, Bytes, Array<std::uint32_t>>;

LimbEnds ends_of(const EndArrays& arrays) {
  const auto& [nodes, by_angle, near] = arrays;
  return {view<2>(nodes), view<2>(by_angle), view<2>(near)};
}

Bytes limbs(const EndArrays& starts, const EndArrays& ends, Bytes maps, int reach) {
  const LimbEnds from = ends_of(starts), to = ends_of(ends);
  Bytes result({kLimbFeatures, from.nodes.shape[0], to.nodes.shape[0]});
  without_gil([&, layers = view<4>(maps), output = mutable_view<3>(result)] {
    limb_features(from, to, layers, reach, output);
  });
  return result;
}

Array<float> sums(Bytes features, Array<float> tables) {
  Array<float> result(view<2>(features).shape[1]);
  without_gil([values = view<2>(features), scores = view<2>(tables), output = mutable_view<1>(result)] {
    lookup_sums(values, scores, output);
  });
  return result;
}

void bind(py::module_& module) {
  module.def("histogram_distances",
             [](Array<float> a, Array<float> b) { return for_all_pairs(a, b, histogram_distances); });
  module.def("patch_differences", [](Bytes a, Bytes b) { return for_all_pairs(a, b, patch_differences); });
  module.def("point_distances", [](Array<float> a, Array<float> b, float scale) {
    return for_all_pairs(a, b, [=](auto from, auto to, auto out) { point_distances(from, to, scale, out); });
  });
  module.def("limb_features", limbs);
  module.def("lookup_sums", sums);
  module.attr("OUT_OF_REACH") = kOutOfReach;
}

const Submodule registered("joint_pairs", bind);

}  // namespace
}  // namespace slempose
