// One level of a structured prediction cascade over limb states, and the refinement between levels.
// Sapp, Toshev and Taskar, ECCV 2010; Weiss and Taskar, AISTATS 2010.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/view.hpp"
#include "inference/lists.hpp"
#include "inference/tree.hpp"

namespace slempose {

/// Angle, row and column: of a state, or the number of each.
using Triple = std::array<std::int32_t, 3>;

struct ScoredStates {
  std::vector<Triple> states;
  std::vector<float> scores;  ///< The detector's.
};

/// Replaces each state by the `split` finer ones that it holds, each of which covers `covered` states of
/// the detector's map and gets their best score. The map (angles, rows, columns) starts at cell (`top`,
/// `left`). States that cover nothing above kForbidden are dropped.
ScoredStates refine_states(View2<const std::int32_t> states, Triple split, Triple covered,
                           View3<const float> map, int top, int left);

/// A linear model on one-hot features. Each part has a row of weights, which is five tables: by detector
/// score, by angle, by place, by offset from the parent (along it, across it), and by both their angles.
class LevelModel {
 public:
  static constexpr int kTables = 5;
  /// The score of a pair beyond reach. It is finite, so that some pose always remains.
  static constexpr float kFarScore = -1e4f;
  using Features = std::array<std::int32_t, kTables>;  ///< Positions in a row of weights; -1 if absent.

  /// Lengths are fractions of the crop. `axes` (angles, 2) is the (x, y) direction of each angle, `rests`
  /// (parts, parent's angles, 2) the usual offset from the parent, and `score_ranges` (parts, 2) the span
  /// of the score bins. A pair is out of reach if it strays from its rest by `reach` or more.
  LevelModel(Tree tree, Triple grid, View2<const float> axes, View3<const float> rests,
             View2<const float> score_ranges, float reach);

  /// The rows and columns of each table.
  const std::array<std::array<int, 2>, kTables>& table_shapes() const { return shapes_; }

  /// The features of each part of a pose.
  std::vector<Features> features(const std::vector<Triple>& pose, const std::vector<float>& scores) const;

  /// Per part and state; kForbidden where only pairs beyond reach lead to a state, unless all poses do.
  std::vector<std::vector<float>> max_marginals(View2<const float> weights,
                                                const std::vector<ScoredStates>& lists) const;

  /// The filtering loss at alpha = 0: max(0, 1 + mean max-marginal - score of the true pose), whose states
  /// are at the positions `truth`. Writes its subgradient, which is shaped like the weights.
  float filtering_loss(View2<const float> weights, const std::vector<ScoredStates>& lists,
                       const std::vector<int>& truth, View2<float> gradient) const;

 private:
  void check(const Triple& state) const;
  Features own_features(int part, const Triple& state, float score) const;
  /// The offset's and the angles' features.
  std::array<std::int32_t, 2> pair_features(int part, const Triple& parent, const Triple& state) const;
  void score_pairs(int part, const float* weights, const std::vector<Triple>& parents,
                   const std::vector<Triple>& states, float* scores) const;
  ListDecoding decode(View2<const float> weights, const std::vector<ScoredStates>& lists) const;

  struct OffsetBins;
  OffsetBins offset_bins(int part, const Triple& parent) const;

  Tree tree_;
  Triple grid_;
  std::vector<float> axes_, rests_, score_ranges_;
  float reach_;
  std::array<std::array<int, 2>, kTables> shapes_;
  std::array<int, kTables + 1> starts_{};
};

}  // namespace slempose
