// Long smooth contours along the borders of segments, and how well they run beside limbs.
// Sapp, Toshev and Taskar, ECCV 2010.
#pragma once

#include <cstdint>
#include <vector>

#include "base/view.hpp"

namespace slempose {

struct ContourPoint {
  float x, y;    ///< Whole numbers are pixel centres.
  float dx, dy;  ///< The unit tangent, which points the same way round along the whole contour.
};
using Contour = std::vector<ContourPoint>;

/// Follows the borders between segments, going straight on at a junction if that turns less than 45 degrees.
/// Returns the contours, longest first, with a point every `spacing` pixels.
std::vector<Contour> trace_contours(View2<const std::int32_t> segments, float spacing);

/// Support is measured for tangents within 10, 20 and 30 degrees of the limb's axis.
inline constexpr Index kSupportTolerances = 3;

/// The number of contour points in a strip beside each of `sticks` (sticks, 2 ends, x and y), per unit of the
/// stick's length, as a byte that saturates at 1. The strip lies from `near` to `far` along (dy, -dx).
/// `points` is (points, 4) as in ContourPoint. `support` is (sticks, 2 * contours, kSupportTolerances): a
/// contour counts apart where it runs with the stick and against it.
void contour_support(View2<const float> points, View1<const std::int32_t> contour_of_point,
                     View3<const float> sticks, float near, float far, View3<std::uint8_t> support);

}  // namespace slempose
