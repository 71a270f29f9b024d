// Max-product on a tree whose parts each have a list of states, with any score for each pair.
#pragma once

#include <cstdint>
#include <vector>

#include "base/view.hpp"
#include "inference/tree.hpp"

namespace slempose {

struct ListScores {
  std::vector<View1<const float>> states;  ///< Per part, (its states).
  std::vector<View2<const float>> pairs;   ///< Per part, (parent's states, its states). The root's is unused.
};

/// Every vector but `states` is indexed by part, then by state.
struct ListDecoding {
  float score = kForbidden;
  double offset = 0;                 ///< What the score and the max-marginals lack.
  std::vector<std::int32_t> states;  ///< The best pose. Meaningless if the score is kForbidden.
  /// For each of the parent's states, this part's best state. Empty for the root.
  std::vector<std::vector<std::int32_t>> best_child;
  /// For each of this part's states, the parent's state in the best pose through it. With max-marginals.
  std::vector<std::vector<std::int32_t>> best_parent;
  /// The best score of any pose through the state.
  std::vector<std::vector<float>> max_marginals;
};

/// Exact, in O(pairs). Scores may be kForbidden but not NaN. Ties go to the lowest index.
/// Throws if a list is empty or the shapes disagree.
/// With `centred`, each message's best is moved into the offset, which keeps large trees precise.
ListDecoding decode_lists(const Tree& tree, const ListScores& scores, bool with_max_marginals,
                          bool centred = false);

}  // namespace slempose
