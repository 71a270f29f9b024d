// Dense shape context: log-polar histograms of edge orientations.
// Belongie, Malik and Puzicha, NIPS 2000, in the variant of Mikolajczyk and Schmid, PAMI 27(10), 2005.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

/// 3 rings (to a quarter, a half and all of the radius) x 2 (above, below) x 2 (left, right) x 8 unsigned
/// orientations. Orientation k is the gradient direction 22.5k degrees, from +x towards +y.
inline constexpr Index kShapeContextChannels = 96;

/// Descriptors along an axis of `pixels`. Each has a radius of two cells, about the centre of cell i + 2.
Index shape_context_cells(Index pixels, int cell);

/// Describes the nonzero pixels of `edges`, whose gradients are `dx` and `dy`, into `features`
/// (channels, rows, columns). Each descriptor is normalised, clipped at 0.2, normalised again and scaled to
/// 255.
void shape_context(View2<const std::uint8_t> edges, View2<const std::int16_t> dx,
                   View2<const std::int16_t> dy, int cell, View3<std::uint8_t> features);

}  // namespace slempose
