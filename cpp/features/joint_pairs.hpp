// Features of every pair between two lists of joint candidates, one byte each, and their linear score.
// Sapp, Weiss and Taskar, CVPR 2011. Results are shaped (first list, second list).
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

inline constexpr Index kPatchSize = 32;  ///< Colours in a histogram, and samples in a patch.

/// 254 times the chi-squared distance between histograms that sum to 1.
void histogram_distances(View2<const float> first, View2<const float> second, View2<std::uint8_t> distances);

/// The number of places at which two patches of colour indices differ.
void patch_differences(View2<const std::uint8_t> first, View2<const std::uint8_t> second,
                       View2<std::uint8_t> differences);

/// `scale` times the square root of the distance between points, up to 254. The root resolves small steps.
void point_distances(View2<const float> first, View2<const float> second, float scale,
                     View2<std::uint8_t> distances);

inline constexpr Index kLimbAngles = 24, kLineMaps = 4, kGatedMaps = 2, kLimbFeatures = 4 + kLineMaps;
inline constexpr std::uint8_t kOutOfReach = 255;

/// The candidates for one end of a limb.
struct LimbEnds {
  View2<const std::int32_t> nodes;     ///< (candidates, 2): column and row in the maps.
  View2<const std::uint8_t> by_angle;  ///< (candidates, kLimbAngles): a detector's score. Angle 0 is down.
  View2<const std::uint32_t> near;     ///< (candidates, kGatedMaps): a bit for each contour nearby.
};

/// `features` is (kLimbFeatures, starts, ends): the length, at 254 for `reach` and kOutOfReach beyond, where
/// the rest is 0; the angle; both ends' scores at that angle; and the means at 10 points along the limb of
/// `maps` (kLimbAngles / 2, rows, columns, kLineMaps), in the layer of its orientation. The first kGatedMaps
/// means are 0 unless both ends are near one contour, and at least 1 if they are.
void limb_features(const LimbEnds& starts, const LimbEnds& ends, View4<const std::uint8_t> maps, int reach,
                   View3<std::uint8_t> features);

/// scores[i] is the sum over f of tables(f, features(f, i)); `tables` is (features, 256).
void lookup_sums(View2<const std::uint8_t> features, View2<const float> tables, View1<float> scores);

}  // namespace slempose
