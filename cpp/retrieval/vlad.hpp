// Visual words, and VLAD with normalised residuals and local coordinates (Delhumeau et al., ACM MM 2013).
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

/// Writes each row's nearest centre, the lowest on a tie, or -1 for a row of zeros. O(rows * centres * d).
/// The length d of a row must be a multiple of 8.
void nearest_centres(View2<const float> rows, View2<const float> centres, View1<std::int32_t> nearest);

/// Sums, for each centre, the unit residuals of the rows nearest to it, and projects the sum on the rows of
/// that centre's basis. Then takes sign(v) |v|^power of every value, and scales the whole to unit length.
void vlad(View2<const float> rows, View2<const float> centres, View3<const float> bases, float power,
          View2<float> encoded);

}  // namespace slempose
