#include "features/joint_pairs.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/simd.hpp"

namespace slempose {
namespace {

constexpr int kLineSamples = 10, kLongestReach = 256;

template <class T>
void check_lists(View2<const T> first, View2<const T> second, Index width, View2<std::uint8_t> result) {
  require(first.shape[1] == width && second.shape[1] == width, "the candidates' rows have the wrong length");
  require(result.shape == std::array<Index, 2>{first.shape[0], second.shape[0]}, "each pair needs a result");
}

/// Column by column, so that a loop over candidates is vectorised.
template <class T>
std::vector<T> transposed(View2<const T> rows) {
  std::vector<T> columns(rows.size());
  for (Index i = 0; i < rows.shape[0]; ++i) {
    for (Index j = 0; j < rows.shape[1]; ++j) columns[j * rows.shape[0] + i] = rows(i, j);
  }
  return columns;
}

/// NaN gives 254.
SLEMPOSE_INLINE inline std::uint8_t to_byte(float value) {
  return static_cast<std::uint8_t>(maximum(minimum(value + 0.5f, 254.0f), 0.0f));
}

/// What depends only on the step from a limb's start to its end.
struct Step {
  std::uint8_t length = kOutOfReach, angle = 0;
  Index samples[kLineSamples] = {};  ///< In the maps, from the start's place in the first layer.
};

std::vector<Step> steps_within(int reach, Index height, Index width) {
  std::vector<Step> steps;
  for (int dy = -reach; dy <= reach; ++dy) {
    for (int dx = -reach; dx <= reach; ++dx) {
      Step& step = steps.emplace_back();
      if (dx * dx + dy * dy > reach * reach) continue;
      step.length = to_byte(static_cast<float>(254 * std::sqrt(dx * dx + dy * dy) / reach));
      const long turns = std::lround(std::atan2(-dx, dy) * kLimbAngles / (2 * M_PI));
      step.angle = static_cast<std::uint8_t>((turns + kLimbAngles) % kLimbAngles);
      for (int i = 0; i < kLineSamples; ++i) {
        const auto part = [&](int whole) {
          return ((2 * i + 1) * whole + (whole < 0 ? -kLineSamples : kLineSamples)) / (2 * kLineSamples);
        };
        step.samples[i] =
            ((step.angle % (kLimbAngles / 2) * height + part(dy)) * width + part(dx)) * kLineMaps;
      }
    }
  }
  return steps;
}

void check(const LimbEnds& ends, Index count, View4<const std::uint8_t> maps) {
  using Shape = std::array<Index, 2>;
  require(ends.nodes.shape == Shape{count, 2} && ends.by_angle.shape == Shape{count, kLimbAngles} &&
              ends.near.shape == Shape{count, kGatedMaps},
          "the candidates' tables have the wrong shapes");
  for (Index i = 0; i < count; ++i) {
    const Index x = ends.nodes(i, 0), y = ends.nodes(i, 1);
    require(x >= 0 && x < maps.shape[2] && y >= 0 && y < maps.shape[1], "a candidate is outside the maps");
  }
}

}  // namespace

void histogram_distances(View2<const float> first, View2<const float> second, View2<std::uint8_t> distances) {
  check_lists(first, second, kPatchSize, distances);
  const std::vector<float> columns = transposed(second);
  std::vector<float> overlaps(second.shape[0]);
  // Half the sum of (p - q)^2 / (p + q) is 1 less the sum of 2pq / (p + q), to which empty bins add nothing.
  dispatch([&](auto) SLEMPOSE_INLINE {
    const Index count = second.shape[0];
    float* __restrict overlap = overlaps.data();
    for (Index i = 0; i < first.shape[0]; ++i) {
      std::fill_n(overlap, count, 0.0f);
      for (Index bin = 0; bin < kPatchSize; ++bin) {
        const float p = first(i, bin), *q = columns.data() + bin * count;
        if (p <= 0) continue;
        for (Index j = 0; j < count; ++j) overlap[j] += p * q[j] / (p + q[j]);
      }
      std::uint8_t* __restrict row = distances[i].data;
      for (Index j = 0; j < count; ++j) row[j] = to_byte(254 * (1 - 2 * overlap[j]));
    }
  });
}

void patch_differences(View2<const std::uint8_t> first, View2<const std::uint8_t> second,
                       View2<std::uint8_t> differences) {
  check_lists(first, second, kPatchSize, differences);
  const std::vector<std::uint8_t> columns = transposed(second);
  dispatch([&](auto) SLEMPOSE_INLINE {
    const Index count = second.shape[0];
    for (Index i = 0; i < first.shape[0]; ++i) {
      std::uint8_t own[kPatchSize];
      std::copy_n(first[i].data, kPatchSize, own);
      std::uint8_t* __restrict row = differences[i].data;
      std::fill_n(row, count, 0);
      for (Index at = 0; at < kPatchSize; at += 4) {
        const std::uint8_t* other = columns.data() + at * count;
        for (Index j = 0; j < count; ++j) {
          for (Index k = 0; k < 4; ++k) row[j] += other[k * count + j] != own[at + k];
        }
      }
    }
  });
}

void point_distances(View2<const float> first, View2<const float> second, float scale,
                     View2<std::uint8_t> distances) {
  check_lists(first, second, 2, distances);
  const std::vector<float> columns = transposed(second);
  dispatch([&](auto) SLEMPOSE_INLINE {
    const Index count = second.shape[0];
    const float *xs = columns.data(), *ys = xs + count, factor = scale;
    for (Index i = 0; i < first.shape[0]; ++i) {
      const float x = first(i, 0), y = first(i, 1);
      std::uint8_t* __restrict row = distances[i].data;
      for (Index j = 0; j < count; ++j) {
        const float dx = xs[j] - x, dy = ys[j] - y;
        row[j] = to_byte(factor * std::sqrt(std::sqrt(dx * dx + dy * dy)));
      }
    }
  });
}

void limb_features(const LimbEnds& starts, const LimbEnds& ends, View4<const std::uint8_t> maps, int reach,
                   View3<std::uint8_t> features) {
  require(
      maps.shape[0] == kLimbAngles / 2 && maps.shape[3] == kLineMaps && features.shape[0] == kLimbFeatures,
      "the maps have the wrong shape");
  require(reach > 0 && reach <= kLongestReach, "the reach must be from 1 to 256");
  check(starts, features.shape[1], maps);
  check(ends, features.shape[2], maps);
  const std::vector<Step> steps = steps_within(reach, maps.shape[1], maps.shape[2]);
  const LimbEnds from = starts, to = ends;  // Copies, which the bytes that are written cannot alias.
  const Index stride = features[0].size();
  std::fill(features.begin(), features.end(), 0);
  std::fill_n(features.data, stride, kOutOfReach);
  for (Index i = 0; i < features.shape[1]; ++i) {
    const int x = from.nodes(i, 0), y = from.nodes(i, 1);
    const std::uint8_t* origin = &maps(0, y, x, 0);
    for (Index j = 0; j < features.shape[2]; ++j) {
      const int dx = to.nodes(j, 0) - x, dy = to.nodes(j, 1) - y;
      if (Index{dx} * dx + Index{dy} * dy > reach * reach) continue;
      const Step& step = steps[(dy + reach) * (2 * reach + 1) + dx + reach];
      int values[kLimbFeatures] = {step.length, step.angle, from.by_angle(i, step.angle),
                                   to.by_angle(j, step.angle)};
      int* means = values + kLimbFeatures - kLineMaps;
      for (Index sample : step.samples) {
        for (Index map = 0; map < kLineMaps; ++map) means[map] += origin[sample + map];
      }
      for (Index map = 0; map < kLineMaps; ++map) means[map] /= kLineSamples;
      for (Index map = 0; map < kGatedMaps; ++map) {
        means[map] = from.near(i, map) & to.near(j, map) ? std::max(means[map], 1) : 0;
      }
      std::uint8_t* column = &features(0, i, j);
      for (Index f = 0; f < kLimbFeatures; ++f) column[f * stride] = static_cast<std::uint8_t>(values[f]);
    }
  }
}

void lookup_sums(View2<const std::uint8_t> features, View2<const float> tables, View1<float> scores) {
  require(tables.shape == std::array<Index, 2>{features.shape[0], 256} && scores.size() == features.shape[1],
          "each feature needs a table of 256 scores");
  std::fill(scores.begin(), scores.end(), 0.0f);
  for (Index f = 0; f < features.shape[0]; ++f) {
    const std::uint8_t* values = features[f].data;
    const float* table = tables[f].data;
    float* __restrict sums = scores.data;
    for (Index i = 0, count = scores.size(); i < count; ++i) sums[i] += table[values[i]];
  }
}

}  // namespace slempose
