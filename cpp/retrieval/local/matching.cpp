#include "retrieval/local/matching.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/dot.hpp"
#include "retrieval/local/signs.hpp"

namespace slempose {
namespace {

struct Nearest {
  float distance;
  std::int32_t feature = -1;
};

}  // namespace

std::vector<Match> match_features(const Assignments& query, const StoredFeatures& stored, float limit) {
  const Index assigned = query.words.size(), count = stored.words.size();
  require(query.features.size() == assigned && query.residuals.shape == std::array{assigned, kResidualLength},
          "each assignment needs a feature and 128 values");
  require(all_within(query.features, 0, assigned), "an assignment names an unknown feature");
  require(stored.lengths.size() == count && stored.signs.shape == std::array{count, kCodeBytes},
          "each stored feature needs a length and 16 bytes of signs");

  // A random unit vector's product with its own signs is 128 sqrt(2 / (128 pi)) on average.
  const float per_sign = std::sqrt(M_PI / (2 * kResidualLength));
  std::vector<Nearest> of_query(assigned, {limit}), of_stored(count, {limit});
  dispatch([&](auto lanes) SLEMPOSE_INLINE {
    for (std::int32_t j = 0; j < count; ++j) {
      const auto [first, end] = std::equal_range(query.words.begin(), query.words.end(), stored.words[j]);
      if (first == end) continue;
      float signs[kResidualLength];
      for (Index byte = 0; byte < kCodeBytes; ++byte)
        store(signs + 8 * byte, kSignsOfByte[stored.signs(j, byte)]);
      const float length = stored.lengths[j];
      for (Index k = first - query.words.data; k < end - query.words.data; ++k) {
        const float* residual = query.residuals[k].data;
        const float distance =
            dot<lanes>(residual, residual, kResidualLength) +
            length * (length - 2 * per_sign * dot<lanes>(residual, signs, kResidualLength));
        const std::int32_t i = query.features[k];
        if (distance < of_query[i].distance) of_query[i] = {distance, j};
        if (distance < of_stored[j].distance) of_stored[j] = {distance, i};
      }
    }
  });

  std::vector<Match> matches;
  for (std::int32_t j = 0; j < count; ++j) {
    const std::int32_t i = of_stored[j].feature;
    if (i >= 0 && of_query[i].feature == j) matches.push_back({i, j});
  }
  std::stable_sort(matches.begin(), matches.end(), [&](Match a, Match b) {
    return of_stored[a.stored].distance < of_stored[b.stored].distance;
  });
  return matches;
}

}  // namespace slempose
