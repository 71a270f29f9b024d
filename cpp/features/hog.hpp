// Histograms of oriented gradients.
// Felzenszwalb, Girshick, McAllester and Ramanan, PAMI 32(9), 2010.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

/// 18 signed orientations, 9 unsigned, 4 texture energies, and a zero that callers may use as a flag.
/// Signed bin k is the gradient direction 20k degrees, from +x towards +y. The texture energies belong to
/// the blocks up-left, up-right, down-left and down-right of the cell.
inline constexpr Index kHogChannels = 32;

/// Cells along an axis of `pixels`: round(pixels / cell) less the border ring.
/// Cell i is centred on pixel (i + 1.5) * cell - 0.5.
Index hog_cells(Index pixels, int cell);

/// Describes an RGB image (height, width, 3) into `features` (hog_cells of each side, kHogChannels).
void hog(View3<const std::uint8_t> image, int cell, View3<float> features);

}  // namespace slempose
