// Geometric verification: the affine map that most of two pictures' matched key points agree on.
// Philbin, Chum, Isard, Sivic and Zisserman, CVPR 2007.
#pragma once

#include <array>
#include <vector>

#include "base/view.hpp"

namespace slempose {

struct AffineFit {
  std::array<double, 6> map{1, 0, 0, 0, 1, 0};  ///< Two rows of three, which take (x, y, 1) to the target.
  std::vector<Index> inliers;
};

/// `source` and `target` are (matches, 4), best first: x, y, a positive diameter, and an angle in radians.
///
/// Each of the first 64 matches proposes the similarity that takes its one key point to the other. The four
/// with most inliers are each refitted three times as affine maps, and the best of those wins. An inlier
/// agrees with the proposal in scale and angle, and lands within `tolerance` times the square root of the
/// proposal's scale. There is no sampling, so the result is always the same. The cost is O(matches).
AffineFit fit_affine(View2<const float> source, View2<const float> target, double tolerance);

}  // namespace slempose
