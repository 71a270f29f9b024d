#include "tracking/association.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"

namespace slempose {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void check(WeightedPoses poses, Index joints) {
  require(poses.points.shape == std::array<Index, 3>{poses.weights.shape[0], joints, 2} &&
              poses.weights.shape[1] == joints,
          "poses need a point and a weight for each joint");
}

double distance(View1<const double> a, View1<const double> b) { return std::hypot(a[0] - b[0], a[1] - b[1]); }

}  // namespace

void pose_distances(WeightedPoses first, WeightedPoses second, View1<const Index> mirror_order,
                    View2<double> distances) {
  const Index joints = mirror_order.size();
  check(first, joints);
  check(second, joints);
  require(all_within(mirror_order, 0, joints), "a joint's twin must be a joint");
  require(distances.shape == std::array{first.points.shape[0], second.points.shape[0]},
          "there must be a distance for each pair");
  for (Index a = 0; a < distances.shape[0]; ++a) {
    for (Index b = 0; b < distances.shape[1]; ++b) {
      double sum = 0, total = 0;
      for (Index joint = 0; joint < joints; ++joint) {
        const auto point = first.points[a][joint];
        const Index twin = mirror_order[joint];
        const double straight = distance(point, second.points[b][joint]);
        const double crossed = distance(point, second.points[b][twin]);
        const bool crosses = crossed < straight;
        const double weight = first.weights(a, joint) * second.weights(b, crosses ? twin : joint);
        if (!std::isfinite(straight) || !(weight > 0)) continue;
        sum += weight * (crosses ? crossed : straight);
        total += weight;
      }
      distances(a, b) = total > 0 ? sum / total : kInfinity;
    }
  }
}

std::vector<Index> best_matching(View2<const double> gains) {
  require(std::all_of(gains.begin(), gains.end(), [](double gain) { return gain < kInfinity; }),
          "a gain must be a number below infinity");
  // Spare columns that gain nothing let every row be matched. The last column is where each path starts.
  const Index rows = gains.shape[0], real = gains.shape[1], columns = std::max(rows, real);
  const auto gain = [&](Index row, Index column) {
    return column < real ? std::max(gains(row, column), 0.0) : 0.0;
  };
  std::vector<double> row_price(rows), column_price(columns + 1);
  std::vector<Index> owner(columns + 1, -1), came_from(columns);
  for (Index row = 0; row < rows; ++row) {
    std::vector<double> slack(columns, kInfinity);
    std::vector<bool> reached(columns + 1);
    Index at = columns;
    for (owner[at] = row; owner[at] >= 0;) {
      reached[at] = true;
      Index nearest = -1;
      for (Index column = 0; column < columns; ++column) {
        if (reached[column]) continue;
        const double cost = -gain(owner[at], column) - row_price[owner[at]] - column_price[column];
        if (cost < slack[column]) slack[column] = cost, came_from[column] = at;
        if (nearest < 0 || slack[column] < slack[nearest]) nearest = column;
      }
      const double step = slack[nearest];
      for (Index column = 0; column <= columns; ++column) {
        if (reached[column]) {
          row_price[owner[column]] += step;
          column_price[column] -= step;
        } else {
          slack[column] -= step;
        }
      }
      at = nearest;
    }
    for (; at != columns; at = came_from[at]) owner[at] = owner[came_from[at]];
  }
  std::vector<Index> matched(rows, -1);
  for (Index column = 0; column < real; ++column) {
    if (owner[column] >= 0 && gain(owner[column], column) > 0) matched[owner[column]] = column;
  }
  return matched;
}

}  // namespace slempose
