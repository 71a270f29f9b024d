#include <algorithm>

#include "bindings/binding.hpp"
#include "tracking/association.hpp"
#include "tracking/joint_filter.hpp"
#include "tracking/sides.hpp"

namespace slempose {
namespace {

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  Array<T> array(values.size());
  std::copy(values.begin(), values.end(), array.mutable_data());
  return array;
}

Array<double> distances(const Array<double>& points, const Array<double>& weights,
                        const Array<double>& other_points, const Array<double>& other_weights,
                        const Array<Index>& mirror_order) {
  const WeightedPoses first{view<3>(points), view<2>(weights)};
  const WeightedPoses second{view<3>(other_points), view<2>(other_weights)};
  Array<double> result({first.points.shape[0], second.points.shape[0]});
  pose_distances(first, second, view<1>(mirror_order), mutable_view<2>(result));
  return result;
}

Array<Index> match(const Array<double>& gains) { return to_array(best_matching(view<2>(gains))); }

void filter(Array<double> states, const Array<double>& points, const Array<double>& confidence,
            double seconds, double size, double measurement, double acceleration, double outlier,
            double leap) {
  filter_joints(mutable_view<2>(states), view<2>(points), view<1>(confidence), seconds, size,
                {measurement, acceleration, outlier, leap});
}

Array<bool> sides(const Array<double>& spans, const Array<double>& weights, double free_step,
                  double exchange_cost) {
  return to_array(exchanged_sides(view<3>(spans), view<2>(weights), free_step, exchange_cost));
}

const Submodule registered("tracking", [](py::module_& module) {
  module.attr("FILTER_COLUMNS") = int{kFilterColumns};
  module.def("pose_distances", distances, "points"_a, "weights"_a, "other_points"_a, "other_weights"_a,
             "mirror_order"_a);
  module.def("best_matching", match, "gains"_a);
  module.def("filter_joints", filter, "states"_a.noconvert(), "points"_a, "confidence"_a, "seconds"_a,
             "size"_a, "measurement"_a, "acceleration"_a, "outlier"_a, "leap"_a);
  module.def("exchanged_sides", sides, "spans"_a, "weights"_a, "free_step"_a, "exchange_cost"_a);
});

}  // namespace
}  // namespace slempose
