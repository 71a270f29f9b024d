// What lies under a limb: the means of maps, and the shape of the superpixels that its axis crosses.
// Sticks are (sticks, 2 ends, x and y), in pixels of the maps. Beyond its border a map repeats its edge.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

/// The means (sticks, channels) of `maps` (rows, columns, channels) at `samples` even steps along each stick,
/// on lines that are moved sideways by each of `offsets`.
void stick_means(View3<const float> maps, View3<const float> sticks, int samples, View1<const float> offsets,
                 View2<float> means);

inline constexpr Index kShapeFeatures = 7;

/// Describes the union of the superpixels that each hold over a fifth of a stick: its standard deviation
/// along and across the stick; the distance from its centroid to the stick's middle; the share of the stick
/// inside it; that share between the first and the last point inside; its convex hull's area over its own;
/// and the number of the hull's corners. All are -1 if there is no such superpixel. `shapes` is (sticks, 7).
void region_shapes(View2<const std::int32_t> superpixels, View3<const float> sticks, View2<float> shapes);

}  // namespace slempose
