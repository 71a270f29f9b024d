#include "inference/heat_maps.hpp"

#include "bindings/binding.hpp"

namespace slempose {
namespace {

Array<double> modes(const Array<float>& chances, const Array<std::int64_t>& cells, double bandwidth,
                    bool bounded) {
  Array<double> points(view<3>(cells).shape);
  without_gil([&, maps = view<3>(chances), from = view<3>(cells), to = mutable_view<3>(points)] {
    mean_shift(maps, from, bandwidth, bounded, to);
  });
  return points;
}

Array<double> masses(const Array<float>& chances, const Array<double>& points, double radius) {
  Array<double> mass(view<2>(points).shape[0]);
  mass_near(view<3>(chances), view<2>(points), radius, mutable_view<1>(mass));
  return mass;
}

const Submodule registered("heat_maps", [](py::module_& module) {
  module.def("mean_shift", modes);
  module.def("mass_near", masses);
});

}  // namespace
}  // namespace slempose
