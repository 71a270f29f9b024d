// The distance transform without its argmax, by vectorised branch and bound.
//
// Each axis is searched in blocks of 8 x 8 (parent, child) pairs, outwards from the spring's rest offset.
// A block is skipped when its best score less its least penalty cannot raise any of the 8 results, so the
// result is exact for every spring, pruned cells included. The worst case is quadratic per line, but on
// grids of image size it is several times faster than lower envelopes.
#pragma once

#include "base/view.hpp"
#include "inference/distance_transform.hpp"

namespace slempose {

inline constexpr Index kSearchBlock = 8;

constexpr Index padded_to_blocks(Index length) {
  return (length + kSearchBlock - 1) / kSearchBlock * kSearchBlock;
}

/// As distance_transform. Both sides must be multiples of kSearchBlock: pad `scores` with -inf.
/// `best` may be `scores` itself.
void block_search(View2<const float> scores, Spring x, Spring y, View2<float> best);

}  // namespace slempose
