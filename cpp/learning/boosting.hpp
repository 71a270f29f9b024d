// GentleBoost and discrete AdaBoost over shallow trees, grown from histograms.
// Friedman, Hastie and Tibshirani, "Additive logistic regression", Annals of Statistics 28, 2000.
#pragma once

#include <cstdint>

#include "base/view.hpp"

namespace slempose {

struct BoostingOptions {
  bool discrete = false;       ///< Leaves of plus or minus a vote, instead of weighted mean labels.
  float learning_rate = 1.0f;  ///< Scales every leaf.
  float kept_weight = 1.0f;  ///< Each tree is grown on the heaviest rows that hold this share of the weight.
  float feature_share = 1.0f;  ///< Each tree chooses among this share of the features, drawn at random.
  std::uint64_t seed = 0;
  Index fewest_to_split = 10;  ///< A node of fewer rows is not split.
};

/// Where the trees go, laid out as in `Trees`. The shapes give the number of rounds and the depth.
struct GrownTrees {
  View2<std::int32_t> features;
  View2<float> thresholds, leaves;
};

/// Boosts on `rows` (rows, features), from initial `weights`.
/// A round costs O(kept rows * drawn features * (1 + depth) / 2) at most.
void boost(View2<const std::uint8_t> rows, View1<const bool> positive, View1<const float> weights,
           const BoostingOptions& options, GrownTrees grown);

}  // namespace slempose
