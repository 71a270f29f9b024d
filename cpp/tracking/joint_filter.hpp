// A Kalman filter for each joint of one subject, which steadies it without looking ahead.
#pragma once

#include "base/view.hpp"

namespace slempose {

/// Lengths are in subject sizes.
struct FilterNoise {
  double measurement;   ///< The standard deviation of a joint whose confidence is 1.
  double acceleration;  ///< That of the change of its velocity in one second.
  double outlier;       ///< The share of a doubtful joint's squared miss that is put down to error.
  double leap;          ///< The share of a sure joint's squared miss that is put down to its own motion.
};

/// The columns of a joint's state. Both axes share the covariance of position and velocity.
enum FilterColumn {
  kX,
  kY,
  kVelocityX,
  kVelocityY,
  kVariance,
  kCovariance,
  kVelocityVariance,
  kFilterColumns
};

/// Advances `states` (joints, kFilterColumns) by `seconds` at constant velocity, and corrects them by
/// `points` (joints, 2), whose error is `measurement / confidence`. `size` is the subject's, in pixels.
/// The squared miss of a prediction widens the joint's own variance by `leap * confidence^4`, so that fast
/// motion is not late, and the point's by `outlier * (1 - confidence)^2`, so that a wild guess moves it
/// little. A state of NaN starts at its point, and a point of NaN clears its state.
void filter_joints(View2<double> states, View2<const double> points, View1<const double> confidence,
                   double seconds, double size, FilterNoise noise);

}  // namespace slempose
