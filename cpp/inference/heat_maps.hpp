// Reading positions between cells, and their certainty, off heat maps.
// `chances` is (joints, rows, columns), and positive. Points are (x, y), with whole numbers at cells'
// centres.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

/// Moves `cells` (joints, points, 2) towards the nearest mode of their joint's map, by at most `bandwidth`:
/// a few steps of mean shift with a Gaussian of that deviation (Comaniciu and Meer, PAMI 24(5), 2002).
/// Unless it is `bounded`, the map is continued beyond its border, so that a peak there is not drawn inwards.
void mean_shift(View3<const float> chances, View3<const std::int64_t> cells, double bandwidth, bool bounded,
                View3<double> points);

/// For each joint, the sum of its map within `radius` of its row of `points`. The rim fades over one cell.
void mass_near(View3<const float> chances, View2<const double> points, double radius, View1<double> mass);

}  // namespace slempose
