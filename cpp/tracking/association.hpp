// Which pose in this frame continues which track.
#pragma once

#include <vector>

#include "base/view.hpp"

namespace slempose {

/// Subjects' joints, each with a weight from 0 to 1. A joint that is not finite has no weight.
struct WeightedPoses {
  View3<const double> points;   ///< (subjects, joints, 2)
  View2<const double> weights;  ///< (subjects, joints)
};

/// The mean distance in pixels between the joints of each of `first` and each of `second`, weighted by
/// the product of their weights; infinity if that is zero throughout. A joint is compared with the nearer
/// of itself and its twin in `mirror_order`, so that confused sides do not make a stranger.
void pose_distances(WeightedPoses first, WeightedPoses second, View1<const Index> mirror_order,
                    View2<double> distances);

/// For each row its column, or -1: the matching that maximises the sum of `gains`, in which no pair with a
/// gain of 0 or less takes part. By shortest augmenting paths (Jonker and Volgenant, Computing 38, 1987),
/// in O(rows^2 * (rows + columns)). Throws std::invalid_argument for a gain that is NaN or +infinity.
std::vector<Index> best_matching(View2<const double> gains);

}  // namespace slempose
