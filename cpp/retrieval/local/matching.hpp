// Tentative matches between a query's local features and a stored picture's, among those that share a word.
// Distances to sign codes are estimated as in Gao and Long's RaBitQ, SIGMOD 2024.
#pragma once

#include <cstdint>
#include <vector>

#include "base/view.hpp"

namespace slempose {

/// Every feature of a query, once for each of its nearest words, in ascending order of the word.
struct Assignments {
  View1<const std::uint16_t> words;
  View1<const std::int32_t> features;
  View2<const float> residuals;  ///< (assignments, 128)
};

struct StoredFeatures {
  View1<const std::uint16_t> words;
  View1<const float> lengths;       ///< Of the residuals.
  View2<const std::uint8_t> signs;  ///< (features, 16)
};

struct Match {
  std::int32_t query, stored;
};

/// The pairs that are each other's nearest, with a squared distance below `limit`, nearest first.
/// With q the query's residual, and r and s the stored length and signs, that distance is taken to be
/// |q|^2 + r^2 - 2 r q.s sqrt(pi / 256). Ties go to the lowest stored feature, then to the first assignment.
std::vector<Match> match_features(const Assignments& query, const StoredFeatures& stored, float limit);

}  // namespace slempose
