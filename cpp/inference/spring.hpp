// The quadratic penalty that joins two parts along one axis.
#pragma once

#include <algorithm>
#include <cmath>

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

  /// The same spring, with the least that it can cost on a line of `length` cells waived, if that is large.
  Spring levelled(Index length) const {
    const double least = cost(std::clamp<Index>(std::lround(rest), 1 - length, length - 1));
    return {stiffness, rest, least > kMostDrift ? waived + least : waived};
  }

  void check() const {
    require(stiffness > 0 && stiffness <= 1e12f, "a spring's stiffness must be above 0 and at most 1e12");
    require(rest >= -1e6f && rest <= 1e6f, "a spring's rest offset must be within a million cells");
  }
};

}  // namespace slempose
