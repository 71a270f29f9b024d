// The pixel loops of a normalised cut (Shi and Malik, 2000), and superpixels from its embedding.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

/// Sums pixel affinities between and within regions, into the symmetric `affinities` (regions, regions).
/// Pixels are linked to those up to `radius` steps away in eight directions, by the least `openness` on the
/// line between them: the intervening-contour cue.
void region_affinities(View2<const float> openness, View2<const std::int32_t> regions, int radius,
                       View2<float> affinities);

/// Splits the largest group by weighted 2-means on `points` (items, dimensions), until there are `count`
/// groups or none can be split. `groups` holds each item's group, below `count`, and is updated.
void split_groups(View2<const float> points, View1<const float> sizes, int count, View1<std::int32_t> groups);

}  // namespace slempose
