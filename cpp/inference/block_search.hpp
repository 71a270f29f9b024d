// The distance transform without its argmax, by vectorised branch and bound.
//
// Along a line, a later parent's best child is never an earlier one. So each block of 8 parents starts at the
// previous block's best child, and tries groups of 4 children until a bound shows that no later one can help
// its last parent, and hence any. That holds for every spring, pruned cells included. Neighbouring lines
// share a vector, and all try what any needs. On grids of image size that is several times faster
// than lower envelopes. Its worst case is quadratic per line, so envelopes take over where it is slow.
#pragma once

#include "base/view.hpp"
#include "inference/distance_transform.hpp"

namespace slempose {

inline constexpr Index kSearchBlock = 8;

constexpr Index padded_to_blocks(Index length) {
  return (length + kSearchBlock - 1) / kSearchBlock * kSearchBlock;
}

/// As distance_transform. Both sides must be multiples of kSearchBlock: pad `scores` with -inf.
void block_search(View2<const float> scores, Spring x, Spring y, View2<float> best);

}  // namespace slempose
