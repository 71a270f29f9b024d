#include "features/limb_cues.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

namespace slempose {
namespace {

constexpr int kAxisSamples = 16;
constexpr int kLeastSamples = kAxisSamples / 5 + 1;

struct Stick {
  float x, y, dx, dy, ux, uy;

  explicit Stick(View2<const float> ends)
      : x(ends(0, 0)), y(ends(0, 1)), dx(ends(1, 0) - x), dy(ends(1, 1) - y) {
    const float length = std::max(1e-6f, std::sqrt(dx * dx + dy * dy));
    ux = dx / length, uy = dy / length;
  }

  /// The row-major index of the pixel under a sample. NaN falls on the first.
  Index pixel(int sample, int samples, float offset, Index height, Index width) const {
    const float share = (static_cast<float>(sample) + 0.5f) / static_cast<float>(samples);
    const auto nearest = [](float at, Index extent) {
      return at > 0 ? static_cast<Index>(std::min(at + 0.5f, static_cast<float>(extent - 1))) : 0;
    };
    return nearest(y + share * dy - offset * ux, height) * width +
           nearest(x + share * dx + offset * uy, width);
  }
};

using Corner = std::pair<Index, Index>;

Index turn(const Corner& a, const Corner& b, const Corner& c) {
  return (b.first - a.first) * (c.second - a.second) - (b.second - a.second) * (c.first - a.first);
}

/// Andrew's monotone chain.
std::vector<Corner> convex_hull(std::vector<Corner> corners) {
  std::sort(corners.begin(), corners.end());
  std::vector<Corner> hull;
  for (int half = 0; half < 2 && !corners.empty(); ++half) {
    const std::size_t base = hull.size();
    for (const Corner& corner : corners) {
      while (hull.size() >= base + 2 && turn(hull.rbegin()[1], hull.back(), corner) <= 0) hull.pop_back();
      hull.push_back(corner);
    }
    hull.pop_back();
    std::reverse(corners.begin(), corners.end());
  }
  return hull;
}

struct Region {
  double area = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;  ///< Sums over its pixels.
  std::vector<Corner> corners;

  void add(const Region& other) {
    area += other.area, x += other.x, y += other.y, xx += other.xx, xy += other.xy, yy += other.yy;
    corners.insert(corners.end(), other.corners.begin(), other.corners.end());
  }

  double deviation(double ux, double uy) const {
    const double mean = (ux * x + uy * y) / area;
    return std::sqrt(std::max(0.0, (ux * ux * xx + 2 * ux * uy * xy + uy * uy * yy) / area - mean * mean));
  }

  /// Once the corners are a hull.
  double hull_area() const {
    Index doubled = 0;
    for (std::size_t i = 2; i < corners.size(); ++i) doubled += turn(corners[0], corners[i - 1], corners[i]);
    return static_cast<double>(doubled) / 2;
  }
};

std::vector<Region> measure(View2<const std::int32_t> superpixels) {
  const auto [height, width] = superpixels.shape;
  const auto [least, most] = std::minmax_element(superpixels.begin(), superpixels.end());
  require(*least >= 0 && *most < superpixels.size(), "a superpixel's number is out of range");
  std::vector<Region> regions(*most + 1);
  for (Index row = 0; row < height; ++row) {
    for (Index column = 0; column < width; ++column) {
      const int label = superpixels(row, column);
      Region& region = regions[label];
      const double x = static_cast<double>(column), y = static_cast<double>(row);
      region.add({1, x, y, x * x, x * y, y * y, {}});
      for (Index side : {0, 1}) {
        const Index beside = column + 2 * side - 1;
        if (beside >= 0 && beside < width && superpixels(row, beside) == label) continue;
        region.corners.insert(region.corners.end(), {{column + side, row}, {column + side, row + 1}});
      }
    }
  }
  for (Region& region : regions) region.corners = convex_hull(std::move(region.corners));
  return regions;
}

}  // namespace

void stick_means(View3<const float> maps, View3<const float> sticks, int samples, View1<const float> offsets,
                 View2<float> means) {
  const auto [height, width, channels] = maps.shape;
  require(maps.size() > 0 && samples > 0 && offsets.size() > 0, "there is nothing to average");
  require(sticks.shape == std::array<Index, 3>{means.shape[0], 2, 2} && means.shape[1] == channels,
          "sticks must be shaped (sticks, 2, 2)");
  const float share = 1.0f / static_cast<float>(samples * offsets.size());
  std::fill(means.begin(), means.end(), 0.0f);
  for (Index i = 0; i < sticks.shape[0]; ++i) {
    const Stick stick(sticks[i]);
    float* __restrict mean = means[i].data;
    for (float offset : offsets) {
      for (int sample = 0; sample < samples; ++sample) {
        const float* values = maps.data + stick.pixel(sample, samples, offset, height, width) * channels;
        for (Index channel = 0; channel < channels; ++channel) mean[channel] += share * values[channel];
      }
    }
  }
}

void region_shapes(View2<const std::int32_t> superpixels, View3<const float> sticks, View2<float> shapes) {
  require(superpixels.size() > 0, "the map of superpixels is empty");
  require(sticks.shape == std::array<Index, 3>{shapes.shape[0], 2, 2} && shapes.shape[1] == kShapeFeatures,
          "sticks must be shaped (sticks, 2, 2)");
  const std::vector<Region> regions = measure(superpixels);
  std::map<std::vector<int>, Region> unions;  // Neighbouring sticks cross the same superpixels.
  std::fill(shapes.begin(), shapes.end(), -1.0f);
  for (Index i = 0; i < sticks.shape[0]; ++i) {
    const Stick stick(sticks[i]);
    int labels[kAxisSamples], inside = 0, first = kAxisSamples, last = 0;
    for (int sample = 0; sample < kAxisSamples; ++sample) {
      labels[sample] =
          superpixels.data[stick.pixel(sample, kAxisSamples, 0, superpixels.shape[0], superpixels.shape[1])];
    }
    std::vector<int> chosen;
    for (int sample = 0; sample < kAxisSamples; ++sample) {
      if (std::count(labels, labels + kAxisSamples, labels[sample]) < kLeastSamples) continue;
      ++inside, first = std::min(first, sample), last = sample;
      if (!std::count(chosen.begin(), chosen.end(), labels[sample])) chosen.push_back(labels[sample]);
    }
    if (chosen.empty()) continue;
    Region& region = unions[chosen];
    if (region.area == 0) {
      for (int label : chosen) region.add(regions[label]);
      region.corners = convex_hull(std::move(region.corners));
    }
    const double features[kShapeFeatures] = {region.deviation(stick.ux, stick.uy),
                                             region.deviation(stick.uy, -stick.ux),
                                             std::hypot(region.x / region.area - stick.x - stick.dx / 2,
                                                        region.y / region.area - stick.y - stick.dy / 2),
                                             static_cast<double>(inside) / kAxisSamples,
                                             static_cast<double>(inside) / (last - first + 1),
                                             region.hull_area() / region.area,
                                             static_cast<double>(region.corners.size())};
    std::copy_n(features, kShapeFeatures, shapes[i].data);
  }
}

}  // namespace slempose
