// Generalised distance transforms: the max-product message across one spring.
// Felzenszwalb and Huttenlocher, Theory of Computing 8, 2012.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

/// Scores whose best is further than this from 0 are moved back to it, before they cost precision.
inline constexpr float kMostDrift = 64;

/// Penalty stiffness * (child - parent - rest)^2 along one axis, in grid cells.
struct Spring {
  float stiffness = 1.0f;  ///< Must be positive.
  float rest = 0.0f;       ///< Offset from parent to child that costs nothing.
  double waived = 0;       ///< Taken off every penalty.

  double cost(Index offset) const {
    return stiffness * (offset - double{rest}) * (offset - double{rest}) - waived;
  }

  /// The same spring, with parent and child exchanged.
  Spring reversed() const { return {stiffness, -rest, waived}; }

  void check() const {
    require(stiffness > 0 && stiffness <= 1e12f, "a spring's stiffness must be above 0 and at most 1e12");
    require(rest >= -1e6f && rest <= 1e6f, "a spring's rest offset must be within a million cells");
  }
};

/// For each parent cell, maximises child score minus both penalties, by lower envelopes in linear time.
/// `best` receives the maximum and `source` the row-major index of the child cell.
/// Ties go to the lowest index. A score of -inf marks a pruned cell; if all are
/// pruned, `best` is -inf and `source` is -1.
void distance_transform(View2<const float> scores, Spring x, Spring y, View2<float> best,
                        View2<std::int32_t> source);

}  // namespace slempose
