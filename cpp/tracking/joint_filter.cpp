#include "tracking/joint_filter.hpp"

#include <algorithm>
#include <cmath>

namespace slempose {
namespace {

constexpr double kLeastConfidence = 0.05;

double squared(double value) { return value * value; }

void predict(View1<double> state, double seconds, double drive) {
  state[kX] += seconds * state[kVelocityX];
  state[kY] += seconds * state[kVelocityY];
  state[kVariance] +=
      seconds * (2 * state[kCovariance] + seconds * (state[kVelocityVariance] + seconds * drive / 3));
  state[kCovariance] += seconds * (state[kVelocityVariance] + seconds * drive / 2);
  state[kVelocityVariance] += seconds * drive;
}

void correct(View1<double> state, double miss_x, double miss_y, double error) {
  const double gain = state[kVariance] / (state[kVariance] + error);
  const double velocity_gain = state[kCovariance] / (state[kVariance] + error);
  state[kX] += gain * miss_x;
  state[kY] += gain * miss_y;
  state[kVelocityX] += velocity_gain * miss_x;
  state[kVelocityY] += velocity_gain * miss_y;
  state[kVelocityVariance] -= velocity_gain * state[kCovariance];
  state[kCovariance] *= 1 - gain;
  state[kVariance] *= 1 - gain;
}

}  // namespace

void filter_joints(View2<double> states, View2<const double> points, View1<const double> confidence,
                   double seconds, double size, FilterNoise noise) {
  const Index joints = confidence.size();
  require(states.shape == std::array<Index, 2>{joints, kFilterColumns} &&
              points.shape == std::array<Index, 2>{joints, 2},
          "each joint needs a state, a point and a confidence");
  require(seconds >= 0 && size > 0 && noise.measurement > 0, "time, size and noise must be positive");
  const double drive = squared(noise.acceleration * size);
  for (Index joint = 0; joint < joints; ++joint) {
    const auto state = states[joint];
    const double x = points(joint, 0), y = points(joint, 1);
    const double sure = std::fmax(confidence[joint], kLeastConfidence);
    const double error = squared(noise.measurement * size / sure);
    if (std::isnan(x + y + state[kX])) {
      const double start[kFilterColumns] = {x, y, 0, 0, error, 0, drive};
      std::copy_n(start, kFilterColumns, state.data);
      continue;
    }
    predict(state, seconds, drive);
    const double miss_x = x - state[kX], miss_y = y - state[kY];
    const double miss = squared(miss_x) + squared(miss_y);
    state[kVariance] += noise.leap * squared(sure * sure) * miss;
    correct(state, miss_x, miss_y, error + noise.outlier * squared(1 - sure) * miss);
  }
}

}  // namespace slempose
