#include "inference/heat_maps.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/checks.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr int kSteps = 6;
constexpr double kReach = 8;  // bandwidths, beyond which the Gaussian is negligible beside any chance
constexpr double kNegligible = 1e-8;

/// The cells of a line within `reach` of `centre`.
struct Span {
  Span(double centre, double reach, Index side)
      : first(std::clamp<double>(std::ceil(centre - reach), 0, side)),
        end(std::clamp<double>(std::floor(centre + reach) + 1, 0, side)) {}

  Index size() const { return end - first; }

  Index first, end;
};

/// The search along x or along y.
class Axis {
 public:
  Axis(Index cell, Index side, double bandwidth)
      : span(cell, (kReach + 1) * bandwidth, side),
        weights(span.size()),
        profile(span.size()),
        position(cell),
        side_(side),
        bandwidth_(bandwidth),
        lowest_(std::max(position - bandwidth, 0.0)),
        highest_(std::min(position + bandwidth, side - 1.0)) {}

  void weigh() {
    // The ratio of neighbouring values of a Gaussian changes by a constant factor.
    const double factor = std::exp(-1 / (bandwidth_ * bandwidth_));
    double value = weight(span.first), ratio = weight(span.first + 1) / value;
    for (double& each : weights) each = value, value *= ratio, ratio *= factor;
  }

  void move_to_mean(bool bounded) {
    mass_ = moment_ = 0;
    for (Index i = 0; i < span.size(); ++i) add(span.first + i, weights[i] * profile[i]);
    if (!bounded && span.first == 0) continue_beyond(0, 1);
    if (!bounded && span.end == side_) continue_beyond(side_ - 1, -1);
    position = std::clamp(moment_ / mass_, lowest_, highest_);
  }

  const Span span;
  std::vector<double> weights;  ///< The Gaussian around `position`.
  std::vector<double> profile;  ///< The map, summed under the other axis's weights.
  double position;

 private:
  double weight(Index cell) const {
    const double distance = (cell - position) / bandwidth_;
    return std::exp(-0.5 * distance * distance);
  }

  void add(Index cell, double amount) { mass_ += amount, moment_ += amount * cell; }

  /// A profile that falls towards the border goes on as the Gaussian through its last three cells. One that
  /// still rises there is mirrored, which puts its mode on the border.
  void continue_beyond(Index border, Index inwards) {
    const auto inside = [&](Index steps) { return profile[border + steps * inwards - span.first]; };
    if (span.size() < 3) return;
    const double first = std::log(inside(1) / inside(0)), second = std::log(inside(2) / inside(1));
    const double bend = std::min(second - first, 0.0), slope = first - bend / 2;
    for (Index steps = 1; steps < span.size(); ++steps) {
      const Index cell = border - steps * inwards;
      const double height =
          slope < 0 ? inside(steps) : inside(0) * std::exp(steps * (steps * bend / 2 - slope));
      const double amount = weight(cell) * height;
      if (amount < kNegligible * mass_) return;
      add(cell, amount);
    }
  }

  const Index side_;
  const double bandwidth_, lowest_, highest_;
  double mass_ = 0, moment_ = 0;
};

/// sums = weights x lines, where `lines` is (weights, sums).
void sum_lines(const std::vector<double>& weights, const float* lines, Index stride,
               std::vector<double>& sums) {
  std::fill(sums.begin(), sums.end(), 0.0);
  dispatch([&](auto) SLEMPOSE_INLINE {
    double* __restrict out = sums.data();
    const Index length = sums.size();
    for (const double weight : weights) {
      for (Index i = 0; i < length; ++i) out[i] += weight * lines[i];
      lines += stride;
    }
  });
}

void shift_to_mode(View2<const float> map, View1<const std::int64_t> cell, double bandwidth, bool bounded,
                   View1<double> point) {
  require(cell[0] >= 0 && cell[0] < map.shape[1] && cell[1] >= 0 && cell[1] < map.shape[0],
          "a cell is outside the maps");
  Axis x(cell[0], map.shape[1], bandwidth), y(cell[1], map.shape[0], bandwidth);
  const float* corner = &map(y.span.first, x.span.first);
  const Index rows = y.span.size(), columns = x.span.size();
  std::vector<float> transposed(rows * columns);
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column)
      transposed[column * rows + row] = corner[row * map.shape[1] + column];
  }
  for (int step = 0; step < kSteps; ++step) {
    x.weigh(), y.weigh();
    sum_lines(y.weights, corner, map.shape[1], x.profile);
    sum_lines(x.weights, transposed.data(), rows, y.profile);
    x.move_to_mean(bounded), y.move_to_mean(bounded);
  }
  point[0] = x.position, point[1] = y.position;
}

}  // namespace

void mean_shift(View3<const float> chances, View3<const std::int64_t> cells, double bandwidth, bool bounded,
                View3<double> points) {
  require(cells.shape[0] == chances.shape[0] && cells.shape[2] == 2 && points.shape == cells.shape,
          "cells must be shaped (joints, points, 2)");
  require(bandwidth >= 0.5, "the bandwidth must be half a cell or more");
  for (Index joint = 0; joint < cells.shape[0]; ++joint) {
    for (Index i = 0; i < cells.shape[1]; ++i)
      shift_to_mode(chances[joint], cells[joint][i], bandwidth, bounded, points[joint][i]);
  }
}

void mass_near(View3<const float> chances, View2<const double> points, double radius, View1<double> mass) {
  require(points.shape[0] == chances.shape[0] && points.shape[1] == 2 && mass.size() == points.shape[0],
          "points must be shaped (joints, 2)");
  require(all_finite(points) && radius >= 0, "points must be finite, and the radius 0 or more");
  const double rim = radius + 0.5;
  for (Index joint = 0; joint < mass.size(); ++joint) {
    const double x = points(joint, 0), y = points(joint, 1);
    const Span rows(y, rim, chances.shape[1]), columns(x, rim, chances.shape[2]);
    double sum = 0;
    for (Index row = rows.first; row < rows.end; ++row) {
      for (Index column = columns.first; column < columns.end; ++column) {
        const double distance = std::sqrt((column - x) * (column - x) + (row - y) * (row - y));
        sum += chances(joint, row, column) * std::clamp(rim - distance, 0.0, 1.0);
      }
    }
    mass[joint] = std::min(sum, 1.0);
  }
}

}  // namespace slempose
