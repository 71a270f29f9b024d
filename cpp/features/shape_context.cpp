#include "features/shape_context.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace slempose {
namespace {

// One byte per orientation, so that one addition updates all eight counts. Running sums may overflow a byte,
// but their differences over one ring's quadrant cannot while cells are at most kLargestCell wide.
using Counts = std::uint64_t;
constexpr int kLargestCell = 10;
constexpr int kRings = 3, kOrientations = 8;
constexpr float kClip = 0.2f;

int orientation(float dx, float dy) {
  // The tangents of 11.25, 33.75, 56.25 and 78.75 degrees.
  constexpr float kBounds[] = {0.19891237f, 0.66817864f, 1.49660576f, 5.02733949f};
  int bin = 0;
  for (float bound : kBounds) bin += std::abs(dy) > bound * std::abs(dx);
  return (dx * dy < 0 ? kOrientations - bin : bin) % kOrientations;
}

/// For each row, the counts left of each column.
std::vector<Counts> running_counts(View2<const std::uint8_t> edges, View2<const std::int16_t> dx,
                                   View2<const std::int16_t> dy) {
  const auto [height, width] = edges.shape;
  std::vector<Counts> sums(height * (width + 1));
  for (Index y = 0; y < height; ++y) {
    Counts sum = 0;
    for (Index x = 0; x < width; ++x) {
      if (edges(y, x)) sum += Counts{1} << 8 * orientation(dx(y, x), dy(y, x));
      sums[y * (width + 1) + x + 1] = sum;
    }
  }
  return sums;
}

/// For each row of a quadrant, outwards from the centre, how many of its pixels lie within each ring's
/// radius.
std::vector<std::array<int, kRings>> ring_widths(int radius) {
  std::vector<std::array<int, kRings>> widths(radius);
  for (int row = 0; row < radius; ++row) {
    for (int ring = 0; ring < kRings; ++ring) {
      const double reach = std::ldexp(radius, ring + 1 - kRings);
      int& width = widths[row][ring];
      while (std::hypot(width + 0.5, row + 0.5) <= reach) ++width;
    }
  }
  return widths;
}

/// Scales each column of `bins` (channels, columns) to `length`, and then clips it at `most`.
SLEMPOSE_INLINE inline void normalise(std::vector<float>& bins, Index columns, float length, float most) {
  std::vector<float> scales(columns, 1e-12f);
  for (Index channel = 0; channel < kShapeContextChannels; ++channel) {
    const float* row = &bins[channel * columns];
    for (Index x = 0; x < columns; ++x) scales[x] += row[x] * row[x];
  }
  for (float& scale : scales) scale = length / std::sqrt(scale);
  for (Index channel = 0; channel < kShapeContextChannels; ++channel) {
    float* row = &bins[channel * columns];
    for (Index x = 0; x < columns; ++x) row[x] = minimum(row[x] * scales[x], most);
  }
}

}  // namespace

Index shape_context_cells(Index pixels, int cell) {
  require(cell >= 2 && cell <= kLargestCell && cell % 2 == 0, "a shape context's cell is 2, 4, 6, 8 or 10");
  return std::max<Index>(0, pixels / cell - 4);
}

void shape_context(View2<const std::uint8_t> edges, View2<const std::int16_t> dx,
                   View2<const std::int16_t> dy, int cell, View3<std::uint8_t> features) {
  require(dx.shape == edges.shape && dy.shape == edges.shape, "edges and gradients differ in shape");
  const auto sums = running_counts(edges, dx, dy);
  const auto widths = ring_widths(2 * cell);
  const Index stride = edges.shape[1] + 1, columns = features.shape[2], first = 2 * cell + cell / 2;
  if (columns == 0) return;
  parallel_for(features.shape[1], [&](Index row) {
    std::vector<float> bins(kShapeContextChannels * columns);
    for (Index column = 0; column < columns; ++column) {
      const Counts* centre = &sums[(first + row * cell) * stride + first + column * cell];
      Counts sectors[kRings][2][2] = {};
      for (int below = 0; below < 2; ++below) {
        for (int step = 0; step < 2 * cell; ++step) {
          const Counts* line = centre + (below ? step : -1 - step) * stride;
          for (int ring = 0, inner = 0; ring < kRings; inner = widths[step][ring++]) {
            sectors[ring][below][0] += line[-inner] - line[-widths[step][ring]];
            sectors[ring][below][1] += line[widths[step][ring]] - line[inner];
          }
        }
      }
      for (int channel = 0; channel < kShapeContextChannels; ++channel) {
        const int sector = channel / kOrientations;
        const Counts counts = sectors[sector / 4][sector / 2 % 2][sector % 2];
        bins[channel * columns + column] = static_cast<std::uint8_t>(counts >> 8 * (channel % kOrientations));
      }
    }
    dispatch([&](auto) SLEMPOSE_INLINE {
      normalise(bins, columns, 1, kClip);
      normalise(bins, columns, 255, 255);
      for (Index channel = 0; channel < kShapeContextChannels; ++channel) {
        std::uint8_t* out = &features(channel, row, 0);
        const float* values = &bins[channel * columns];
        for (Index x = 0, end = columns; x < end; ++x) out[x] = static_cast<std::uint8_t>(values[x] + 0.5f);
      }
    });
  });
}

}  // namespace slempose
