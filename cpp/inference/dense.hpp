// Exact inference on a tree whose parts each take a type and a cell of one grid.
// Felzenszwalb and Huttenlocher, IJCV 61(1), 2005; Yang and Ramanan, CVPR 2011.
//
// A pose's score is the sum of its parts' scores and, for each edge, of the table's entry for the two types
// less the springs' penalties. Scores are shaped (parts, types, rows, columns), and may be -inf.
#pragma once

#include <vector>

#include "base/view.hpp"
#include "inference/distance_transform.hpp"
#include "inference/tree.hpp"

namespace slempose {

/// What joins a part to its parent.
struct Edge {
  std::vector<Spring> x, y;        ///< One of each per type.
  bool springs_of_parent = true;   ///< Whose type chooses the springs: the parent's or the child's.
  std::vector<float> type_scores;  ///< (parent's type, child's type), row-major.
};

struct DenseState {
  Index type = 0, row = 0, column = 0;
};

struct DensePose {
  float score = kForbidden;        ///< -inf if no pose is allowed.
  std::vector<DenseState> states;  ///< Empty if no pose is allowed.
};

/// The best pose. `edges[i]` joins part i to its parent; the root's is ignored.
/// Unless it is empty, `max_marginals` receives for each state the best score of a pose that includes it.
DensePose max_product(View4<const float> scores, const Tree& tree, const std::vector<Edge>& edges,
                      View4<float> max_marginals = {});

/// Each state's probability when poses are drawn in proportion to exp(score).
/// Returns the log of the sum of exp(score) over all poses, which is -inf if none is allowed.
double sum_product(View4<const float> scores, const Tree& tree, const std::vector<Edge>& edges,
                   View4<float> marginals);

}  // namespace slempose
