// Decoding a clip whose model, which has loops, is a sum of trees that each hold every variable.
// Sapp, Weiss and Taskar, CVPR 2011; dual decomposition after Komodakis, Paragios and Tziritas, ICCV 2007.
#pragma once

#include <optional>

#include "inference/graph.hpp"

namespace slempose {

/// Variable `frame * joints + joint` is a joint in a frame.
struct TimeTree {
  std::vector<View1<const float>> states;  ///< By variable.
  std::vector<std::array<int, 2>> edges;   ///< Between the joints of a frame, without loops.
  std::vector<View2<const float>> pairs;   ///< By frame, then by edge.
  std::optional<int> tracked;              ///< The joint that is joined to itself in the next frame.
  std::vector<View2<const float>> steps;   ///< For the tracked joint, by frame but the last.
};

enum class Agreement {
  kIndependent,        ///< Each joint from the best pose of the first tree that tracks it, or else of tree 0.
  kSingleVariable,     ///< Each variable's best sum of max-marginals.
  kSingleFrame,        ///< Each frame's best pose, the trees being free to disagree in all others.
  kDualDecomposition,  ///< Subgradient steps towards full agreement; the best pose that they meet.
};

struct EnsembleDecoding {
  Assignment states;
  double score = kForbidden;  ///< Of `states`, summed over the trees.
  double bound = kForbidden;  ///< No pose scores more. If it is kForbidden, `states` means nothing.
  std::vector<Assignment> tree_states;
  std::vector<Scores> max_marginals;  ///< By variable: the sum over the trees, each with its best at 0.
};

/// `rounds` limits dual decomposition. Max-marginals may be left out unless they are asked for.
/// Scores may be kForbidden but not NaN. Throws if shapes disagree or a tree has a loop.
EnsembleDecoding decode_ensemble(const std::vector<TimeTree>& trees, int joints, Agreement agreement,
                                 int rounds, bool with_max_marginals);

}  // namespace slempose
