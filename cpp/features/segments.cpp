#include "features/segments.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <vector>

#include "base/checks.hpp"

namespace slempose {
namespace {

constexpr int kMeansRounds = 5;
using Members = std::vector<Index>;

/// Starts from the item furthest from the mean and the one furthest from that. A half may be empty.
std::array<Members, 2> two_means(View2<const float> points, View1<const float> sizes,
                                 const Members& members) {
  const auto point = [&](Index i) {
    return Eigen::Map<const Eigen::VectorXf>(points[i].data, points.shape[1]);
  };
  const auto mean = [&](const Members& items) -> Eigen::VectorXf {
    Eigen::VectorXf sum = Eigen::VectorXf::Zero(points.shape[1]);
    float total = 0;
    for (Index i : items) sum += sizes[i] * point(i), total += sizes[i];
    return sum / total;
  };
  const auto furthest = [&](const Eigen::VectorXf& from) -> Eigen::VectorXf {
    return point(*std::max_element(members.begin(), members.end(), [&](Index a, Index b) {
      return (point(a) - from).squaredNorm() < (point(b) - from).squaredNorm();
    }));
  };
  Eigen::VectorXf first = furthest(mean(members)), second = furthest(first);
  std::array<Members, 2> halves;
  for (int round = 0; round < kMeansRounds; ++round) {
    halves = {};
    for (Index i : members) {
      halves[(point(i) - second).squaredNorm() < (point(i) - first).squaredNorm()].push_back(i);
    }
    if (halves[0].empty() || halves[1].empty()) break;
    first = mean(halves[0]), second = mean(halves[1]);
  }
  return halves;
}

}  // namespace

void region_affinities(View2<const float> openness, View2<const std::int32_t> regions, int radius,
                       View2<float> affinities) {
  const auto [height, width] = regions.shape;
  const Index count = affinities.shape[0];
  require(openness.shape == regions.shape && affinities.shape[1] == count, "the maps' shapes differ");
  require(all_within(regions, 0, count), "a region's number is out of range");
  std::fill(affinities.begin(), affinities.end(), 0.0f);
  constexpr int kSteps[4][2] = {{0, 1}, {1, 1}, {1, 0}, {1, -1}};
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0; x < width; ++x) {
      const Index own = regions(y, x);
      float within = 0;
      for (const auto& [down, right] : kSteps) {
        float least = openness(y, x);
        for (Index step = 1; step <= radius; ++step) {
          const Index row = y + step * down, column = x + step * right;
          if (row >= height || column < 0 || column >= width) break;
          least = std::min(least, openness(row, column));
          const Index other = regions(row, column);
          if (other == own) {
            within += least;
          } else {
            affinities(own, other) += least, affinities(other, own) += least;
          }
        }
      }
      affinities(own, own) += 2 * within;
    }
  }
}

void split_groups(View2<const float> points, View1<const float> sizes, int count,
                  View1<std::int32_t> groups) {
  require(count > 0 && points.shape[0] == groups.size() && sizes.size() == groups.size(),
          "every item needs a size and a group");
  std::vector<Members> members(count);
  std::vector<float> totals(count);
  for (Index i = 0; i < groups.size(); ++i) {
    require(groups[i] >= 0 && groups[i] < count && sizes[i] > 0, "a group or a size is out of range");
    members[groups[i]].push_back(i);
    totals[groups[i]] += sizes[i];
  }
  for (int vacant = 0; vacant < count; ++vacant) {
    while (members[vacant].empty()) {
      const int largest = static_cast<int>(std::max_element(totals.begin(), totals.end()) - totals.begin());
      if (totals[largest] == 0) return;
      totals[largest] = 0;
      const auto halves = two_means(points, sizes, members[largest]);
      if (halves[0].empty() || halves[1].empty()) continue;
      for (int half = 0; half < 2; ++half) {
        const int group = half ? vacant : largest;
        members[group] = halves[half];
        for (Index i : halves[half]) groups[i] = group, totals[group] += sizes[i];
      }
    }
  }
}

}  // namespace slempose
