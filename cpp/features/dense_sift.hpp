// SIFT descriptors on a regular grid (Lowe, IJCV 2004), as RootSIFT (Arandjelovic and Zisserman, CVPR 2012).
//
// Gradients are shared linearly among 8 orientations and 4 x 4 cells. As in VLFeat's flat-window form, a cell
// is weighted as a whole by the mean of the Gaussian window over it, so that descriptors can share cells.
// The 128 values, in the order (row, column, orientation), are scaled to unit length, clipped at 0.2, scaled
// to unit sum and replaced by their square roots. O(pixels * bin).
#pragma once

#include "base/view.hpp"

namespace slempose {

inline constexpr Index kSiftLength = 128;

struct SiftGrid {
  Index bin = 4;   ///< The side of a cell, in pixels.
  Index step = 6;  ///< Pixels between descriptors.

  /// How many descriptors fit along a side. The i-th has its first cell's centre at pixel i * step.
  Index count(Index side) const { return side > 3 * bin ? (side - 1 - 3 * bin) / step + 1 : 0; }
  void check() const {
    require(bin >= 1 && bin <= 4096 && step >= 1 && step <= 4096, "impossible SIFT grid");
  }
};

/// Writes the descriptors of a grey image whose values are of order 1, row by row. A flat patch gives zeros.
void dense_root_sift(View2<const float> image, SiftGrid grid, View2<float> descriptors);

}  // namespace slempose
